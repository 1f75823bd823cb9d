// libptxgen as its users meet it: only its public headers, and the simulator's libcuda.so.1.
#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <future>
#include <locale>
#include <map>
#include <sys/stat.h>

#include "ptxgen_compile.hpp"
#include "tests/runtime/drop_in.hpp"
#include "tests/scratch.hpp"

namespace ptxgen::test {
namespace {

using Contents = std::map<std::string, std::string>;
using Numbers = std::vector<std::int64_t>;

constexpr std::string_view kSpec = R"({"targets": ["sm_80"], "kernels": [
  {"name": "pool", "op": "einsum", "equation": "sd,s->d", "dtype": "f32", "shapes": [["seq", 2], ["seq"]]},
  {"name": "flip", "op": "einsum", "equation": "ij->ji", "dtype": "f32", "shapes": [[3, 5]]},
  {"name": "up", "op": "linear", "weight": "q4_k", "n": 16, "k": 256, "m": {"max": 2}, "input": "bf16"}]})";

Contents contents_of(const Bundle& bundle) {
  Contents contents;
  for (const ptxgen_file& file : bundle.files())
    contents[file.path].assign(static_cast<const char*>(file.data), file.bytes);
  return contents;
}

/// While it lives, C and C++ write 1234.5 as 1.234,5. C's locale is compiled here, since few hosts have one installed.
class DecimalComma {
 public:
  DecimalComma() : previous_(std::locale::global({std::locale::classic(), new Punctuation})) {
    folder_.write("source", "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n");
    // Its status is that of a warning, about the categories that the source lacks.
    const std::string command = "cd '" + folder_.path().string() + "' && localedef -c -i source ./comma 2>log";
    [[maybe_unused]] const int status = std::system(command.c_str());
    setenv("LOCPATH", folder_.path().c_str(), 1);
    if (!std::setlocale(LC_NUMERIC, "comma")) MESSAGE("C's locale is NOT checked: that takes a working localedef");
    unsetenv("LOCPATH");
  }
  DecimalComma(const DecimalComma&) = delete;
  DecimalComma& operator=(const DecimalComma&) = delete;
  /// A locale that has a name becomes C's too.
  ~DecimalComma() { std::locale::global(previous_); }

 private:
  struct Punctuation : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };

  std::locale previous_;
  Scratch folder_;
};

TEST_CASE("threads compile at once, and get the same bundle") {
  std::vector<std::future<Bundle>> bundles(8);
  for (auto& bundle : bundles) bundle = std::async(std::launch::async, compile, kSpec);
  const Contents expected = contents_of(compile(kSpec));
  CHECK(expected.size() == 4);
  for (auto& bundle : bundles) CHECK(contents_of(bundle.get()) == expected);
}

TEST_CASE("compiling gives the bytes of generate") {
  CHECK(contents_of(compile(contents_of_file("specs/einsum.json"))) == contents_of(Bundle::open("generated/einsum")));
}

TEST_CASE("a locale with a decimal comma and grouped digits changes no byte") {
  constexpr std::string_view kFractions = R"({"kernels": [
    {"name": "up", "op": "linear", "weight": "q4_k", "n": 14336.0, "k": 4096, "m": 1, "input": "bf16",
     "gate": "swiglu", "limit": 1234.5},
    {"name": "flip", "op": "einsum", "equation": "ij->ji", "dtype": "f32", "shapes": [[3000, 5000]]}]})";
  const Contents expected = contents_of(compile(kFractions));
  const DecimalComma locale;
  const Bundle bundle = compile(kFractions);
  CHECK(contents_of(bundle) == expected);
  CHECK(contents_of(Bundle::open_memory(bundle.files())) == expected);
}

TEST_CASE("files are ASCII with no NUL, and load from memory in which other bytes follow them") {
  const Bundle compiled = compile(kSpec);
  Contents unterminated = contents_of(compiled);
  std::vector<ptxgen_file> files;
  for (auto& [path, text] : unterminated) {
    CHECK(std::ranges::all_of(text, [](char next) { return next == '\n' || (next >= ' ' && next <= '~'); }));
    const std::size_t bytes = text.size();
    text += "no PTX";
    files.push_back({path.c_str(), text.data(), bytes});
  }
  const DropIn device;
  CHECK_NOTHROW(Bundle::open_memory(files).prepare(nullptr));
}

TEST_CASE("a compiled bundle is searched, described and launched") {
  const DropIn device;
  const Bundle bundle = compile(kSpec);
  const auto [linear, values] = bundle.find_linear({.weight = "q4_k", .m = 2, .n = 16, .k = 256, .input = "bf16"});
  CHECK(linear.get() == bundle.find("up").get());
  CHECK(values == Numbers{2});
  CHECK(bundle.find("flip").view({}) == Numbers{1, 5});

  bundle.prepare(nullptr);
  const Kernel pool = bundle.find("pool");
  const ptxgen_device_buffer out = DropIn::allocate(pool.operand_bytes(2, {3}));
  pool.launch({DropIn::upload<float>({1, 2, 3, 4, 5, 6}), DropIn::upload<float>({1, 10, 100}), out}, {3}, nullptr,
              {DropIn::allocate(pool.workspace_bytes({3}))});
  CHECK(DropIn::download<float>(out) == std::vector<float>{531, 642});
}

TEST_CASE("bad input is refused with the reader's message") {
  check_fails(PTXGEN_BAD_SPEC, "/kernels/0/op", [] { compile(R"({"kernels": [{"name": "k", "op": "fft"}]})"); });
  check_fails(PTXGEN_BAD_SPEC, "spec", [] { compile(kSpec.substr(0, 40)); });
  check_fails(PTXGEN_BAD_SPEC, "spec", [] { compile({}); });

  const Bundle other = compile(kSpec);
  ptxgen_bundle* bundle = other.get();
  CHECK(ptxgen_compile(nullptr, 1, &bundle) == PTXGEN_INVALID_ARGUMENT);
  CHECK(bundle == nullptr);
  CHECK(ptxgen_compile(kSpec.data(), kSpec.size(), nullptr) == PTXGEN_INVALID_ARGUMENT);
  CHECK(ptxgen_bundle_save(nullptr, "out") == PTXGEN_INVALID_ARGUMENT);
  CHECK(ptxgen_bundle_save(other.get(), nullptr) == PTXGEN_INVALID_ARGUMENT);
}

TEST_CASE_FIXTURE(Scratch, "a cached bundle is generated once, and again if its entry is damaged") {
  namespace fs = std::filesystem;
  const auto inode_of = [](const fs::path& file) {
    struct stat status{};
    stat(file.c_str(), &status);
    return status.st_ino;
  };
  const Contents expected = contents_of(compile(kSpec));
  setenv("PTXGEN_CACHE_DIR", path().c_str(), 1);
  CHECK(contents_of(compile_cached(kSpec)) == expected);
  const fs::path entry = fs::directory_iterator{path() / "bundles"} -> path();
  const auto [inode, bytes] = std::pair{inode_of(entry), fs::file_size(entry)};
  CHECK(contents_of(compile_cached(kSpec)) == expected);
  CHECK(inode_of(entry) == inode);

  fs::resize_file(entry, bytes / 2);
  CHECK(contents_of(compile_cached(kSpec)) == expected);
  CHECK(fs::file_size(entry) == bytes);
  check_fails(PTXGEN_BAD_SPEC, "spec", [] { compile_cached(kSpec.substr(0, 40)); });

  setenv("PTXGEN_CACHE_DIR", entry.c_str(), 1);  // No folder can be made there.
  CHECK(contents_of(compile_cached(kSpec)) == expected);
  setenv("PTXGEN_CACHE_DIR", "", 1);
}

TEST_CASE_FIXTURE(Scratch, "a saved bundle opens again, and replaces the one before") {
  const std::string folder = *this / "cache/model";
  const Bundle first = compile(kSpec);
  save(first, folder);
  CHECK(contents_of(Bundle::open(folder)) == contents_of(first));

  const Bundle second = Bundle::open("tests/runtime/fixtures/gather");
  save(second, folder);
  CHECK(contents_of(Bundle::open(folder)) == contents_of(second));
  CHECK_FALSE(has("cache/model/sm_80"));
}

TEST_CASE_FIXTURE(Scratch, "a saved bundle keeps its cubins") {
  write("s.json", kSpec);
  write("ptxas", "#!/bin/sh\nwhile [ \"$1\" != -o ]; do shift; done; echo code > \"$2\"\n");
  std::filesystem::permissions(*this / "ptxas", std::filesystem::perms::owner_all);
  const std::string generate =
      "cd '" + path().string() + "' && PATH=. '" PTXGEN_PROGRAM "' generate s.json -o . --emit cubin";
  REQUIRE(std::system(generate.c_str()) == 0);
  const Bundle bundle = Bundle::open(*this / "s");
  save(bundle, *this / "copy");
  const auto saved = contents_of(Bundle::open(*this / "copy"));
  CHECK(saved == contents_of(bundle));
  CHECK(std::ranges::any_of(saved, [](const auto& file) { return file.first.ends_with(".cubin"); }));
}

TEST_CASE_FIXTURE(Scratch, "saving touches nothing but the bundle's own files") {
  const Bundle bundle = compile(kSpec);
  write("app/manifest.json", "{}");
  check_fails(PTXGEN_INVALID_ARGUMENT, "not a bundle's manifest", [&] { save(bundle, *this / "app"); });
  check_fails(PTXGEN_INVALID_ARGUMENT, "empty", [&] { save(bundle, ""); });

  std::vector<ptxgen_file> files = bundle.files();
  files.push_back({"../unlisted.ptx", "x", 1});
  save(Bundle::open_memory(files), *this / "model");
  CHECK((has("model/manifest.json") && !has("unlisted.ptx")));
}

}  // namespace
}  // namespace ptxgen::test
