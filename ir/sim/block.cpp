#include "ir/sim/block.hpp"

#include "ir/ptx/printer.hpp"

namespace ptxgen::sim {
namespace {

using ptx::Op;
using ptx::Special;

/// A warp may test an mbarrier and move on, so one round without progress is not yet a deadlock.
constexpr int kMostIdleRounds = 1000;

void set(RegisterFile& registers, const Uniform& uniform, std::uint64_t bits) {
  if (uniform.register_class == ptx::RegisterClass::Pred) {
    registers.predicates[uniform.index] = bits != 0 ? kAllLanes : 0;
  } else if (uniform.register_class == ptx::RegisterClass::B64) {
    registers.double_words[uniform.index].fill(bits);
  } else {
    registers.words[uniform.index].fill(static_cast<std::uint32_t>(bits));
  }
}

Lanes<std::uint32_t>& special(RegisterFile& registers, Special which, int axis = 0) {
  return registers.words[static_cast<int>(which) + axis];
}

}  // namespace

Block::Block(const Program& program, const LaunchShape& shape, std::span<const std::uint64_t> parameters,
             GlobalMemory& memory)
    : program_{program},
      programmatic_{shape.programmatic},
      global_{memory},
      ordering_{program.entry.threads},
      shared_{ordering_, program.entry.threads, shape.shared_bytes, program.narrowest_shared_write},
      warps_((program.entry.threads + kLanes - 1) / kLanes) {
  for (int index = 0; Warp & warp : warps_) {
    warp.index = index++;
    RegisterFile& registers = warp.registers;
    registers.predicates.resize(program.predicates);
    registers.words.resize(program.words);
    registers.double_words.resize(program.double_words);
    for (const Uniform& constant : program.constants) set(registers, constant, constant.bits);
    for (std::size_t i = 0; i < program.parameters.size(); ++i) set(registers, program.parameters[i], parameters[i]);
    for (int lane = 0; lane < kLanes; ++lane) special(registers, Special::ThreadX)[lane] = warp.index * kLanes + lane;
    for (int axis = 0; axis < 3; ++axis) special(registers, Special::GridX, axis).fill(shape.grid[axis]);
    special(registers, Special::SharedBase).fill(SharedMemory::kBase);
  }
}

void Block::run(const Coordinates& position) {
  start(position);
  try {
    schedule();
    check_no_copy_in_flight();
  } catch (const Fault& fault) {
    throw Fault{fault.check, describe_site(position) + ": " + fault.what()};
  }
}

// Registers keep the last block's values, which the verifier has shown that nothing reads.
void Block::start(const Coordinates& position) {
  ordering_.reset();
  shared_.reset();
  mbarriers_.clear();
  for (Warp& warp : warps_) {
    warp.paths.start(kAllLanes >> std::max((warp.index + 1) * kLanes - program_.entry.threads, 0));
    for (int axis = 0; axis < 3; ++axis) special(warp.registers, Special::BlockX, axis).fill(position[axis]);
  }
}

void Block::schedule() {
  const auto is_live = [](const Warp& warp) { return warp.paths.live() != 0; };
  for (int idle_rounds = 0; std::ranges::any_of(warps_, is_live); idle_rounds = progressed_ ? 0 : idle_rounds + 1) {
    if (idle_rounds == kMostIdleRounds) report_deadlock();
    progressed_ = false;
    for (Warp& warp : warps_) {
      if (warp.barrier == kNoBarrier) run_turn(warp);
    }
  }
}

void Block::run_turn(Warp& warp) {
  Paths& paths = warp.paths;
  while (paths.live() != 0) {
    if (paths.step() == program_.steps.size()) {
      paths.exit(paths.running());
      continue;
    }
    const Step& step = program_.steps[paths.step()];
    const LaneMask active = paths.running() & (warp.registers.predicates[step.guard] ^ step.guard_flip);
    const Issue issue{warp, *step.form, program_.arguments.data() + step.first_argument, active};
    if (active == 0) {
      paths.advance();
    } else if (step.form->effect == ptx::Effect::None) {
      step.compute(warp.registers, issue.arguments, active);
      paths.advance();
    } else if (step.form->op == Op::Branch) {
      paths.branch(active, issue.arguments[0].index);
    } else if (step.form->op == Op::Return) {
      paths.exit(active);
    } else {
      site_ = {warp.index * kLanes + first_lane(active), step.line};
      if (step.form->effect == ptx::Effect::Collective) {
        check_whole_warp(issue);
        step.compute(warp.registers, issue.arguments, active);
      } else if (execute(issue) == Turn::Ends) {
        warp.stalled_at = site_;
        paths.advance();
        return;
      }
      paths.advance();
    }
  }
}

Block::Turn Block::execute(const Issue& issue) {
  // clang-format off
  switch (issue.form.op) {
    case Op::LoadGlobal:
    case Op::LoadReadOnly:
    case Op::LoadShared:           load(issue); break;
    case Op::StoreGlobal:
    case Op::StoreShared:          store(issue); break;
    case Op::CopyAsync:            copy_async(issue); break;
    case Op::CopyBulk:
    case Op::CopyBulkToBlock:      copy_bulk(issue); break;
    case Op::CopyAsyncWaitAll:     ordering_.await_copies(issue.warp.index, issue.active); break;
    case Op::FenceProxyAsync:      ordering_.fence_proxy(issue.warp.index, issue.active); break;
    case Op::GridWait:             ordering_.await_grid(issue.warp.index, issue.active); break;
    case Op::GridLaunchDependents: break;  // The checks assume that a dependent starts as early as it ever could.
    case Op::WarpBarrier:          warp_barrier(issue); break;
    case Op::MbarrierInit:         initialise_mbarrier(issue); break;
    case Op::MbarrierArrive:
    case Op::MbarrierArriveExpect:
    case Op::CopyAsyncArrive:      arrive(issue); break;
    case Op::MbarrierTestWait:
    case Op::MbarrierTryWait:      return test_mbarrier(issue);
    case Op::Barrier:              return barrier(issue);
    default:                       throw std::logic_error{"the simulator does not know " + issue.form.spelling};
  }
  // clang-format on
  return Turn::Continues;
}

void Block::check_whole_warp(const Issue& issue) {
  if (issue.active != kAllLanes) {
    fail(Check::PartialWarp, "needs the whole warp, but only lanes {:#010x} run it", issue.active);
  }
  // Where a collective has a mask of members, it is the last operand and the only constant that may end the list.
  if (issue.form.slots.back().role != ptx::Role::Immediate) return;
  const LaneMask members = issue.word(static_cast<int>(issue.form.slots.size()) - 1, 0);
  if (members != kAllLanes) fail(Check::PartialWarp, "needs the whole warp, but its mask is {:#010x}", members);
}

void Block::check_no_copy_in_flight() {
  if (!shared_.has_copies()) return;
  if (const auto copy = shared_.copy_in_flight(ordering_.seen_by_anyone())) {
    site_ = *copy;
    fail(Check::MissingWait, "the block exits with this copy in flight, since no thread waited for it");
  }
}

void Block::report_deadlock() {
  std::string waits;
  for (const Warp& warp : warps_) {
    if (warp.paths.live() == 0 && warp.barrier == kNoBarrier) continue;
    if (waits.empty()) site_ = warp.stalled_at;
    waits += fmt::format("\n  warp {} waits at line {} for ", warp.index, warp.stalled_at.line);
    if (warp.barrier == kNoBarrier) {
      waits += fmt::format("the mbarrier at shared offset {}, whose {}", warp.awaited_address - SharedMemory::kBase,
                           mbarrier_at(warp.awaited_address).describe());
    } else {
      const Barrier& held = barriers_[warp.barrier];
      waits += fmt::format("barrier {}, which has {} of {} threads", warp.barrier, held.arrived_threads,
                           held.expected_threads);
    }
  }
  throw Fault{Check::Deadlock, "deadlock" + waits};
}

std::string Block::describe_site(const Coordinates& position) const {
  const ptx::Entry& entry = program_.entry;
  const Step& step = *std::ranges::find(program_.steps, site_.line, &Step::line);
  return fmt::format("entry {}, line {} ({}), block ({}, {}, {}), thread {}", entry.name, site_.line,
                     print(entry, std::get<ptx::Instruction>(entry.body[step.statement].content)), position[0],
                     position[1], position[2], site_.thread);
}

}  // namespace ptxgen::sim
