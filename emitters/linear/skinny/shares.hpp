#pragma once

#include "emitters/linear/skinny/kernel.hpp"

namespace ptxgen::emitters {

/// Shares out the card among linears that each have a skinny schedule of their own, and gives them schedules that can
/// run side by side. The result is empty if there are none.
std::vector<SkinnyShare> share_card(std::vector<SkinnyShare> shares);

}  // namespace ptxgen::emitters
