#include "runtime/bundle.hpp"

#include "runtime/model/requirements.hpp"
#include "runtime/target_choice.hpp"
#include "support.hpp"
#include "tests/scratch.hpp"

namespace ptxgen::runtime {
namespace {

using test::fixture_file;
using test::replaced;

Bundle::Files fixture_files() {
  Bundle::Files files;
  for (const char* path : {"manifest.json", "sm_75/gather.ptx", "sm_90/gather.ptx"}) files[path] = fixture_file(path);
  return files;
}

model::Kernel kernel_for(std::initializer_list<std::pair<const char*, int>> targets) {
  model::Kernel kernel{"up"};
  for (const auto& [target, ptx_version] : targets) kernel.code.push_back({target, "", ptx_version});
  return kernel;
}

DeviceInfo card(int capability, int driver_version = 13000) {
  return {"card", capability, 80, 99 << 10, driver_version};
}

TEST_CASE("a bundle opens from a folder or from memory") {
  for (const Bundle& bundle : {Bundle::open(test::kFixture), Bundle::from_files(fixture_files())}) {
    CHECK(bundle.ptx(bundle.find("gather").code.at(1)) == fixture_file("sm_90/gather.ptx"));
    CHECK_REFUSED(NotFound, "no kernel 'scatter'; it has gather", bundle.find("scatter"));
  }
  CHECK_REFUSED(NotFound, "nowhere/manifest.json", Bundle::open("tests/runtime/nowhere"));
  CHECK_REFUSED(NotFound, "manifest.json", Bundle::from_files({}));
}

TEST_CASE("a bundle whose files disagree with its manifest is refused") {
  Bundle::Files files = fixture_files();
  std::string& ptx = files["sm_90/gather.ptx"];
  std::string& manifest = files["manifest.json"];
  const auto edit_manifest = [&](std::string_view from, std::string_view to) {
    manifest = to_json(model::parse_manifest(replaced(manifest, from, to), model::Edits::Accept));
  };
  std::string words;
  SUBCASE("truncated") {
    ptx.pop_back();
    words = "truncated";
  }
  SUBCASE("edited") {
    ptx = replaced(ptx, "add.u32", "sub.u32");
    words = "sm_90/gather.ptx does not match the manifest's hash";
  }
  SUBCASE("missing") {
    files.erase("sm_75/gather.ptx");
    words = "sm_75/gather.ptx is missing";
  }
  SUBCASE("without an entry") {
    edit_manifest(R"("entry": "copy")", R"("entry": "cop")");
    words = "has no entry 'cop'";
  }
  SUBCASE("launched as a dependent, though it does not wait") {
    edit_manifest(R"("dependent_launch": false)", R"("dependent_launch": true)");
    words = "never waits";
  }
  CHECK_REFUSED(BadBundle, words, Bundle::from_files(files));

  const test::Scratch folder;
  for (const auto& [path, text] : files) folder.write(path, text);
  CHECK_REFUSED(BadBundle, words, Bundle::open(folder.path()));
}

TEST_CASE("each card gets the newest target that it can run") {
  const model::Kernel all = kernel_for({{"sm_120", 87},
                                        {"sm_75", 63},
                                        {"sm_90a", 80},
                                        {"sm_90", 78},
                                        {"sm_80", 70},
                                        {"sm_89", 78},
                                        {"sm_100", 86},
                                        {"sm_86", 71}});
  const model::Kernel usual = kernel_for({{"sm_80", 70}, {"sm_90a", 80}});
  for (const auto& [capability, best] : std::map<int, std::string>{{75, "sm_75"},
                                                                   {80, "sm_80"},
                                                                   {86, "sm_86"},
                                                                   {87, "sm_86"},
                                                                   {89, "sm_89"},
                                                                   {90, "sm_90a"},
                                                                   {100, "sm_100"},
                                                                   {103, "sm_100"},
                                                                   {110, "sm_100"},
                                                                   {120, "sm_120"},
                                                                   {121, "sm_120"}}) {
    CHECK(choose_code(all, card(capability)).target == best);
    if (capability >= 80) CHECK(choose_code(usual, card(capability)).target == (capability == 90 ? "sm_90a" : "sm_80"));
  }
  CHECK_REFUSED(NoTarget, "generated for sm_80, sm_90a; add a target up to sm_75", choose_code(usual, card(75)));
}

TEST_CASE("a target gives way when the driver or the shared memory is not enough for it") {
  model::Kernel kernel = kernel_for({{"sm_80", 78}, {"sm_90a", 86}});
  CHECK(choose_code(kernel, card(90, 12070)).target == "sm_90a");
  CHECK(choose_code(kernel, card(90, 12060)).target == "sm_80");
  CHECK_REFUSED(DriverTooOld, "CUDA 11.8, but the installed one supports 11.7", choose_code(kernel, card(90, 11070)));
  kernel.code[1].variants = {{.steps = {{.shared_bytes = 100 << 10}}}};
  CHECK(choose_code(kernel, card(90)).target == "sm_80");

  CHECK(model::cuda_version_for_ptx(63) == 10000);
  CHECK(model::cuda_version_for_ptx(85) == 12050);
  CHECK(model::cuda_version_for_ptx(88) == 12090);
  CHECK(model::cuda_version_for_ptx(91) == 13010);
}

TEST_CASE("a forced target is used or refused, never replaced") {
  const model::Kernel kernel = kernel_for({{"sm_80", 70}, {"sm_90a", 80}});
  CHECK(choose_code(kernel, card(90), "sm_80").target == "sm_80");
  CHECK_REFUSED(NoTarget, "cannot run the sm_90a code", choose_code(kernel, card(120), "sm_90a"));
  CHECK_REFUSED(NotFound, "not for sm_75", choose_code(kernel, card(90), "sm_75"));
}

}  // namespace
}  // namespace ptxgen::runtime
