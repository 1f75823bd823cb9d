#include "ptxgen/ptx/target.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>

#include "ptxgen/ptx/instructions.hpp"

namespace ptxgen::ptx {
namespace {

Opcode instruction_of(Feature feature) {
  // clang-format off
  switch (feature) {
    case Feature::AsyncCopies:     return {Op::CopyAsync};
    case Feature::Bf16:            return {Op::MmaM16N8K16, Type::F32, Type::BF16};
    case Feature::BulkCopies:      return {Op::CopyBulkToBlock};
    case Feature::TensorCopies:    return {.op = Op::LoadTensor, .width = 2};
    case Feature::Clusters:        return {Op::ClusterWait};
    case Feature::WarpgroupMma:    return {Op::WarpgroupFence};
    case Feature::RegisterSplit:   return {Op::RaiseRegisters};
    case Feature::DependentLaunch: return {Op::GridWait};
    case Feature::BlockScaling:    return {Op::MmaScaled, Type::F32, Type::E4M3};
  }
  // clang-format on
  throw std::logic_error("a feature has no instruction");
}

}  // namespace

bool Target::has(Feature feature) const { return find_form(instruction_of(feature))->is_on(*this); }

std::span<const Target> targets() {
  // Code for a plain target also runs on sm_86 or sm_120, which have 99 KiB.
  static constexpr auto kTargets = std::to_array<Target>({
      {"sm_75", 75, false, 63, 64 << 10},
      {"sm_80", 80, false, 70, 99 << 10},
      {"sm_86", 86, false, 71, 99 << 10},
      {"sm_89", 89, false, 78, 99 << 10},
      {"sm_90", 90, false, 78, 99 << 10},
      {"sm_90a", 90, true, 80, 227 << 10},
      {"sm_100", 100, false, 86, 99 << 10},
      {"sm_120", 120, false, 87, 99 << 10},
      {"sm_120a", 120, true, 87, 99 << 10},
  });
  return kTargets;
}

const Target* find_target(std::string_view name) {
  const auto found = std::ranges::find(targets(), name, &Target::name);
  return found == targets().end() ? nullptr : &*found;
}

const Target* target_in_place_of(std::string_view name) {
  constexpr std::string_view kPrefix = "sm_";
  if (!name.starts_with(kPrefix)) return nullptr;
  int sm = 0;
  const std::string_view suffix{std::from_chars(name.begin() + kPrefix.size(), name.end(), sm).ptr, name.end()};
  if (!suffix.empty() && suffix != "a" && suffix != "f") return nullptr;
  const Target* best = nullptr;
  for (const Target& target : targets()) {
    if (!target.exact && target.sm <= sm) best = &target;
  }
  return best;
}

}  // namespace ptxgen::ptx
