// What the four warps of a warpgroup do together. They need not keep in step: each does its own part when it gets
// there.
#include "ir/sim/block.hpp"

namespace ptxgen::sim {

using ptx::Op;

void Block::warpgroup_mma(const Issue& issue) {
  check_whole_warp(issue);
  Warp& warp = issue.warp;
  const WarpgroupMma mma{issue.form, warp.registers, issue.arguments};
  join_warpgroup(warp, {site_.line, mma.a.descriptor, mma.b.descriptor});
  warp.mmas.issue(issue.form, mma.sums, mma.a_registers, site_.line);
  // The sums may be written at once, since nobody can look at them before the wait.
  const Event done{warp.mma_agent, warp.mmas.open_group()};
  multiply(mma, within_block(warp) % kWarpgroupWarps, warp.registers, [&](std::uint32_t address) {
    return shared_.read_async(site_, in_block(address, rank_), kChunkBytes, done);
  });
}

void Block::order_warpgroup_mmas(const Issue& issue) {
  check_whole_warp(issue);
  Warp& warp = issue.warp;
  if (issue.form.op == Op::WarpgroupFence) return warp.mmas.fence();
  if (issue.form.op == Op::WarpgroupCommit) return warp.mmas.commit();
  warp.mmas.wait(issue.word(0, 0));
  // The lanes wait together, so any one of them may then release what the warp has read.
  ordering_.meet(warp.index, kAllLanes, {warp.mma_agent, warp.mmas.completed_groups()});
}

Block::Turn Block::set_register_count(const Issue& issue) {
  check_whole_warp(issue);
  if (program_.entry.blocks_per_sm == 0) fail(Check::Warpgroup, "ptxas ignores setmaxnreg without .minnctapersm");
  Warp& warp = issue.warp;
  const auto count = static_cast<int>(issue.word(0, 0));
  const int gain = count - warp.register_count;
  if (issue.form.op == Op::RaiseRegisters ? gain < 0 : gain > 0) {
    fail(Check::Warpgroup, "goes the wrong way, from {} registers to {}", warp.register_count, count);
  }
  if (gain > spare_registers_) return Turn::Repeats;
  join_warpgroup(warp, {site_.line});
  spare_registers_ -= gain;
  warp.register_count = count;
  cluster_.progressed = true;
  return Turn::Continues;
}

void Block::join_warpgroup(Warp& warp, const WarpgroupStep& step) {
  std::vector<WarpgroupStep>& steps = warpgroup_steps_[within_block(warp) / kWarpgroupWarps];
  if (warp.warpgroup_steps == steps.size()) steps.push_back(step);
  const WarpgroupStep& first = steps[warp.warpgroup_steps++];
  if (first.line != step.line) fail(Check::Warpgroup, "another warp of the warpgroup ran line {} instead", first.line);
  if (first != step) fail(Check::Warpgroup, "another warp of the warpgroup had different descriptors");
}

void Block::check_whole_warpgroups() {
  for (std::size_t warp = 0; warp < warpgroup_steps_.size() * kWarpgroupWarps; ++warp) {
    const std::vector<WarpgroupStep>& steps = warpgroup_steps_[warp / kWarpgroupWarps];
    const std::size_t taken = warp < warps_.size() ? warps_[warp].warpgroup_steps : 0;
    if (taken == steps.size()) continue;
    site_ = {warps_[warp - warp % kWarpgroupWarps].index * kLanes, steps[taken].line};
    fail(Check::Warpgroup, "needs the whole warpgroup, but warp {} never runs it", warp);
  }
}

}  // namespace ptxgen::sim
