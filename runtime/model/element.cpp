#include "runtime/model/element.hpp"

#include <algorithm>
#include <array>

namespace ptxgen::model {
namespace {

// In the order of Element.
constexpr auto kElements = std::to_array<ElementInfo>({
    {"f32", 1, 4, 4},    {"f16", 1, 2, 2},      {"bf16", 1, 2, 2},   {"e4m3", 1, 1, 1},        {"e2m1", 2, 1, 1},
    {"ue8m0", 1, 1, 1},  {"q4_k", 256, 144, 2}, {"q8_1", 32, 36, 2}, {"q8_1_tail", 32, 36, 2}, {"f64", 1, 8, 8},
    {"i8", 1, 1, 1},     {"i16", 1, 2, 2},      {"i32", 1, 4, 4},    {"i64", 1, 8, 8},         {"u8", 1, 1, 1},
    {"u16", 1, 2, 2},    {"u32", 1, 4, 4},      {"u64", 1, 8, 8},    {"q5_k", 256, 176, 2},    {"q6_k", 256, 210, 2},
    {"q4_0", 32, 18, 2}, {"q5_0", 32, 22, 2},   {"q5_1", 32, 24, 2}, {"q8_0", 32, 34, 2},
});

}  // namespace

const ElementInfo& info(Element element) { return kElements.at(static_cast<std::size_t>(element)); }

std::optional<Element> find_element(std::string_view name) {
  const auto found = std::ranges::find(kElements, name, &ElementInfo::name);
  if (found == kElements.end()) return std::nullopt;
  return static_cast<Element>(found - kElements.begin());
}

}  // namespace ptxgen::model
