#include "kernels.hpp"

#include <algorithm>
#include <cstring>
#include <random>

#include <fmt/format.h>

#include "form_kernel.hpp"
#include "hopper_kernels.hpp"
#include "ir/ptx/parser.hpp"

namespace ptxgen::test {
namespace {

using ptx::Op;

// Shared memory: full[2] at 0, empty[2] at 16, the consumers' sums at 32, and two stages of 1024 bytes at 512.
// Lane l copies min(l, 16) bytes into the first half of a stage; a bulk copy, or zeros, make the second half.
constexpr std::string_view kRing = R"(
  mov.b32 %r10, 0;
  st.shared.v4.b32 [%r2+512], {%r10, %r10, %r10, %r10};
  st.shared.v4.b32 [%r2+2048], {%r10, %r10, %r10, %r10};
  @%p0 mbarrier.init.shared.b64 [%r1], FULL_COUNT;
  @%p0 mbarrier.init.shared.b64 [%r1+8], FULL_COUNT;
  @%p0 mbarrier.init.shared.b64 [%r1+16], 2;
  @%p0 mbarrier.init.shared.b64 [%r1+24], 2;
  FENCE
  bar.sync 0, 96;
  mov.b32 %r20, 0;
  setp.lt.u32 %p10, %r0, 64;
lap:
  and.b32 %r11, %r10, 1;
  shr.u32 %r12, %r10, 1;
  and.b32 %r12, %r12, 1;
  shl.b32 %r13, %r11, 3;
  add.u32 %r13, %r13, %r1;
  shl.b32 %r14, %r11, 10;
  add.u32 %r14, %r14, %r1;
  shl.b32 %r15, %r3, 4;
  @%p10 bra consume;
  xor.b32 %r12, %r12, 1;
await_empty:
  WAIT %p11, [%r13+16], %r12;
  @!%p11 bra await_empty;
  mul.wide.u32 %rd10, %r10, 1024;
  add.u64 %rd10, %rd10, %rd0;
  BULK
  cvt.u64.u32 %rd11, %r15;
  add.u64 %rd11, %rd11, %rd10;
  add.u32 %r15, %r15, %r14;
  min.u32 %r16, %r3, 16;
  cp.async.cg.shared.global [%r15+512], [%rd11], 16, %r16;
  cp.async.mbarrier.arrive.noinc.shared.b64 [%r13];
  bra next;
consume:
  WAIT %p11, [%r13], %r12;
  @!%p11 bra consume;
  shl.b32 %r15, %r0, 4;
  add.u32 %r15, %r15, %r14;
  ld.shared.v4.b32 {%r21, %r22, %r23, %r24}, [%r15+512];
  AWAIT_LOADS
  bar.warp.sync 0xFFFFFFFF;
  setp.eq.u32 %p12, %r3, 0;
  @%p12 mbarrier.arrive.shared.b64 _, [%r13+16];
  lop3.b32 %r21, %r21, %r22, %r23, 0x96;
  xor.b32 %r21, %r21, %r24;
  mul.lo.u32 %r20, %r20, 3;
  add.u32 %r20, %r20, %r21;
next:
  add.u32 %r10, %r10, 1;
  setp.lt.u32 %p13, %r10, 7;
  @%p13 bra lap;
  @!%p10 ret;
  shl.b32 %r25, %r0, 2;
  add.u32 %r26, %r25, %r1;
  st.shared.b32 [%r26+32], %r20;
  bar.sync 1, 64;
  xor.b32 %r25, %r25, 128;
  add.u32 %r26, %r25, %r1;
  ld.shared.b32 %r20, [%r26+32];
  st.global.b32 [%rd3], %r20;
)";

constexpr std::string_view kBulk = R"(elect.sync _|%p12, 0xFFFFFFFF;
  createpolicy.fractional.L2::evict_first.b64 %rd12;
  @%p12 mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r13], 512;
  @%p12 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%r14+1024], [%rd10+512], 512, [%r13], %rd12;)";

Sample ring_sample(const char* name, RingCopies copies) {
  const Words input = sample_input();
  Words expected(4 * 64);
  for (int thread = 0; thread < 64; ++thread) {
    const int copied = thread < 32 ? std::min(thread, 16) : copies == RingCopies::Async ? 0 : 16;
    std::uint32_t& sum = expected[4 * (thread ^ 32)];
    for (int lap = 0; lap < 7; ++lap) {
      std::array<std::uint32_t, 4> words{};
      std::memcpy(words.data(), &input[256 * lap + 4 * thread], copied);
      sum = 3 * sum + (words[0] ^ words[1] ^ words[2] ^ words[3]);
    }
  }
  return {name, ring_kernel(copies), expected};
}

/// Each thread has 16 bytes of input, of shared memory and of output, and the form reaches into the last of them.
Sample access_sample(const ptx::Form& form) {
  const bool loads = form.effect == ptx::Effect::Read;
  const int bytes = bits(form.type) / 8 * form.width, offset = 16 - bytes;
  const char* const values = form.width == 1 ? "%r10" : form.width == 2 ? "{%r10, %r11}" : "{%r10, %r11, %r12, %r13}";
  const char* const base = form.op == Op::LoadShared || form.op == Op::StoreShared ? "%r2" : loads ? "%rd2" : "%rd3";
  std::string body =
      "ld.global.v4.b32 {%r10, %r11, %r12, %r13}, [%rd2];\n"
      "st.shared.v4.b32 [%r2], {%r10, %r11, %r12, %r13};\n";
  if (form.op == Op::StoreGlobal) body += "st.global.v4.b32 [%rd3], {%r10, %r11, %r12, %r13};\n";
  if (form.op == Op::PeekGlobal) body += "prefetch.global.L2 [%rd2];\n";
  body += loads ? fmt::format("{} {}, [{}+{}];\n", form.spelling, values, base, offset)
                : fmt::format("{} [{}+{}], {};\n", form.spelling, base, offset, values);
  if (form.op == Op::StoreShared) body += "ld.shared.v4.b32 {%r10, %r11, %r12, %r13}, [%r2];\n";
  if (form.op != Op::StoreGlobal) body += "st.global.v4.b32 [%rd3], {%r10, %r11, %r12, %r13};\n";

  const Words input = sample_input();
  Words expected(input.begin(), input.begin() + 4 * 32);
  for (std::size_t word = 0; word < expected.size(); word += 4) {
    const auto* from = reinterpret_cast<const char*>(&input[word]);
    auto* to = reinterpret_cast<char*>(&expected[word]);
    if (loads) expected[word] = 0;
    std::memcpy(loads ? to : to + offset, loads ? from + offset : from, bytes);
  }
  return {form.spelling, small_kernel(32, 512, body), expected};
}

/// Each lane has 16 bytes of input and of output, as registers or as the row of a matrix that it addresses.
Sample matrix_sample(const ptx::Form& form) {
  const bool loads = form.effect == ptx::Effect::Read;
  const bool transposed = form.op == Op::LoadMatricesTransposed || form.op == Op::StoreMatricesTransposed;
  const std::string body = fmt::format(R"(ld.global.v4.b32 {0}, [%rd2];
  {1} [%r2], {0};
  bar.warp.sync -1;
  {2} {0}, [%r2];
  st.global.v4.b32 [%rd3], {0};)",
                                       "{%r10, %r11, %r12, %r13}", loads ? "st.shared.v4.b32" : form.spelling,
                                       loads ? form.spelling : "ld.shared.v4.b32");
  Sample sample{form.spelling, small_kernel(32, 512, body), Words(4 * 32)};
  for (int in_registers = 0; in_registers < 8 * 32; ++in_registers) {
    const int lane = in_registers / 8, matrix = in_registers / 2 % 4, g = lane >> 2,
              t2 = 2 * (lane & 3) + in_registers % 2;
    const int in_memory = 64 * matrix + (transposed ? 8 * t2 + g : 8 * g + t2);
    const int from = loads ? in_memory : in_registers, to = loads ? in_registers : in_memory;
    sample.expected[to / 2] |= (sample.input[from / 2] >> from % 2 * 16 & 0xFFFF) << to % 2 * 16;
  }
  return sample;
}

/// Lane l copies min(l, 4) bytes of its last word.
Sample word_copy_sample() {
  Sample sample{"cp.async of a word", small_kernel(32, 512, R"(
  min.u32 %r10, %r0, 4;
  cp.async.ca.shared.global [%r2+4], [%rd2+12], 4, %r10;
  cp.async.commit_group;
  cp.async.wait_group 0;
  ld.shared.b32 %r10, [%r2+4];
  st.global.b32 [%rd3], %r10;
)"),
                Words(4 * 32)};
  for (int lane = 0; lane < 32; ++lane)
    std::memcpy(&sample.expected[4 * lane], &sample.input[4 * lane + 3], std::min(lane, 4));
  return sample;
}

/// In a block that ends in a partial warp, lanes loop for different counts, some leave early, and the rest meet again.
Sample divergence_sample() {
  Words expected(4 * 40);
  for (std::uint32_t thread = 0; thread < 35; ++thread) {
    const std::uint32_t other = thread < 32 ? thread ^ 1 : thread;
    for (std::uint32_t i = 0; i <= other; ++i) expected[4 * thread] += i % 2 == 0 ? i : 100;
  }
  return {"divergence", small_kernel(40, 0, R"(
  mov.b32 %r10, 0;
  mov.b32 %r11, 0;
  setp.le.u32 %p10, 35, %r0;
  @%p10 ret;
again:
  and.b32 %r12, %r10, 1;
  setp.eq.u32 %p10, %r12, 1;
  @%p10 bra odd;
  add.u32 %r11, %r11, %r10;
  bra joined;
odd:
  add.u32 %r11, %r11, 100;
joined:
  add.u32 %r10, %r10, 1;
  setp.le.u32 %p10, %r10, %r0;
  @%p10 bra again;
  setp.lt.u32 %p10, %r0, 32;
  @%p10 shfl.sync.bfly.b32 %r11, %r11, 1, 31, 0xFFFFFFFF;
  st.global.b32 [%rd3], %r11;
)"),
          expected};
}

Sample dependent_copy_sample() {
  Kernel kernel = small_kernel(32, 512, R"(
  cp.async.cg.shared.global [%r2], [%rd2], 16, 16;
  griddepcontrol.launch_dependents;
  cp.async.wait_all;
  ld.shared.v4.b32 {%r10, %r11, %r12, %r13}, [%r2];
  griddepcontrol.wait;
  st.global.v4.b32 [%rd3], {%r10, %r11, %r12, %r13};
)");
  kernel.programmatic = true;
  Words expected = sample_input();
  expected.resize(4 * 32);
  return {"dependent copy", kernel, expected};
}

Sample launch_values_sample() {
  Kernel kernel = small_kernel(1, 0, R"(
  mov.b32 %r10, %ctaid.x;
  mov.b32 %r11, %nctaid.x;
  mov.b32 %r12, %nctaid.z;
  ld.param.b32 %r13, [word];
  mul.wide.u32 %rd10, %r10, 16;
  add.u64 %rd10, %rd10, %rd1;
  st.global.v4.b32 [%rd10], {%r10, %r11, %r12, %r13};
)");
  kernel.blocks = 2;
  return {"launch values", kernel, {0, 2, 1, kWordParameter, 1, 2, 1, kWordParameter}};
}

}  // namespace

Kernel small_kernel(unsigned threads, unsigned shared_bytes, std::string_view body, const Declarations& declarations) {
  std::string maps, map_addresses, directives;
  for (std::size_t i = 0; i < declarations.tensors.size(); ++i) {
    maps += fmt::format(", .param .align 64 .b8 map{}[128]", i);
    map_addresses += fmt::format(" mov.u64 %rd{0}, map{1}; cvta.param.u64 %rd{0}, %rd{0};", 5 + i, i);
  }
  if (declarations.blocks_per_sm != 0) directives += fmt::format(" .minnctapersm {}", declarations.blocks_per_sm);
  if (declarations.cluster_blocks != 1)
    directives += fmt::format(" .reqnctapercluster {},1,1", declarations.cluster_blocks);
  const std::string text = fmt::format(R"(.extern .shared .align {} .b8 $shared[];
.visible .entry k(.param .u64 in, .param .u64 out, .param .u32 word{}) .reqntid {}{} {{
  .reg .pred %p<40>; .reg .b16 %h<1>; .reg .b32 %r<168>; .reg .b64 %rd<40>;
  mov.b32 %r0, %tid.x; mov.b32 %r1, $shared; shl.b32 %r2, %r0, 4; cvt.u64.u32 %rd4, %r2; add.u32 %r2, %r2, %r1;
  and.b32 %r3, %r0, 31; setp.eq.u32 %p0, %r0, 0;{}
  ld.param.b64 %rd0, [in]; cvta.to.global.u64 %rd0, %rd0; add.u64 %rd2, %rd0, %rd4;
  ld.param.b64 %rd1, [out]; cvta.to.global.u64 %rd1, %rd1; add.u64 %rd3, %rd1, %rd4;
{}
}})",
                                       declarations.shared_alignment, maps, threads, directives, map_addresses, body);
  const ptx::Module module = ptx::parse(module_head(75, 63) + text);
  int sm = module.target->sm;
  bool exact = false;
  for (const ptx::Statement& statement : module.entries[0].body) {
    if (const auto* used = std::get_if<ptx::Instruction>(&statement.content)) {
      sm = std::max(sm, used->form->sm);
      exact = exact || used->form->exact;
    }
  }
  return {.text = module_head(sm, lowest_ptx_version(module), exact) + text,
          .threads = threads,
          .shared_bytes = shared_bytes,
          .blocks = declarations.cluster_blocks,
          .tensors = declarations.tensors};
}

Kernel ring_kernel(RingCopies copies) {
  const bool bulk = copies != RingCopies::Async;
  std::string body = replaced(std::string{kRing}, "BULK", bulk ? kBulk : "");
  body = replaced(body, "FENCE", bulk ? "fence.proxy.async.shared::cta;" : "");
  // The space tells this fence from the other.
  body = replaced(body, "AWAIT_LOADS", bulk ? "fence.proxy.async.shared::cta ;" : "");
  for (int use = 0; use < 2; ++use) {
    body = replaced(body, "FULL_COUNT", bulk ? "33" : "32");
    body = replaced(body, "WAIT",
                    bulk ? "mbarrier.try_wait.parity.shared::cta.b64" : "mbarrier.test_wait.parity.shared.b64");
  }
  if (copies == RingCopies::AsyncAndBulkToBlock) body = replaced(body, "shared::cluster", "shared::cta");
  return small_kernel(96, 3584, body);
}

// Shared memory: the mbarrier at 0, and 1024 bytes for each sender at 16. A piece's first word is its receiver's rank.
Sample exchange_sample(unsigned blocks) {
  const std::string body = fmt::format(R"(mov.b32 %r10, %ctaid.x; setp.eq.u32 %p10, %r10, {receivers};
  mul.wide.u32 %rd10, %r10, 1024; add.u64 %rd10, %rd10, %rd2;
  ld.global.v4.b32 {{%r20, %r21, %r22, %r23}}, [%rd10];
  shl.b32 %r11, %r10, 10; add.u32 %r11, %r11, %r2;
  @%p0 mbarrier.init.shared.b64 [%r1], 1;
  @%p0 fence.mbarrier_init.release.cluster;
  barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;
  mov.b32 %r20, 0;
send:
  mapa.shared::cluster.u32 %r12, %r11, %r20; mapa.shared::cluster.u32 %r13, %r1, %r20;
  st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%r12+16], {{%r20, %r21, %r22, %r23}}, [%r13];
  add.u32 %r20, %r20, 1; setp.lt.u32 %p11, %r20, {receivers};
  @%p11 bra send;
  @%p10 ret;
  @%p0 mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r1], {bytes};
wait:
  mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 %p11, [%r1], 0;
  @!%p11 bra wait;
  mul.wide.u32 %rd10, %r10, {bytes}; add.u64 %rd10, %rd10, %rd3;
  mov.b32 %r14, 0;
read:
  add.u32 %r15, %r14, %r2; ld.shared.v4.b32 {{%r20, %r21, %r22, %r23}}, [%r15+16];
  st.global.v4.b32 [%rd10], {{%r20, %r21, %r22, %r23}};
  add.u64 %rd10, %rd10, 1024; add.u32 %r14, %r14, 1024; setp.lt.u32 %p11, %r14, {bytes};
  @%p11 bra read;)",
                                       fmt::arg("receivers", blocks - 1), fmt::arg("bytes", 1024 * blocks));
  Sample sample{fmt::format("st.async among {} blocks", blocks),
                small_kernel(64, 16 + 1024 * blocks, body, {.cluster_blocks = blocks}),
                {}};
  for (unsigned receiver = 0; receiver < blocks - 1; ++receiver) {
    for (unsigned word = 0; word < 256 * blocks; ++word) {
      sample.expected.push_back(word % 4 == 0 ? receiver : sample.input[word]);
    }
  }
  return sample;
}

Words sample_input(std::size_t words) {
  Words input(words);
  std::ranges::generate(input, std::mt19937{1});
  return input;
}

std::vector<Sample> samples() {
  std::vector<Sample> all{ring_sample("cp.async ring", RingCopies::Async),
                          ring_sample("bulk ring", RingCopies::AsyncAndBulk),
                          ring_sample("block-local bulk ring", RingCopies::AsyncAndBulkToBlock),
                          divergence_sample(),
                          dependent_copy_sample(),
                          launch_values_sample(),
                          word_copy_sample(),
                          pipeline_sample(),
                          exchange_sample(2),
                          exchange_sample(4),
                          exchange_sample(8)};
  std::ranges::move(tensor_samples(), std::back_inserter(all));
  std::ranges::move(product_samples(), std::back_inserter(all));
  for (const ptx::Form& form : ptx::forms()) {
    if (form.op >= Op::LoadMatrices && form.op <= Op::StoreMatricesTransposed) {
      all.push_back(matrix_sample(form));
    } else if (form.effect == ptx::Effect::Read || form.op == Op::StoreGlobal || form.op == Op::StoreShared) {
      all.push_back(access_sample(form));
    }
  }
  return all;
}

}  // namespace ptxgen::test
