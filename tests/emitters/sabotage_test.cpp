// The checks can fail: real kernels, each with one kind of safeguard taken out, are caught in the simulator.
#include "generator/check/trial.hpp"
#include "tests/emitters/support.hpp"

using namespace ptxgen;
using namespace test;
using emitters::Problem;
using ptx::Op;

namespace {

using Sabotage = std::function<void(ptx::Entry&)>;

bool is(const ptx::Statement& statement, Op op) {
  const auto* instruction = std::get_if<ptx::Instruction>(&statement.content);
  return instruction && instruction->form->op == op;
}

Sabotage without(Op op) {
  return [=](ptx::Entry& entry) { std::erase_if(entry.body, [&](const auto& any) { return is(any, op); }); };
}

Sabotage unguarded(Op op) {
  return [=](ptx::Entry& entry) {
    for (ptx::Statement& statement : entry.body) {
      if (is(statement, op)) std::get<ptx::Instruction>(statement.content).guard.reset();
    }
  };
}

/// A ring's arrival gets its address before the warp's barrier, so it no longer waits for the loads before that.
void release_early(ptx::Entry& entry) {
  for (std::size_t i = 0; i + 1 < entry.body.size(); ++i) {
    if (!is(entry.body[i], Op::WarpBarrier)) continue;
    const auto after = std::span{entry.body}.subspan(i);
    const auto load = std::ranges::find_if(after, [](const auto& any) { return is(any, Op::LoadShared); });
    const auto arrival = std::ranges::find_if(after, [](const auto& any) { return is(any, Op::MbarrierArrive); });
    if (load < arrival && arrival != after.end()) std::rotate(after.begin(), after.begin() + 1, load + 1);
  }
}

/// Each wait at a ring, whose loop has this label, gives up after one look.
Sabotage impatient(std::string_view label) {
  return [=](ptx::Entry& entry) {
    std::erase_if(entry.body, [&](const ptx::Statement& statement) {
      if (!is(statement, Op::Branch)) return false;
      const auto to = std::get<ptx::Label>(std::get<ptx::Instruction>(statement.content).operands.front());
      return entry.labels.at(to.index).find(label) != std::string::npos;
    });
  };
}

/// Takes pairs of a sabotage and words of the failure that it must cause.
void check_caught(const Problem& problem, const emitters::Emitted& sound,
                  std::initializer_list<std::pair<Sabotage, const char*>> cases) {
  const generator::Device device{generator::DeviceKind::Sim, 2};
  const generator::Trial trial{problem, {}};
  const auto failure = [&](const emitters::Emitted& emitted) {
    return trial.check(device, device.load(describe(problem), emitted)).failure;
  };
  REQUIRE(failure(sound) == "");
  for (const auto& [sabotage, words] : cases) {
    emitters::Emitted broken = sound;
    for (ptx::Entry& entry : broken.module.entries) sabotage(entry);
    const std::string found = failure(broken), expected = words;
    INFO(sound.variants.back().schedule, ": ", found, " should mention ", expected);
    CHECK(found.find(expected) != std::string::npos);
  }
}

}  // namespace

TEST_CASE("the skinny skeleton is caught without its barriers, waits or guards") {
  const Problem problem = linear("q4_k", "bf16", 3, 100, 1024);
  const emitters::SkinnySchedule schedule{.x_rows = 4, .k_warps = 2, .stages = 2, .panel_bands = 2};
  for (const char* card : {"sm_80", "sm_90a"}) {
    check_caught(problem, emit(problem, target(card), {{3, schedule}}),
                 {{without(Op::Barrier), "no barrier after"},
                  {impatient("until_full"), "without waiting"},
                  {impatient("until_empty"), "wait"},
                  {without(Op::MbarrierArrive), "deadlock"},
                  {unguarded(Op::StoreGlobal), "out of bounds"}});
  }
}

TEST_CASE("the wide skeleton is caught without its fences, waits or guards") {
  const Problem problem = linear("fp4_planar", "f32", 21, 72, 800);
  const emitters::WideSchedule schedule{.width = 48, .warpgroups = 1, .x_stages = 2};
  check_caught(problem, emit(problem, target("sm_90a"), {{21, schedule}}),
               {{without(Op::WarpgroupWait), "may still be read"},
                {without(Op::WarpgroupFence), "no wgmma.fence"},
                {impatient("until_full"), "without waiting"},
                {unguarded(Op::StoreGlobal), "out of bounds"}});
}

TEST_CASE("a pipeline is caught without its barriers, waits or guards") {
  const Problem problem = linear("q4_k", "bf16", 21, 72, 1024, R"(, "precision": "int8")");
  const emitters::WideSchedule schedule{.width = 32, .warpgroups = 1, .x_stages = 3, .x_warps = 2, .integers = true};
  const Sabotage waits_for_fewer = [](ptx::Entry& entry) {
    for (ptx::Statement& statement : entry.body) {
      if (is(statement, Op::CopyAsyncWait))
        ++std::get<ptx::Immediate>(std::get<ptx::Instruction>(statement.content).operands[0]).bits;
    }
  };
  check_caught(problem, emit(problem, target("sm_86"), {{21, schedule}}),
               {{without(Op::Barrier), "without waiting"},
                {waits_for_fewer, "without waiting"},
                {without(Op::CopyAsyncCommit), "without waiting"},
                {unguarded(Op::StoreGlobal), "out of bounds"}});
  check_caught(problem, emit(problem, target("sm_75"), {{21, schedule}}),
               {{without(Op::Barrier), "reads shared offset"}});
}

TEST_CASE("a ring that frees a stage while loads of it are in flight is caught") {
  const Problem few = linear("q4_k", "bf16", 3, 100, 1024);
  const emitters::SkinnySchedule skinny{.x_rows = 4, .k_warps = 2, .stages = 2, .panel_bands = 2};
  for (const char* card : {"sm_90a", "sm_120"})
    check_caught(few, emit(few, target(card), {{3, skinny}}), {{release_early, "may be in flight"}});
}

TEST_CASE("the kernel of a slightly different operation is caught") {
  struct Case {
    const char* op;
    std::string keys;
    std::vector<const char*> differences;
  };
  const std::string rows = R"("m": 3, "k": 70, "input": "f32")";
  const std::string heads = R"("m": 5, "heads": 4, "kv_heads": 2, "head_dim": 64, "n": 150, "input": "f16")";
  const generator::Device device{generator::DeviceKind::Sim, 2};
  for (const auto& [op, keys, differences] :
       std::vector<Case>{{"attention", heads, {R"("scale": 0.13)", R"("soft_cap": 20)", R"("window": 60)"}},
                         {"rope", heads + R"(, "pairing": "halves")", {R"("theta": 10010)", R"("rotary_dim": 62)"}},
                         {"rms_norm", rows, {R"("epsilon": 1e-3)"}},
                         {"top_k", rows + R"(, "top_k": 4)", {R"("softmax": "chosen")"}},
                         {"elementwise", R"("shapes": [[9]], "input": "f32")", {R"("activation": "relu")"}}}) {
    const Problem problem = problem_of(op, keys);
    for (const std::string difference : differences) {
      const emitters::Emitted other = emit(problem_of(op, fmt::format("{}, {}", keys, difference)), target("sm_80"));
      const generator::Verdict verdict =
          generator::Trial{problem, {}}.check(device, device.load(describe(problem), other));
      CHECK_MESSAGE(verdict.failure.find(" wrong") != std::string::npos, difference);
    }
  }
}

TEST_CASE("a transpose is caught without its barrier or guards") {
  const Problem problem = einsum("ij->ji", "f32", "[[70, 45]]");
  check_caught(problem,
               emit(problem, target("sm_80"), emitters::Pins{{{}, {"transpose", "read_bytes=128 written_bytes=128"}}}),
               {{without(Op::Barrier), "reads shared offset"},
                {unguarded(Op::LoadGlobal), "out of bounds"},
                {unguarded(Op::StoreGlobal), "out of bounds"}});
}
