#include "emitters/kit/settings.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <stdexcept>

#include <fmt/format.h>

namespace ptxgen::emitters {
namespace {

constexpr int kLargestValue = 65536;

/// Gives its name.
std::string_view read_setting(std::string_view word, const Settings& settings) {
  const std::string_view name = word.substr(0, word.find('='));
  const auto setting = std::ranges::find(settings, name, &Setting::name);
  if (setting == settings.end()) {
    std::vector<std::string_view> names(settings.size());
    std::ranges::transform(settings, names.begin(), &Setting::name);
    throw std::invalid_argument(
        fmt::format("it has no setting {:?}; the valid ones are [{}]", name.substr(0, 40), fmt::join(names, ", ")));
  }
  const int largest = std::holds_alternative<bool*>(setting->value) ? 1 : kLargestValue;
  const std::string_view digits = word.substr(std::min(name.size() + 1, word.size()));
  int value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc{} || end != digits.end() || value < 0 || value > largest)
    throw std::invalid_argument(fmt::format("{0} needs a number from 0 to {1}, as in {0}=1", name, largest));
  std::visit([&](auto* member) { *member = value; }, setting->value);
  return name;
}

}  // namespace

std::string to_string(const Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings) {
    const int number = std::visit([](const auto* member) { return int{*member}; }, value);
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, number);
  }
  return text;
}

void read_settings(std::string_view text, const Settings& settings) {
  std::set<std::string_view> named;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    if (!word.empty() && !named.insert(read_setting(word, settings)).second)
      throw std::invalid_argument(fmt::format("{} repeats a setting", word));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
  }
}

}  // namespace ptxgen::emitters
