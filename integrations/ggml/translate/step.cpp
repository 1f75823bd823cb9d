#include "integrations/ggml/translate/step.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

namespace ptxgen::ggml {

Call& Call::range(const std::string& key, std::int64_t value, std::int64_t most) {
  add(key, fmt::format(R"({{"max": {}}})", most));
  values[key] = value;
  return *this;
}

Call& Call::reads(std::string name, const Place& place) {
  operands.push_back({std::move(name), place, false});
  return *this;
}

Call& Call::writes(std::string name, const Place& place) {
  operands.push_back({std::move(name), place, true});
  return *this;
}

void Step::launch(Call call) {
  std::size_t alignment = Place{}.alignment();
  for (const Call::Operand& operand : call.operands) alignment = std::min(alignment, operand.place.alignment());
  call.add("align", alignment);
  actions.emplace_back(std::move(call));
}

Place Step::reserve(std::size_t bytes) {
  return {nullptr, std::exchange(scratch_bytes, scratch_bytes + GGML_PAD(bytes, kScratchAlignment)), bytes};
}

Array Step::temporary(ggml_type type, const Array::Extents& extents) {
  Array array{nullptr, 0, type, extents};
  array.offset = reserve(static_cast<Place>(array).bytes).offset;
  return array;
}

std::vector<Place*> Step::places(bool written) {
  std::vector<Place*> all;
  for (Action& action : actions) {
    if (auto* const copy = std::get_if<Copy>(&action)) all.push_back(written ? &copy->to : &copy->from);
    if (auto* const fill = std::get_if<Fill>(&action); fill && written) all.push_back(&fill->to);
    if (auto* const call = std::get_if<Call>(&action)) {
      for (Call::Operand& operand : call->operands) {
        if (operand.written == written) all.push_back(&operand.place);
      }
    }
  }
  return all;
}

// A spec's operand has at most 2^46 bytes.
std::int64_t most_rows(std::int64_t stride) {
  return std::min<std::int64_t>((std::int64_t{1} << 43) / stride, std::numeric_limits<std::int32_t>::max());
}

std::int64_t most_tokens(std::int64_t tokens) {
  constexpr std::uint64_t kUsual = 4096;
  return static_cast<std::int64_t>(std::max(std::bit_ceil<std::uint64_t>(tokens), kUsual));
}

}  // namespace ptxgen::ggml
