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

/// As 64-bit words, which align the cubin and take half the text of bytes. At least one zero byte follows it.
void append_words(std::string& text, std::string_view cubin) {
  constexpr std::size_t kWordBytes = 8, kWordsInLine = 6;
  for (std::size_t i = 0; i <= cubin.size() / kWordBytes; ++i) {
    std::uint64_t word = 0;
    cubin.copy(reinterpret_cast<char*>(&word), kWordBytes, i * kWordBytes);
    fmt::format_to(std::back_inserter(text), "{}{:#x}u,", i % kWordsInLine == 0 ? "\n" : "", word);
  }
}

/// The fields of a `code_info` that describe the code's cubin.
std::string cubin_fields(const Interface& interface, const model::Code& code) {
  if (!code.cubin) return "NULL, 0, 0";
  return fmt::format("{0}, {0}_bytes, {1:#x}u", interface.symbol(code.target + "_cubin"), code.cubin->hash);
}

}  // namespace

std::vector<const model::Code*> best_first(const model::Kernel& kernel) {
  std::vector<const model::Code*> codes(kernel.code.size());
  std::ranges::transform(kernel.code, codes.begin(), [](const model::Code& code) { return &code; });
  std::ranges::sort(codes, std::greater{}, architecture);
  return codes;
}

std::string print_embedded_code(const Interface& interface, const TextByPath& modules) {
  std::string text;
  for (const model::Code& code : interface.kernel().code) {
    text += fmt::format("\nstatic const char* const {}[] = {{", interface.symbol(code.target + "_ptx"));
    append_pieces(text, modules.at(code.file));
    text += ",\nNULL};\n";
    if (!code.cubin) continue;
    const std::string_view cubin = modules.at(code.cubin->file);
    text += fmt::format("\nenum {{ {0}_bytes = {1} }};\nstatic const uint64_t {0}[] = {{",
                        interface.symbol(code.target + "_cubin"), cubin.size());
    append_words(text, cubin);
    text += "\n};\n";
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
    codes += fmt::format("\n      {{{}, {:d}, {}, {}, {}, {}, {}}},", capability, exact,
                         model::cuda_version_for_ptx(code->ptx_version), most_shared_bytes(*code),
                         interface.symbol(code->target + "_ptx"), list, cubin_fields(interface, *code));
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
