#include "generator/c/support.hpp"

#include <algorithm>
#include <vector>

#include "runtime/model/manifest.hpp"

namespace ptxgen::generator::c {
namespace {

constexpr std::string_view kSupportText =
#include "support.c.inc"
    ;

/// Each begins and ends with a line end. The file's head comment is left out.
std::vector<std::string_view> paragraphs_of(std::string_view text) {
  std::vector<std::string_view> paragraphs;
  for (std::size_t gap = text.find("\n\n"); gap != std::string_view::npos;) {
    const std::size_t next = text.find("\n\n", gap + 1);
    paragraphs.push_back(text.substr(gap + 1, std::min(next, text.size()) - gap));
    gap = next;
  }
  return paragraphs;
}

/// As "refuse(", or empty if the paragraph is no function.
std::string_view call_of(std::string_view paragraph) {
  const std::size_t start = paragraph.find("\nstatic ");
  if (start == std::string_view::npos) return {};
  const std::string_view head = paragraph.substr(0, paragraph.find('(', start) + 1);
  return head.substr(head.rfind(' ') + 1);
}

bool has_call(std::string_view code, std::string_view call) {
  for (std::size_t at = code.find(call, 1); at != std::string_view::npos; at = code.find(call, at + 1)) {
    const bool ends_a_longer_name = model::is_identifier(std::string{'_', code[at - 1]});
    if (!ends_a_longer_name) return true;
  }
  return false;
}

}  // namespace

std::string support_for(std::string_view code) {
  const std::vector<std::string_view> paragraphs = paragraphs_of(kSupportText);
  std::string used;
  for (std::size_t i = paragraphs.size(); i-- > 0;) {
    const std::string_view call = call_of(paragraphs[i]);
    if (call.empty() || has_call(used, call) || has_call(code, call)) used.insert(0, paragraphs[i]);
  }
  return used;
}

}  // namespace ptxgen::generator::c
