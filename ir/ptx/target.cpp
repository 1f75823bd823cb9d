#include "ir/ptx/target.hpp"

#include <algorithm>
#include <array>

namespace ptxgen::ptx {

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
  });
  return kTargets;
}

const Target* find_target(std::string_view name) {
  const auto found = std::ranges::find(targets(), name, &Target::name);
  return found == targets().end() ? nullptr : &*found;
}

}  // namespace ptxgen::ptx
