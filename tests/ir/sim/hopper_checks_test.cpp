// The checks on tensor copies, wgmma, setmaxnreg and clusters.
#include "hopper_kernels.hpp"
#include "ir/sim/driver/abi.hpp"
#include "twins.hpp"

namespace ptxgen::test {
namespace {

using ptx::Op;
using ptx::Type;
namespace abi = sim::abi;

const Tensor kTensor{2, {128, 16}, {256}, {64, 8}, 128};
constexpr const char* kProxyFence = "fence.proxy.async.shared::cta;";
constexpr const char* kMmaFence = "wgmma.fence.sync.aligned;";
constexpr const char* kCommit = "wgmma.commit_group.sync.aligned;";

TEST_CASE("the driver refuses a tensor map that breaks a limit") {
  const auto result_with = [](const auto& edit, std::uint64_t base = 256, int capability = 90) {
    Tensor tensor = kTensor;
    edit(tensor);
    EncodedMap map;
    return simulator(capability).try_encode(tensor, base, &map);
  };
  const auto unchanged = [](Tensor&) {};
  CHECK(result_with(unchanged, 16) == abi::SUCCESS);
  CHECK(result_with(unchanged, 8) == abi::ERROR_INVALID_VALUE);
  CHECK(result_with(unchanged, 256, 89) == abi::ERROR_NOT_SUPPORTED);
  CHECK(result_with([](Tensor& t) { t = {2, {1ULL << 32, 1}, {(1ULL << 40) - 16}, {256, 256}}; }) == abi::SUCCESS);
  for (const auto edit : std::initializer_list<void (*)(Tensor&)>{
           [](Tensor& t) { t.extents[1] = 0; }, [](Tensor& t) { t.extents[0] = (1ULL << 32) + 1; },
           [](Tensor& t) { t.strides[0] = 264; }, [](Tensor& t) { t.strides[0] = 1ULL << 40; },
           [](Tensor& t) { t.box[1] = 0; }, [](Tensor& t) { t.box[1] = 257; }, [](Tensor& t) { t.box[0] = 60; },
           [](Tensor& t) { t.swizzle_bytes = 64; },
           [](Tensor& t) { t = {4, {4, 1, 1, 1, 1, 1}, {16, 16, 16, 16, 16}, {4, 1, 1, 1, 1, 1}}; }}) {
    CHECK(result_with(edit) == abi::ERROR_INVALID_VALUE);
  }
  std::array<EncodedMap, 2> maps;
  CHECK(simulator().try_encode(kTensor, 256, &maps[0].bytes[32]) == abi::ERROR_INVALID_VALUE);
}

TEST_CASE("tensor loads") {
  const Sample load = tensor_load_sample(Op::LoadTensor, kTensor, {8, 0});
  check_twins(load, {{"%r20, 8;", "%r20, 4;", "innermost coordinate 4 is misaligned"},
                     {"[%r1+0]", "[%r1+64]", "must be a multiple of 128"},
                     {"align 1024", "align 64", "must be a multiple of 128"},
                     {"[%r1+0]", "[%r1+7296]", "out of bounds"},
                     {"cvta.param.u64 %rd5, %rd5;", "", "not the generic address"},
                     {"@%p0 fence.mbarrier_init.release.cluster;", "", "between mbarrier.init and this copy"},
                     {"@%p0 fence.mbarrier_init", "@!%p0 fence.mbarrier_init", "between mbarrier.init and this copy"},
                     {"wait:", "ld.shared.b32 %r12, [%r1]; wait:", "without waiting for the copy"},
                     {"wait:", "ret; wait:", "in flight"},
                     {"8192], 1024;", "8192], 1040;", "and 16 bytes"}});
  const auto fault_with = [&](const Tensor& tensor) {
    Sample sample = load;
    sample.kernel.tensors = {tensor};
    return fault_of(sample);
  };
  CHECK(fault_with({2, {128, 16, 1}, {256, 4096}, {64, 8, 1}, 128}) == doctest::Contains("has rank 3"));
  CHECK(fault_with({2, {128, 16}, {256}, {32, 16}, 128}) == doctest::Contains("no documented layout"));
  CHECK(fault_with({2, {128, 16}, {8192}, {64, 8}, 128}) == doctest::Contains("out of bounds"));
}

TEST_CASE("a tensor store must follow the grid wait, and a load only if an earlier launch wrote its box") {
  const auto fault_after_writer = [](const Sample& sample, const char* wait_before) {
    return fault_of([&](const Device& sim) {
      Kernel kernel = edited(sample.kernel, wait_before, std::string{"griddepcontrol.wait; "} + wait_before);
      kernel.programmatic = true;
      const std::uint64_t in = sim.upload(sample.input), out = sim.upload(sample.expected);
      sim.launch(small_kernel(1, 0, "st.global.b32 [%rd0+4092], %r0;"), in, out);
      sim.launch(kernel, in, out);
    });
  };
  const Sample written = tensor_load_sample(Op::LoadTensor, kTensor, {64, 8});
  CHECK(fault_after_writer(written, "@%p10 cp.async") == "");
  CHECK(fault_after_writer(written, "wait:") == doctest::Contains("before griddepcontrol.wait"));
  CHECK(fault_after_writer(tensor_load_sample(Op::LoadTensor, kTensor, {0, 8}), "wait:") == "");
  Sample store = tensor_store_sample(kTensor, {0, 0}, "cp.async.bulk.wait_group");
  store = edited(store, "[%rd2+0]", "[%rd2+4096]");
  CHECK(fault_after_writer(store, "@%p0 cp.async") == "");
  CHECK(fault_after_writer(store, "cp.async.bulk.commit") == doctest::Contains("writes global address"));
}

TEST_CASE("tensor stores") {
  const Sample store = tensor_store_sample(kTensor, {0, 0}, "cp.async.bulk.wait_group.read");
  check_twins(store, {{kProxyFence, "", "no fence.proxy.async between"},
                      {"bar.sync 0, 256;", "", "reads shared offset 16"},
                      {"%r20, 0;", "%r20, 4;", "innermost coordinate 4 is misaligned"},
                      {"%r21, 0;", "%r21, -1;", "negative coordinate"},
                      {"}], [%r1]", "}], [%r1+16]", "must be a multiple of 128"},
                      {"read 0;", "read 1;", "may still be read"},
                      {"cp.async.bulk.commit_group;", "", "may still be read"},
                      {"cp.async.bulk.wait_group.read", "@!%p0 cp.async.bulk.wait_group.read", "may still be read"},
                      {"bar.sync 1, 256;", "", "thread 1: writes shared offset 16 while it may still be read"},
                      {"cp.async.bulk.wait_group.read 0;", "ret;", "in flight"}});
}

TEST_CASE("a tensor store writes the whole 16 bytes that a row ends in") {
  const Sample store = tensor_store_sample({2, {9, 1}, {32}, {16, 1}}, {0, 0}, "cp.async.bulk.wait_group");
  CHECK(simulator().run(store.kernel, store.input, 8) == Words(store.input.begin(), store.input.begin() + 8));
  CHECK(fault_of([&](const Device& sim) { sim.run(store.kernel, store.input, 7); }) ==
        doctest::Contains("out of bounds"));
}

TEST_CASE("wgmma") {
  const Sample product = product_sample({{Op::WarpgroupMma, Type::F32, Type::BF16, 8}});
  check_twins(product,
              {{kProxyFence, "", "no fence.proxy.async between"},
               {kMmaFence, "", "before the warp's first wgmma"},
               {"wgmma.mma", "mov.b32 %r40, 0; wgmma.mma", "since the write of an accumulator"},
               {"wgmma.mma", "mov.b32 %r10, %r43; wgmma.mma", "since the read of an accumulator"},
               {"wgmma.mma", "mov.b32 %r33, 0; wgmma.mma", "since the write of a register of A"},
               {"wgmma.commit", "mov.b32 %r33, 0; wgmma.commit", "overwrites a register of A"},
               {"wgmma.commit",
                "wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {%r40, %r41, %r42, %r43}, %rd12, %rd12, 1, 1, 1; "
                "wgmma.commit",
                "another shape"},
               {kCommit, "", "touches an accumulator"},
               {"aligned 0;", "aligned 1;", "touches an accumulator"},
               {kCommit, "ret;", "in flight"},
               {kCommit, "bar.sync 1, 128; @%p0 st.shared.b32 [%r1+8288], %r0; ret;", "may still be read"},
               {kMmaFence, "@%p0 wgmma.fence.sync.aligned;", "needs the whole warp"},
               {kMmaFence, "setp.le.u32 %p10, 96, %r0; @%p10 ret; wgmma.fence.sync.aligned;", "warp 3 never runs it"},
               {"shr.u32 %r10, %r10, 4;", "shr.u32 %r10, %r10, 4; add.u32 %r10, %r10, %r3;", "lanes have different"},
               {"shr.u32 %r10, %r10, 4;", "shr.u32 %r10, %r10, 4; shr.u32 %r11, %r0, 5; sub.u32 %r10, %r10, %r11;",
                "had different descriptors"},
               {"%rd12, %rd10, 0x4000", "%rd12, %rd10, 0x4002", "base offset"},
               {"shr.u32 %r10, %r10, 4;", "shr.u32 %r10, %r10, 4; add.u32 %r10, %r10, 128;", "out of bounds"}});
  // One warp's wait says nothing of the others' reads.
  check_twins(edited(product, "aligned 0;",
                     "aligned 0; bar.sync 1, 128; setp.eq.u32 %p10, %r0, 96; @%p10 st.shared.b32 [%r1+8288], %r0;"),
              {{"bar.sync 1, 128;", "", "may still be read"}});
  // cp.async writes through the generic proxy too.
  const Sample copied = edited(
      product, "st.shared.v4.b32 [%r2+8192], {%r10, %r11, %r12, %r13};",
      "fence.proxy.async.shared::cta; cp.async.cg.shared.global [%r2+8192], [%rd2+8192], 16, 16; cp.async.wait_all;");
  check_twins(copied, {{"\nfence.proxy.async.shared::cta;", "", "no fence.proxy.async between"}});
}

TEST_CASE("in a wgmma, zero times a number is zero, but zero times NaN is not") {
  Sample sample = product_sample({.opcode = {Op::WarpgroupMmaShared, Type::F32, Type::BF16, 8}, .accumulates = false});
  constexpr int kWordsOfA = 2048;
  std::fill_n(sample.input.begin(), kWordsOfA, 0);
  CHECK(simulator().run(sample.kernel, sample.input, sample.expected.size()) == Words(sample.expected.size()));
  std::fill_n(sample.input.begin() + kWordsOfA, 256, ~0U);
  CHECK(simulator().run(sample.kernel, sample.input, sample.expected.size()) ==
        Words(sample.expected.size(), 0x7FFFFFFF));
}

TEST_CASE("a pipeline across two blocks") {
  const char* const meeting = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;";
  const Sample pipeline = pipeline_sample();
  check_twins(pipeline, {{"aligned 1;", "aligned 2;", "while it may still be read"},
                         {"mov.b32 %r31,", "mov.b32 %r30, 0; mov.b32 %r31,", "overwrites a register of A"},
                         {"[%r16+1048]", "[%r16+1040]", "mbarrier"},
                         {meeting, "bar.sync 0, 256;", "mbarrier"},
                         {meeting, "barrier.cluster.wait.aligned;", "without having arrived"},
                         {meeting, "barrier.cluster.arrive.aligned; barrier.cluster.arrive.aligned;", "twice"},
                         {"end:", "end: ret;", "exited"},
                         {"%r17, %r1, 1;", "%r17, %r1, 2;", "the cluster has 2 blocks"},
                         {"%h0, 3;", "%h0, 7;", "the cluster has 2 blocks"},
                         {"%h0, 3;", "%h0, 0;", "names no block"},
                         {"%h0, 3;", "%h0, 1;", "warp 0 of rank 1 waits"},
                         {"%r18, %r10, 1;", "%r18, %r10, 15;", "numbered 0 to 15, not 16"},
                         {"%r18, %r10, 1;", "%r18, %r10, %r3;", "different barriers"}});
  Sample odd = pipeline;
  odd.kernel.blocks = 3;
  CHECK(fault_of(odd) == doctest::Contains("the cluster does not fit"));
}

TEST_CASE("a block must outlive another's arrival, whichever of them happens to exit first") {
  for (const char* sender : {"0", "1"}) {
    const std::string body = std::string{"mov.b32 %r10, %ctaid.x; setp.eq.u32 %p10, %r10, "} + sender + R"(;
      mbarrier.init.shared.b64 [%r1], 1;
      barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;
      xor.b32 %r10, %r10, 1; mapa.shared::cluster.u32 %r11, %r1, %r10;
      @%p10 mbarrier.arrive.shared::cluster.b64 _, [%r11];
      @%p10 ret;
      wait: mbarrier.try_wait.parity.shared::cta.b64 %p11, [%r1], 0;
      @!%p11 bra wait;)";
    check_twins(small_kernel(1, 8, body, {.cluster_blocks = 2}),
                {{"wait: ", "ret; wait: ", "exited"},
                 {"barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;", "", "initialis"},
                 {"shared::cluster.b64", "shared.b64", "out of bounds"}});
  }
}

TEST_CASE("st.async") {
  check_twins(exchange_sample(4),
              {{"wait:", "ld.shared.b32 %r30, [%r1+16]; wait:", "without waiting for the st.async"},
               {"send:", "st.shared.b32 [%r2+16], %r0; send:", "writes shared offset 16 without waiting"},
               {"barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;", "bar.sync 0, 64;", "initialis"},
               {".acquire.cluster", "", "only at the scope of its own block"},
               {"@%p10 ret;", "ret;", "exited"},
               {"%r20, 3;", "%r20, 4;", "in flight"},
               {"%r13, %r1, %r20;", "%r13, %r1, 0;", "but signals an mbarrier of rank 0"},
               {"[%r12+16]", "[%r12+24]", "misaligned"},
               {"[%r12+16]", "[%r12+32]", "out of bounds"},
               {"[%r1], 4096;", "[%r1], 4112;", "0 of 1 arrivals and 16 bytes"},
               {".reqnctapercluster 4,1,1", "", "more than one block"}});
}

TEST_CASE("what st.async wrote needs a proxy fence before a tensor store reads it") {
  const Kernel kernel =
      small_kernel(1, 24, R"(mov.b32 %r10, %ctaid.x; xor.b32 %r10, %r10, 1; mov.b32 %r12, 0;
      mbarrier.init.shared.b64 [%r1+16], 1; mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r1+16], 16;
      barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;
      mapa.shared::cluster.u32 %r11, %r1, %r10;
      st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%r11], {%r0, %r0, %r0, %r0}, [%r11+16];
      wait: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 %p11, [%r1+16], 0;
      @!%p11 bra wait;
      fence.proxy.async.shared::cta;
      cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group [%rd5, {%r12, %r10}], [%r1];
      cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;)",
                   {.shared_alignment = 128, .cluster_blocks = 2, .tensors = {{4, {4, 2}, {16}, {4, 1}, 0, true}}});
  check_twins(kernel, {{kProxyFence, "", "no fence.proxy.async between"}});
}

TEST_CASE("setmaxnreg") {
  check_twins(pipeline_sample(), {{"u32 216;", "u32 224;", "for registers: it has 128"},
                                  {"u32 216;", "u32 120;", "wrong way, from 128 registers to 120"},
                                  {"u32 40;", "u32 136;", "wrong way"},
                                  {".minnctapersm 2", "", "without .minnctapersm"},
                                  {"setmaxnreg.inc", "setp.lt.u32 %p13, %r0, 96; @%p13 setmaxnreg.inc",
                                   "another warp of the warpgroup ran line"}});
}

TEST_CASE("matrix moves and copies of a word") {
  check_twins(small_kernel(32, 512, R"(stmatrix.sync.aligned.m8n8.x4.shared.b16 [%r2], {%r0, %r0, %r0, %r0};
                                       bar.warp.sync -1;
                                       ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r10, %r11, %r12, %r13}, [%r1];)"),
              {{"stmatrix", "@%p0 stmatrix", "needs the whole warp"},
               {"ldmatrix", "@%p0 ldmatrix", "needs the whole warp"},
               {"[%r2]", "[%r2+8]", "misaligned"},
               {"[%r1]", "[%r1+8]", "misaligned"},
               {"bar.warp.sync -1;", "", "race with the store"}});
  check_twins(small_kernel(32, 512, R"(cp.async.ca.shared.global [%r2+4], [%rd2+12], 4, 4;
                                       cp.async.wait_all; ld.shared.b32 %r10, [%r2+4];)"),
              {{"4, 4;", "4, 5;", "source size of 5"},
               {"[%rd2+12]", "[%rd2+2]", "misaligned"},
               {"%r10, [%r2+4]", "%r10, [%r2]", "nothing wrote"},
               {"cp.async.wait_all;", "", "without waiting"}});
}

}  // namespace
}  // namespace ptxgen::test
