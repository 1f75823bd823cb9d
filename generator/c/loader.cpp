#include "generator/c/loader.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "runtime/model/requirements.hpp"

namespace ptxgen::generator::c {
namespace {

/// The longest string that a C99 compiler must take.
constexpr std::size_t kMostStringLength = 4095;

model::Architecture architecture(const model::Code* code) { return model::parse_target(code->target).value(); }

void append_literal(std::string& text, std::string_view line) {
  text += "\n\"";
  for (const char next : line) {
    // Two question marks could start a trigraph.
    if (next == '\\' || next == '"' || next == '?' || next == '\n') text += '\\';
    text += next == '\n' ? 'n' : next;
  }
  text += '"';
}

/// A list of strings with a literal for each line, so that it reads and compares as the PTX does.
void append_pieces(std::string& text, std::string_view ptx) {
  for (std::size_t piece = 0; !ptx.empty();) {
    const std::string_view line = ptx.substr(0, std::min(ptx.find('\n'), kMostStringLength - 1) + 1);
    if (piece + line.size() > kMostStringLength) {
      text += ',';
      piece = 0;
    }
    append_literal(text, line);
    piece += line.size();
    ptx.remove_prefix(line.size());
  }
}

}  // namespace

std::vector<const model::Code*> best_first(const model::Kernel& kernel) {
  std::vector<const model::Code*> codes(kernel.code.size());
  std::ranges::transform(kernel.code, codes.begin(), [](const model::Code& code) { return &code; });
  std::ranges::sort(codes, std::greater{}, architecture);
  return codes;
}

std::string print_embedded_ptx(const Interface& interface, const TextByPath& modules) {
  std::string text;
  for (const model::Code& code : interface.kernel().code) {
    text += fmt::format("\nstatic const char* const {}[] = {{", interface.symbol(code.target + "_ptx"));
    append_pieces(text, modules.at(code.file));
    text += ",\nNULL};\n";
  }
  return text;
}

std::string print_loader(const Interface& interface) {
  std::string entries;
  std::string codes;
  for (const model::Code* code : best_first(interface.kernel())) {
    const std::string list = interface.symbol(code->target + "_entries");
    entries += fmt::format("\nstatic const entry_info {}[] = {{\n", list);
    for (const auto& [name, bytes] : shared_bytes_by_entry(*code)) {
      entries += fmt::format("    {{\"{}\", {}}},\n", name, bytes);
    }
    entries += "    {NULL, 0}};\n";
    const auto [capability, exact] = architecture(code);
    codes += fmt::format("\n      {{{}, {:d}, {}, {}, {}, {}}},", capability, exact,
                         model::cuda_version_for_ptx(code->ptx_version), most_shared_bytes(*code),
                         interface.symbol(code->target + "_ptx"), list);
  }
  return fmt::format(R"c({entries}
{load} {{
  static const code_info codes[] = {{{codes}
  }};
  call_state call = begin_call("{name}");
  if (!require(&call, kernel != NULL, "the kernel is null")) return call.status;
  kernel->code = choose_code(&call, codes, {count}, &kernel->sm_count, &kernel->driver_version);
  kernel->loaded = load_code(&call, &codes[kernel->code], kernel->functions);
  return call.status;
}}

{unload} {{ return kernel ? unload_code(&kernel->loaded) : CUDA_SUCCESS; }}
)c",
                     fmt::arg("entries", entries), fmt::arg("load", interface.load_signature()),
                     fmt::arg("codes", codes), fmt::arg("name", interface.kernel().name),
                     fmt::arg("count", interface.kernel().code.size()),
                     fmt::arg("unload", interface.unload_signature()));
}

}  // namespace ptxgen::generator::c
