#include "runtime/model/manifest.hpp"

#include <charconv>

namespace ptxgen::model {

std::string_view name_of(OperandRole role) {
  constexpr std::array kNames = {"input", "weight", "output", "in_out"};
  return kNames.at(static_cast<std::size_t>(role));
}

std::string_view name_of(Argument::Kind kind) {
  constexpr std::array kNames = {"operand", "workspace", "u32", "u64", "scalar"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::optional<Architecture> parse_target(std::string_view target) {
  if (!target.starts_with("sm_")) return std::nullopt;
  Architecture result;
  const char* const end = target.data() + target.size();
  const auto [rest, error] = std::from_chars(target.data() + 3, end, result.capability);
  const std::string_view suffix(rest, end);
  result.exact = suffix == "a";
  if (error != std::errc() || result.capability < 10 || !(result.exact || suffix.empty())) return std::nullopt;
  return result;
}

std::uint64_t content_hash(std::string_view text) {
  std::uint64_t hash = 0xCBF2'9CE4'8422'2325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100'0000'01B3;
  return hash;
}

std::uint64_t manifest_hash(std::string_view json, std::string_view own_digits) {
  std::string text(json);
  if (const std::size_t at = text.find(own_digits); at != std::string::npos) text.erase(at, own_digits.size());
  std::erase_if(text, [](unsigned char c) { return c <= ' '; });
  return content_hash(text);
}

void stamp(Code& code, std::string_view ptx) {
  code.bytes = static_cast<std::int64_t>(ptx.size());
  code.hash = content_hash(ptx);
}

}  // namespace ptxgen::model
