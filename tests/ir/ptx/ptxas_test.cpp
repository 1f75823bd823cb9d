#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <tuple>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "../../skip.hpp"
#include "form_kernel.hpp"

namespace ptxgen::test {
namespace {

TEST_CASE("ptxas takes every form at its lowest target and version") {
  if (!std::filesystem::exists(PTXGEN_PTXAS)) skip_program("ptxas is not installed");
  std::map<std::tuple<int, int, bool>, std::string> entries;
  for (int index = 0; const ptx::Form& form : ptx::forms()) {
    if (!stands_for_its_row(form)) continue;
    for (const bool constant_sources : {false, true}) {
      entries[{form.sm, form.ptx_version, form.exact}] +=
          form_entry(form, fmt::format("form_{}", index++), 0, constant_sources);
    }
  }
  for (const auto& [since, text] : entries) {
    const auto [sm, version, exact] = since;
    const std::string target = fmt::format("sm_{}{}", sm, exact ? "a" : "");
    const std::string path = fmt::format("{}/forms_{}_ptx_{}.ptx", PTXGEN_SCRATCH, target, version);
    std::ofstream{path} << module_head(sm, version, exact) << text;
    const std::string command = fmt::format("'{0}' -O1 -arch={1} '{2}' -o '{2}.cubin'", PTXGEN_PTXAS, target, path);
    CHECK_MESSAGE(std::system(command.c_str()) == 0, command);
  }
}

}  // namespace
}  // namespace ptxgen::test
