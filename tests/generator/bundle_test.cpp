#include <csignal>
#include <sys/resource.h>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "generator/bundle_folder.hpp"
#include "support.hpp"

namespace ptxgen::generator {
namespace {

namespace fs = std::filesystem;
using Kind = Difference::Kind;
using Differences = std::vector<Difference>;

BundleFiles bundle_of(std::initializer_list<std::string_view> names, int k = 32, std::string_view target = "sm_80") {
  std::vector<std::string> kernels;
  for (const std::string_view name : names) {
    kernels.push_back(fmt::format(
        R"({{"name": "{}", "op": "quantize", "m": 1, "k": {}, "input": "f32", "output": "q8_1"}})", name, k));
  }
  return build_bundle(
      parse_spec(fmt::format(R"({{"targets": ["{}"], "kernels": [{}]}})", target, fmt::join(kernels, ",")), "s.json"));
}

/// Makes writes beyond a size fail, as they do on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    std::signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

struct Folder : test::Scratch {
  Differences update(const BundleFiles& files, std::string_view folder = "b") const {
    FileTransaction transaction;
    Differences differences = stage_bundle(files, *this / folder, transaction);
    transaction.commit();
    return differences;
  }
};

TEST_CASE_FIXTURE(Folder, "a bundle is written once, and a new kernel leaves the others alone") {
  CHECK(update(bundle_of({"a"})) == Differences{{Kind::Missing, "sm_80/a.ptx"}, {Kind::Missing, "manifest.json"}});
  CHECK(model::parse_manifest(read("b/manifest.json")).kernels.at(0).code.at(0).hash ==
        model::content_hash(read("b/sm_80/a.ptx")));

  const auto before = snapshot();
  CHECK(update(bundle_of({"a"})).empty());
  CHECK(snapshot() == before);
  CHECK(update(bundle_of({"b", "a"})) == Differences{{Kind::Missing, "sm_80/b.ptx"}, {Kind::Changed, "manifest.json"}});
}

TEST_CASE_FIXTURE(Folder, "a file is replaced, never rewritten in place") {
  update(bundle_of({"a"}));
  const std::string old = read("b/sm_80/a.ptx");
  fs::create_hard_link(*this / "b/sm_80/a.ptx", *this / "held");
  update(bundle_of({"a"}, 64));
  CHECK(read("b/sm_80/a.ptx") != old);
  CHECK(read("held") == old);
}

TEST_CASE_FIXTURE(Folder, "a replaced file keeps its permissions") {
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  update(bundle_of({"a"}));
  fs::permissions(*this / "b/sm_80/a.ptx", kPrivate);
  CHECK(update(bundle_of({"a"}, 64)).front() == Difference{Kind::Changed, "sm_80/a.ptx"});
  CHECK(fs::status(*this / "b/sm_80/a.ptx").permissions() == kPrivate);
}

TEST_CASE_FIXTURE(Folder, "only what the old manifest lists is removed") {
  update(bundle_of({"a", "b"}));
  write("b/sm_80/mine.ptx", "mine");
  write("b/notes.txt", "mine");
  CHECK(update(bundle_of({"a"})) == Differences{{Kind::Changed, "manifest.json"},
                                                {Kind::Orphaned, "sm_80/b.ptx"},
                                                {Kind::Stray, "sm_80/mine.ptx"}});
  CHECK((!has("b/sm_80/b.ptx") && has("b/sm_80/mine.ptx") && has("b/notes.txt")));

  fs::remove(*this / "b/sm_80/mine.ptx");
  update(bundle_of({"a"}, 32, "sm_75"));
  CHECK((!has("b/sm_80") && has("b/sm_75/a.ptx")));
}

TEST_CASE_FIXTURE(Folder, "an edited manifest still says which files are the bundle's") {
  update(bundle_of({"a"}));
  std::string manifest = read("b/manifest.json");
  write("b/manifest.json", manifest.replace(manifest.find("quantize"), 1, "Q"));
  update(bundle_of({"c"}));
  CHECK(!has("b/sm_80/a.ptx"));
}

TEST_CASE_FIXTURE(Folder, "a manifest that is damaged, or points out of its folder, removes nothing") {
  update(bundle_of({"a"}));
  write("outside.ptx", "mine");
  std::string manifest = read("b/manifest.json");
  SUBCASE("cut short") { manifest.resize(manifest.size() / 2); }
  SUBCASE("pointing outside") { manifest.replace(manifest.find("sm_80/a.ptx"), 11, "../outside.ptx"); }
  write("b/manifest.json", manifest);

  update(bundle_of({"c"}));
  CHECK((has("outside.ptx") && has("b/sm_80/a.ptx")));
  CHECK(model::parse_manifest(read("b/manifest.json")).kernels.at(0).name == "c");
}

TEST_CASE_FIXTURE(Folder, "a write that fails changes nothing") {
  update(bundle_of({"a", "b"}));
  BundleFiles next = bundle_of({"a", "c"}, 64);
  SUBCASE("the disk fills up at the last file") {
    const auto before = snapshot();
    next.back().contents.append(1 << 20, ' ');
    {
      const FileSizeLimit limit{1 << 20};
      CHECK_THROWS_AS(update(next), SystemError);
      CHECK_THROWS_AS(update(next, "new/b"), SystemError);
    }
    CHECK(snapshot() == before);
  }
  SUBCASE("a folder stands where a file belongs") {
    fs::create_directory(*this / "b/sm_80/c.ptx");
    const auto before = snapshot();
    CHECK_MENTIONS(test::refusal_of([&] { update(next); }), "c.ptx: cannot write");
    CHECK(snapshot() == before);
  }
  SUBCASE("a file stands where a folder belongs") {
    write("file", "mine");
    CHECK_MENTIONS(test::refusal_of([&] { update(next, "file/b"); }), "file: cannot create this folder");
    CHECK(read("file") == "mine");
  }
}

}  // namespace
}  // namespace ptxgen::generator
