#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "../../skip.hpp"
#include "form_kernel.hpp"

namespace ptxgen::test {
namespace {

TEST_CASE("ptxas takes every form at its lowest target and version") {
  if (!std::filesystem::exists(PTXGEN_PTXAS)) skip_program("ptxas is not installed");
  std::map<std::pair<int, int>, std::string> entries;
  for (int index = 0; const ptx::Form& form : ptx::forms()) {
    for (const bool constant_sources : {false, true}) {
      entries[{form.sm, form.ptx_version}] += form_entry(form, fmt::format("form_{}", index++), 0, constant_sources);
    }
  }
  for (const auto& [since, text] : entries) {
    const auto [sm, version] = since;
    const std::string path = fmt::format("{}/forms_sm_{}_ptx_{}.ptx", PTXGEN_SCRATCH, sm, version);
    std::ofstream{path} << module_head(sm, version) << text;
    const std::string command = fmt::format("'{0}' -O1 -arch=sm_{1} '{2}' -o '{2}.cubin'", PTXGEN_PTXAS, sm, path);
    CHECK_MESSAGE(std::system(command.c_str()) == 0, command);
  }
}

}  // namespace
}  // namespace ptxgen::test
