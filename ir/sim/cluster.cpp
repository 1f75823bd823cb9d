#include "ir/sim/cluster.hpp"

#include "ir/ptx/printer.hpp"

namespace ptxgen::sim {
namespace {

/// A warp may test an mbarrier and move on, so one round without progress is not yet a deadlock.
constexpr int kMostIdleRounds = 1000;

}  // namespace

Cluster::Cluster(const Program& program, const LaunchShape& shape, std::span<const std::uint64_t> parameters,
                 GlobalMemory& memory)
    : state_{program, shape, parameters, memory, Ordering{program.entry.cluster_blocks, program.warps()}} {
  for (int rank = 0; rank < program.entry.cluster_blocks; ++rank) {
    state_.blocks.push_back(&blocks_.emplace_back(state_, rank));
  }
}

void Cluster::run(const Coordinates& position) {
  state_.ordering.reset();
  state_.barrier.reset(static_cast<int>(blocks_.size()) * state_.program.warps());
  for (std::uint32_t x = position[0]; Block & block : blocks_) block.start({x++, position[1], position[2]});
  try {
    schedule();
    for (Block& block : blocks_) block.check_exit();
  } catch (const Fault& fault) {
    throw Fault{fault.check, describe_site(position) + ": " + fault.what()};
  }
}

void Cluster::schedule() {
  for (int idle_rounds = 0; std::ranges::any_of(blocks_, &Block::is_live);) {
    state_.progressed = false;
    for (Block& block : blocks_) block.run_round();
    idle_rounds = state_.progressed ? 0 : idle_rounds + 1;
    if (idle_rounds == kMostIdleRounds) report_deadlock();
  }
}

void Cluster::report_deadlock() {
  std::string waits;
  for (Block& block : blocks_) block.describe_waits(waits);
  throw Fault{Check::Deadlock, "deadlock" + waits};
}

std::string Cluster::describe_site(const Coordinates& position) const {
  const ptx::Entry& entry = state_.program.entry;
  const Site site = state_.site;
  const Step& step = *std::ranges::find(state_.program.steps, site.line, &Step::line);
  return fmt::format("entry {}, line {} ({}), block ({}, {}, {}), thread {}", entry.name, site.line,
                     print(entry, std::get<ptx::Instruction>(entry.body[step.statement].content)),
                     position[0] + state_.ordering.rank_of(site.thread), position[1], position[2],
                     state_.ordering.within_block(site.thread));
}

}  // namespace ptxgen::sim
