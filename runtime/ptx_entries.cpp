#include "runtime/ptx_entries.hpp"

#include <algorithm>

namespace ptxgen::runtime {

std::vector<PtxEntry> entries_of(std::string_view ptx) {
  constexpr std::string_view kStart = "\n.visible .entry ", kEnd = "\n}";
  std::vector<PtxEntry> entries;
  for (std::size_t begin = 0; (begin = ptx.find(kStart)) != std::string_view::npos;) {
    const std::size_t end = ptx.find(kEnd, begin);
    if (end == std::string_view::npos) break;
    const std::string_view text = ptx.substr(begin, end + kEnd.size() - begin), named = text.substr(kStart.size());
    entries.push_back({named.substr(0, named.find_first_of(" \r\n(")), text});
    ptx.remove_prefix(end + kEnd.size());
  }
  return entries;
}

std::string with_only(std::string_view ptx, std::span<const PtxEntry> all, std::span<const PtxEntry> kept) {
  std::string text;
  auto next = ptx.begin();
  for (const PtxEntry& entry : all.first(kept.data() - all.data())) {
    text.append(next, entry.text.begin()).append(std::ranges::count(entry.text, '\n'), '\n');
    next = entry.text.end();
  }
  return text.append(next, kept.back().text.end()) + '\n';
}

}  // namespace ptxgen::runtime
