#include "runtime/model/element.hpp"

#include <algorithm>
#include <array>

#include "runtime/model/weight_format.hpp"

namespace ptxgen::model {
namespace {

// In the order of Element.
// clang-format off
constexpr auto kElements = std::to_array<ElementInfo>({
    {"f32", 1, 4, 4},  {"f16", 1, 2, 2},  {"bf16", 1, 2, 2},  {"f64", 1, 8, 8},
    {"e4m3", 1, 1, 1}, {"e2m1", 2, 1, 1}, {"ue8m0", 1, 1, 1}, {"q8_1", 32, 36, 2}, {"q8_1_tail", 32, 36, 2},
    {"i8", 1, 1, 1},   {"i16", 1, 2, 2},  {"i32", 1, 4, 4},   {"i64", 1, 8, 8},
    {"u8", 1, 1, 1},   {"u16", 1, 2, 2},  {"u32", 1, 4, 4},   {"u64", 1, 8, 8}, {"u4", 2, 1, 1},
    {"c64", 1, 8, 8},  {"c128", 1, 16, 16},
});
// clang-format on
static_assert(kElements.size() == static_cast<std::size_t>(Element::FirstBlock));

}  // namespace

const ElementInfo& info(Element element) {
  const std::optional<WeightKind> kind = format_of_block(element);
  return kind ? info(*kind).block : kElements[static_cast<std::size_t>(element)];
}

std::optional<Element> find_element(std::string_view name) {
  const auto found = std::ranges::find(kElements, name, &ElementInfo::name);
  if (found != kElements.end()) return static_cast<Element>(found - kElements.begin());
  const std::optional<WeightKind> kind = find_weight_kind(name);
  return kind && has_blocks(*kind) ? std::optional{info(*kind).codes} : std::nullopt;
}

}  // namespace ptxgen::model
