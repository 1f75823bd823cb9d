// The checks on memory, barriers, cp.async, bulk copies and dependent launches.
#include "ir/sim/driver/driver.hpp"
#include "twins.hpp"

namespace ptxgen::test {
namespace {

TEST_CASE("a fault names the entry, the line, the block and the thread") {
  Kernel kernel = small_kernel(64, 0,
                               "mov.b32 %r10, %ctaid.x; mul.wide.u32 %rd10, %r10, 208;\n"
                               "add.u64 %rd10, %rd10, %rd3;\nst.global.b32 [%rd10], %r0;");
  kernel.blocks = 2;
  CHECK(fault_of(kernel) ==
        doctest::Contains("entry k, line 13 (st.global.b32 [%rd10], %r0;), block (1, 0, 0), thread 51: 4 bytes"));
}

TEST_CASE("global bounds, alignment and unwritten bytes") {
  check_twins(small_kernel(32, 0, R"(ld.global.u8 %r10, [%rd0+8191];
                                     st.global.u16 [%rd3+2], %r10;
                                     ld.global.u16 %r11, [%rd3+2];)"),
              {{"8191", "8192", "offset 8192 of an allocation of 8192 bytes"},
               {"8191", "-1", "offset -1 of an allocation"},
               {"[%rd0+8191]", "[%rd4]", "near no allocation"},
               {"u8 %r10", "u16 %r10", "misaligned"},
               {"[%rd3+2], %r10", "[%rd3+1], %r10", "misaligned"},
               {"st.global.u16", "st.global.u8", "nothing wrote"},
               {"ld.global.u16", "ld.global.nc.u16", "which this launch wrote"}});
}

TEST_CASE("guard bytes are out of bounds for kernels but not for the host") {
  const auto fault_with_guard = [](const char* body, std::uint64_t guard_offset) {
    return fault_of([&](const Device& sim) {
      const std::uint64_t memory = sim.allocate(64);
      sim::forbid_kernel_access(memory + guard_offset, 1);
      sim.call("cuMemsetD8_v2", memory, std::uint8_t{1}, std::size_t{64});
      sim.launch(small_kernel(1, 0, body), memory, memory);
    });
  };
  for (const char* body : {"ld.global.b32 %r10, [%rd0];", "st.global.b32 [%rd1], %r0;"}) {
    CHECK(fault_with_guard(body, 4) == "");
    CHECK(fault_with_guard(body, 3) == doctest::Contains("guard bytes"));
  }
}

TEST_CASE("shared bounds, alignment and unwritten bytes") {
  check_twins(small_kernel(32, 512,
                           "st.shared.u8 [%r2+14], %r0; st.shared.u8 [%r2+15], %r0;"
                           "ld.shared.u16 %r10, [%r2+14];"),
              {{"[%r2+15]", "[%r2+16]", "offset 512 are out of bounds"},
               {"[%r2+15]", "[%r2+-1]", "offset -1 are out of bounds"},
               {"ld.shared.u16", "ld.shared.b32", "misaligned"},
               {"[%r2+15]", "[%r2+13]", "shared offset 15, which nothing wrote"}});
}

TEST_CASE("a block does not inherit its predecessor's shared memory") {
  Kernel kernel = small_kernel(32, 512,
                               "mov.b32 %r10, %ctaid.x; setp.lt.u32 %p10, %r10, 2;"
                               "@%p10 st.shared.b32 [%r2], %r0; ld.shared.b32 %r11, [%r2];");
  kernel.blocks = 2;
  check_twins(kernel, {{"%r10, 2;", "%r10, 1;", "nothing wrote"}});
}

TEST_CASE("races between warps") {
  check_twins(small_kernel(64, 1024, R"(@%p0 st.shared.b32 [%r1], %r0;
                                        bar.sync 0, 64;
                                        ld.shared.b32 %r10, [%r1];
                                        bar.sync 1, 64;
                                        setp.eq.u32 %p10, %r0, 63;
                                        @%p10 st.shared.b32 [%r1], %r0;)"),
              {{"bar.sync 0, 64;", "bar.warp.sync -1;", "race with the store by thread 0"},
               {"bar.sync 1, 64;", "bar.warp.sync -1;", "race with the load"},
               {"bar.sync 1, 64;", "bar.sync 1, 32;", "race with the load"},
               {"@%p0 st", "st", "writes shared offset 0 in a race with the store"}});
}

TEST_CASE("races between lanes, which neither lockstep nor a shuffle excuses") {
  check_twins(small_kernel(32, 512, R"(st.shared.b32 [%r2], %r0;
                                       ld.shared.b32 %r10, [%r2];
                                       st.shared.b32 [%r2], %r10;
                                       bar.warp.sync -1;
                                       ld.shared.b32 %r10, [%r1];)"),
              {{"bar.warp.sync -1;", "shfl.sync.idx.b32 %r10, %r10, 0, 31, -1;", "thread 1: reads shared offset 0"}});
}

TEST_CASE("a later load by one lane does not hide another lane's earlier load") {
  check_twins(small_kernel(32, 32, R"(@%p0 st.shared.b32 [%r1], %r0;
                                      @%p0 mbarrier.init.shared.b64 [%r1+8], 31;
                                      bar.warp.sync -1;
                                      ld.shared.b32 %r10, [%r1];
                                      @!%p0 mbarrier.arrive.shared.b64 _, [%r1+8];
                                      @%p0 ld.shared.b32 %r10, [%r1];
                                      wait: mbarrier.test_wait.parity.shared.b64 %p10, [%r1+8], 0;
                                      @!%p10 bra wait;
                                      @%p0 st.shared.b32 [%r1], %r10;)"),
              {{"wait: ", "mov.pred %p10, 1; wait: @!%p10 ", "race with the load by thread 1"}});
}

TEST_CASE("cp.async") {
  const Kernel kernel = small_kernel(32, 512, R"(cp.async.cg.shared.global [%r2], [%rd2], 16, 16;
                                                 cp.async.wait_all; ld.shared.b32 %r10, [%r2];
                                                 bar.sync 0, 32; ld.shared.b32 %r10, [%r1];)");
  check_twins(kernel, {{"cp.async.wait_all;", "bar.sync 0, 32;", "without waiting for the copy"},
                       {"bar.sync 0, 32;", "", "thread 1: reads shared offset 0 without waiting"},
                       {"cp.async.wait_all;", "ret;", "in flight"},
                       {"cp.async.wait_all;", "cp.async.cg.shared.global [%r2], [%rd2], 16, 0;", "without waiting"},
                       {"16, 16", "16, 17", "source size of 17"},
                       {"[%rd2]", "[%rd2+8]", "misaligned"}});
  check_twins(edited(kernel, "[%rd2], 16, 16", "[%rd0+8192], 16, 0"), {{"16, 0", "16, 1", "out of bounds"}});
}

TEST_CASE("groups of cp.async") {
  const Kernel kernel = small_kernel(32, 512, R"(cp.async.ca.shared.global [%r2], [%rd2], 8, 8; cp.async.commit_group;
                                                 cp.async.ca.shared.global [%r2+8], [%rd2], 8, 8; cp.async.commit_group;
                                                 cp.async.wait_group 1; ld.shared.b32 %r10, [%r2+4];
                                                 cp.async.wait_group 0;)");
  check_twins(kernel, {{"wait_group 1", "wait_group 2", "without waiting for the copy"},
                       {"[%r2+4]", "[%r2+12]", "without waiting for the copy"},
                       {"cp.async.commit_group;", "", "without waiting for the copy"},
                       {"cp.async.wait_group 0;", "", "in flight"}});
}

TEST_CASE("rings") {
  for (const RingCopies copies : {RingCopies::Async, RingCopies::AsyncAndBulk}) {
    check_twins(ring_kernel(copies), {{"@!%p11 bra consume;", "", "without"},
                                      {"@!%p11 bra await_empty;", "", "thread 64"},
                                      {"bar.warp.sync 0xFFFFFFFF;", "", "in a race with the load"},
                                      {"[%r1+16], 2;", "[%r1+16], 3;", "phase 0 lacks 1 of 3 arrivals"},
                                      {"[%r1+16], 2;", "[%r1+16], 1;", "without being ordered after a wait"},
                                      {"[%r1+16], 2;", "[%r1+16], 0;", "counts 1 to"},
                                      {"xor.b32 %r12, %r12, 1;", "", "deadlock"},
                                      {"and.b32 %r12, %r12, 1;", "", "parity is 0 or 1"},
                                      {"bar.sync 0, 96;", "", "no barrier after its initialisation"},
                                      {"bar.sync 1, 64;", "bar.sync 1, 96;", "barrier 1, which has 64 of 96 threads"},
                                      {"_, [%r13+16]", "_, [%r13+32]", "no mbarrier was initialised"},
                                      {"_, [%r13+16]", "_, [%r13+20]", "misaligned"},
                                      {"[%r1+24], 2", "[%r1+16], 2", "holds the mbarrier"},
                                      {"[%r26+32], %r20", "[%r26+28], %r20", "holds the mbarrier"}});
  }
}

TEST_CASE("bulk copies") {
  const char* const fence = "fence.proxy.async.shared::cta;";
  const Kernel ring = ring_kernel(RingCopies::AsyncAndBulk);
  check_twins(ring, {{fence, "", "between mbarrier.init and this copy"},
                     {fence, "@%p0 fence.proxy.async.shared::cta;", "stored to at line"},
                     {"512, [%r13]", "504, [%r13]", "multiple of 16, not 504"},
                     {"[%rd10+512]", "[%rd10+520]", "misaligned"},
                     {"[%r14+1024]", "[%r14+1032]", "misaligned"},
                     {"[%rd10+512]", "[%rd10+1552]", "out of bounds"},
                     {"[%r13], 512;", "[%r13], 528;", "0 of 33 arrivals and 16 bytes"},
                     {"[%r13], 512;", "[%r13], 0x100000;", "tracks at most"}});
  check_twins(ring, {{"fence.proxy.async.shared::cta ;", "", "may be in flight"}});
  // The fence may also follow the barrier.
  CHECK(fault_of(edited(edited(ring, fence, ""), "elect.sync", "fence.proxy.async.shared::cta; elect.sync")) == "");
  check_twins(small_kernel(1, 32, R"(mbarrier.init.shared.b64 [%r1], 1;
      fence.proxy.async.shared::cta;
      mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r1], 16;
      cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.L2::cache_hint [%r1+16], [%rd0], 16, [%r1], %rd0;
      wait: mbarrier.try_wait.parity.shared::cta.b64 %p10, [%r1], 0;
      @!%p10 bra wait;)"),
              {{"wait: ", "ret; wait: ", "in flight"},
               {"cp.async.bulk", "mbarrier.arrive.shared.b64 _, [%r1]; cp.async.bulk", "once too often"}});
}

TEST_CASE("collectives need the whole warp") {
  for (const std::string collective :
       {"shfl.sync.bfly.b32 %r10, %r0, 1, 31, -1;", "elect.sync _|%p10, -1;", "bar.warp.sync -1;", "bar.sync 0, 32;"}) {
    check_twins(small_kernel(32, 0, "@%p0 bra past; mov.b32 %r11, 0; past: " + collective + " end:"),
                {{"bra past", "bra end", "lanes 0xfffffffe run it"}});
  }
  check_twins(small_kernel(32, 0, "shfl.sync.idx.b32 %r10, %r0, 1, 31, -1;"),
              {{"31, -1", "31, 0xFFFF", "its mask"}, {"shfl", "@%p0 ret; shfl", "needs the whole warp"}});
}

TEST_CASE("dependent launches") {
  const Kernel first = small_kernel(64, 0, "st.global.b32 [%rd3], %r0;");
  Kernel second = small_kernel(64, 0, R"(ld.global.nc.b32 %r10, [%rd2];
                                         @%p0 griddepcontrol.wait;
                                         bar.sync 0, 64;
                                         ld.global.b32 %r11, [%rd3];
                                         st.global.b32 [%rd3+4], %r11;)");
  second.programmatic = true;
  const auto fault_after_first = [&](const Kernel& kernel, bool synchronise = false) {
    return fault_of([&](const Device& sim) {
      const std::uint64_t in = sim.upload(sample_input()), out = sim.allocate(1024);
      sim.launch(first, in, out);
      if (synchronise) sim.call("cuCtxSynchronize");
      sim.launch(kernel, in, out);
    });
  };
  const Kernel unordered = edited(second, "bar.sync 0, 64;", "");
  Kernel non_coherent = edited(second, "ld.global.b32", "ld.global.nc.b32");
  CHECK(fault_after_first(second) == "");
  CHECK(fault_after_first(edited(second, "ld.global.nc.b32 %r10, [%rd2]", "ld.relaxed.gpu.global.b32 %r10, [%rd3]")) ==
        "");
  CHECK(fault_after_first(unordered) == doctest::Contains("thread 1: reads global"));
  CHECK(fault_after_first(unordered, true) == doctest::Contains("thread 1: writes global"));
  CHECK(fault_after_first(edited(second, "@%p0 griddepcontrol.wait;", "")) ==
        doctest::Contains("has no griddepcontrol.wait"));
  CHECK(fault_after_first(non_coherent) == doctest::Contains("with a non-coherent load"));
  CHECK(fault_after_first(non_coherent, true) == "");
  non_coherent.programmatic = false;
  CHECK(fault_after_first(non_coherent) == "");
}

}  // namespace
}  // namespace ptxgen::test
