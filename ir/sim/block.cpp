#include "ir/sim/block.hpp"

#include <numeric>

namespace ptxgen::sim {
namespace {

using ptx::Op;
using ptx::Special;

/// What each thread starts with in an entry that has setmaxnreg: all that its launch bounds allow.
int starting_registers(const Program& program) {
  constexpr int kPerSm = 1 << 16, kMost = 256, kUnit = 8;
  return std::min(kPerSm / kLanes / program.warps() / std::max(program.entry.blocks_per_sm, 1), kMost) / kUnit * kUnit;
}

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

Block::Block(ClusterState& cluster, int rank)
    : cluster_{cluster},
      program_{cluster.program},
      ordering_{cluster.ordering},
      site_{cluster.site},
      rank_{rank},
      shared_{ordering_, program_.warps(), shared_base(program_.entry.shared_alignment, rank),
              cluster.shape.shared_bytes, program_.narrowest_shared_write},
      warps_(program_.warps()),
      warpgroup_steps_((program_.warps() + kWarpgroupWarps - 1) / kWarpgroupWarps) {
  for (int index = rank * program_.warps(); Warp & warp : warps_) {
    warp.index = index++;
    RegisterFile& registers = warp.registers;
    registers.predicates.resize(program_.predicates);
    registers.words.resize(program_.words);
    registers.double_words.resize(program_.double_words);
    for (const Uniform& constant : program_.constants) set(registers, constant, constant.bits);
    for (const Uniform& parameter : program_.parameters) set(registers, parameter, cluster.parameters[parameter.bits]);
    Lanes<std::uint32_t>& threads = special(registers, Special::ThreadX);
    std::iota(threads.begin(), threads.end(), within_block(warp) * kLanes);
    for (int axis = 0; axis < 3; ++axis) special(registers, Special::GridX, axis).fill(cluster.shape.grid[axis]);
    special(registers, Special::SharedBase).fill(shared_.base());
  }
}

// Registers keep the last block's values, which the verifier has shown that nothing reads.
void Block::start(const Coordinates& position) {
  shared_.reset();
  mbarriers_.clear();
  store_groups_.clear();
  for (std::vector<WarpgroupStep>& steps : warpgroup_steps_) steps.clear();
  spare_registers_ = 0;
  for (Warp& warp : warps_) {
    warp.paths.start(kAllLanes >> std::max((within_block(warp) + 1) * kLanes - program_.entry.threads, 0));
    for (int axis = 0; axis < 3; ++axis) special(warp.registers, Special::BlockX, axis).fill(position[axis]);
    warp.mmas.reset(program_.has_warpgroup_mma ? program_.words : 0);
    warp.mma_agent = ordering_.add_agent();
    warp.register_count = starting_registers(program_);
    warp.warpgroup_steps = 0;
    warp.met_before_load = 0;
  }
}

bool Block::is_live() const {
  return std::ranges::any_of(warps_, [](const Warp& warp) { return warp.paths.live() != 0; });
}

void Block::run_round() {
  for (Warp& warp : warps_) {
    if (warp.paths.live() != 0 && warp.barrier == kNoBarrier) run_turn(warp);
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
    const Issue issue{warp, *step.form, program_.arguments.data() + step.first_argument, active, shared_.base()};
    if (active == 0) {
      paths.advance();
      continue;
    }
    site_ = {warp.index * kLanes + first_lane(active), step.line};
    for (const Touch touch : step.touches) warp.mmas.touch(touch, step.line);
    if (step.form->effect == ptx::Effect::None) {
      step.compute(warp.registers, issue.arguments, active);
      // A loaded address still depends on its load after mapa, which `arrive` must know.
      if (step.form->op == Op::MapToBlock && issue.arguments[1].index == warp.loaded_register)
        warp.loaded_register = issue.arguments[0].index;
      paths.advance();
    } else if (step.form->op == Op::Branch) {
      paths.branch(active, issue.arguments[0].index);
    } else if (step.form->op == Op::Return) {
      paths.exit(active);
    } else {
      if (step.form->effect == ptx::Effect::Collective) {
        check_whole_warp(issue);
        check_member_mask(issue);
        step.compute(warp.registers, issue.arguments, active);
      } else if (const Turn turn = execute(issue); turn != Turn::Continues) {
        warp.stalled_at = site_;
        warp.stalled_by = step.form->op;
        if (turn == Turn::Ends) paths.advance();
        return;
      }
      paths.advance();
    }
  }
  cluster_.barrier.exit(warp.index);
  cluster_.progressed = true;
}

Block::Turn Block::execute(const Issue& issue) {
  // clang-format off
  switch (issue.form.op) {
    case Op::LoadGlobal:
    case Op::LoadReadOnly:
    case Op::PeekGlobal:
    case Op::LoadShared:              load(issue); break;
    case Op::StoreGlobal:
    case Op::StoreShared:             store(issue); break;
    case Op::PrefetchGlobal:          break;  // It changes only times, and takes any address.
    case Op::StoreToBlock:            store_to_block(issue); break;
    case Op::LoadMatrices:
    case Op::LoadMatricesTransposed:  load_matrices(issue); break;
    case Op::StoreMatrices:
    case Op::StoreMatricesTransposed: store_matrices(issue); break;
    case Op::CopyAsync:
    case Op::CopyAsyncCached:         copy_async(issue); break;
    case Op::CopyBulk:
    case Op::CopyBulkToBlock:         copy_bulk(issue); break;
    case Op::LoadTensor:
    case Op::LoadTensorWithPolicy:
    case Op::LoadTensorToCluster:     load_tensor(issue); break;
    case Op::StoreTensor:             store_tensor(issue); break;
    case Op::StoreCommit:
    case Op::StoreWaitRead:
    case Op::StoreWait:               order_tensor_stores(issue); break;
    case Op::PrefetchTensorMap:       prefetch_tensor_map(issue); break;
    case Op::WarpgroupMma:
    case Op::WarpgroupMmaShared:      warpgroup_mma(issue); break;
    case Op::WarpgroupFence:
    case Op::WarpgroupCommit:
    case Op::WarpgroupWait:           order_warpgroup_mmas(issue); break;
    case Op::RaiseRegisters:
    case Op::LowerRegisters:          return set_register_count(issue);
    case Op::CopyAsyncCommit:         ordering_.commit_copies(issue.warp.index, issue.active); break;
    case Op::CopyAsyncWait:           ordering_.await_copy_groups(issue.warp.index, issue.active, issue.word(0, 0)); break;
    case Op::CopyAsyncWaitAll:        ordering_.await_copies(issue.warp.index, issue.active); break;
    case Op::FenceProxyAsync:         ordering_.fence_proxy(issue.warp.index, issue.active); break;
    case Op::GridWait:                ordering_.await_grid(issue.warp.index, issue.active); break;
    case Op::GridLaunchDependents:    break;  // The checks assume that a dependent starts as early as it ever could.
    case Op::WarpBarrier:             warp_barrier(issue); break;
    case Op::MbarrierInit:            initialise_mbarrier(issue); break;
    case Op::FenceMbarrierInit:       fence_mbarrier_initialisation(issue); break;
    case Op::MbarrierArrive:
    case Op::MbarrierArriveExpect:
    case Op::MbarrierArriveInCluster:
    case Op::CopyAsyncArrive:         arrive(issue); break;
    case Op::MbarrierTestWait:
    case Op::MbarrierTryWaitInCluster:
    case Op::MbarrierTryWait:         return test_mbarrier(issue);
    case Op::Barrier:                 return barrier(issue);
    case Op::ClusterArrive:
    case Op::ClusterWait:             return cluster_barrier(issue);
    default:                          throw std::logic_error{"the simulator does not know " + issue.form.spelling};
  }
  // clang-format on
  return Turn::Continues;
}

void Block::check_whole_warp(const Issue& issue) {
  if (issue.active != kAllLanes) {
    fail(Check::PartialWarp, "needs the whole warp, but only lanes {:#010x} run it", issue.active);
  }
}

/// Barriers do without the lanes that have exited.
void Block::check_live_lanes(const Issue& issue) {
  if (issue.active != issue.warp.paths.live()) check_whole_warp(issue);
}

/// A collective has a mask of members if its last operand is a single immediate.
void Block::check_member_mask(const Issue& issue) {
  if (issue.form.slots.back().role != ptx::Role::Immediate || issue.form.slots.back().is_vector()) return;
  const LaneMask members = issue.word(static_cast<int>(issue.form.slots.size()) - 1, 0);
  if (members != kAllLanes) fail(Check::PartialWarp, "needs the whole warp, but its mask is {:#010x}", members);
}

Block& Block::block_at(std::uint32_t address) {
  const std::uint32_t rank = rank_of_address(address);
  if (rank >= cluster_.blocks.size()) {
    fail(Check::Bounds, "rank {} is out of bounds: the cluster has {} blocks", rank, cluster_.blocks.size());
  }
  if (!cluster_.blocks[rank]->is_live())
    fail(Check::Cluster, "reaches into the block of rank {}, which has exited", rank);
  return *cluster_.blocks[rank];
}

void Block::check_exit() {
  check_whole_warpgroups();
  if (!shared_.has_anything_to_outlive()) return;
  const auto access = shared_.access_in_flight(ordering_.seen_in_block(rank_));
  if (!access) return;
  site_ = *access;
  if (ordering_.rank_of(site_.thread) != rank_) {
    fail(Check::Cluster, "reaches into the block of rank {}, which may have exited, since none of it waits for this",
         rank_);
  }
  fail(Check::MissingWait, "the block exits with this in flight, since no thread waited for it");
}

void Block::describe_waits(std::string& waits) {
  const std::string rank = cluster_.blocks.size() == 1 ? "" : fmt::format(" of rank {}", rank_);
  for (const Warp& warp : warps_) {
    if (warp.paths.live() == 0) continue;
    if (waits.empty()) site_ = warp.stalled_at;
    waits += fmt::format("\n  warp {}{} waits at line {} for {}", within_block(warp), rank, warp.stalled_at.line,
                         describe_wait(warp));
  }
}

std::string Block::describe_wait(const Warp& warp) {
  if (warp.barrier != kNoBarrier) {
    const Barrier& held = barriers_[warp.barrier];
    return fmt::format("barrier {}, which has {} of {} threads", warp.barrier, held.arrived_threads,
                       held.expected_threads);
  }
  if (warp.stalled_by == Op::ClusterWait) return "the cluster's barrier";
  if (warp.stalled_by == Op::RaiseRegisters) {
    return fmt::format("registers: it has {}, and the block's pool has {}", warp.register_count, spare_registers_);
  }
  return fmt::format("the mbarrier at shared offset {}, whose {}", warp.awaited_address - shared_.base(),
                     mbarrier_at(warp.awaited_address).describe());
}

}  // namespace ptxgen::sim
