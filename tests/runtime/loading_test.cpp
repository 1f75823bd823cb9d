// Where machine code comes from: the bundle's cubins, the cache, or the PTX.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <sys/resource.h>
#include <thread>

#include "child.hpp"
#include "runtime/bundle.hpp"
#include "runtime/code_cache.hpp"
#include "runtime/ptx_entries.hpp"
#include "simulated.hpp"
#include "tests/scratch.hpp"

namespace ptxgen::test {
namespace {

namespace fs = std::filesystem;
using runtime::CodeCache;

struct WithCache : OnSimulator {
  WithCache() {
    has_compiler = true;
    setenv("PTXGEN_CACHE_DIR", folder.path().c_str(), 1);
  }
  ~WithCache() { setenv("PTXGEN_CACHE_DIR", "", 1); }
  WithCache(const WithCache&) = delete;
  WithCache& operator=(const WithCache&) = delete;

  /// As a new process would. Gives how often it compiled.
  std::size_t start_and_launch() {
    compiled_for.clear();
    const GatherCall call(stream);
    ok(call.launch(GatherHandles(stream), 4));
    CHECK(call.take_results() == call.expected(4));
    return compiled_for.size();
  }

  std::vector<fs::path> entries() const {
    return {fs::directory_iterator{folder / "cubins"}, fs::directory_iterator{}};
  }

  Scratch folder;
};

TEST_CASE_FIXTURE(WithCache, "a second start compiles nothing") {
  CHECK(start_and_launch() == 1);
  CHECK(compiled_for.at(0) == "--gpu-name=sm_90");
  CHECK(start_and_launch() == 0);
}

TEST_CASE_FIXTURE(WithCache, "an entry that cannot serve is compiled again, and replaced") {
  start_and_launch();
  REQUIRE(entries().size() == 1);
  const fs::path entry = entries().front();
  std::string bytes = contents_of_file(entry);
  SUBCASE("truncated") { fs::resize_file(entry, bytes.size() / 2); }
  SUBCASE("empty") { fs::resize_file(entry, 0); }
  SUBCASE("changed so that it would still load") {
    std::ofstream{entry} << bytes.replace(bytes.find("add."), 3, "sub");
  }
  SUBCASE("refused by the driver") {
    CodeCache{folder / "cubins"}.keep(std::stoull(entry.stem().string(), nullptr, 16), "no cubin");
  }
  CHECK(start_and_launch() == 1);
  CHECK(start_and_launch() == 0);
}

TEST_CASE_FIXTURE(WithCache, "another card has entries of its own") {
  start_and_launch();
  sim::configure_device(120, 40);
  const Gpu newer;
  const GatherHandles gather(newer.stream);
  CHECK(compiled_for.back() == "--gpu-name=sm_120");
  CHECK(entries().size() == 2);
}

TEST_CASE_FIXTURE(WithCache, "neither the cache nor the compiler is required") {
  std::size_t compiles = 1;
  SUBCASE("turned off") { setenv("PTXGEN_CACHE_DIR", "", 1); }
  SUBCASE("a file is in its place") { folder.write("cubins", "mine"); }
  SUBCASE("the compiler fails") {
    interfere = [](std::string_view name) { return name == "nvPTXCompilerCompile" ? 1 : 0; };
  }
  SUBCASE("the driver has none") { has_compiler = false, compiles = 0; }
  for (int start = 0; start < 2; ++start) CHECK(start_and_launch() == compiles);
}

TEST_CASE("readers see only whole entries while others write them") {
  const Scratch folder;
  const CodeCache cache{folder.path()};
  const std::string cubin(1 << 16, 'c');
  cache.keep(7, cubin);
  std::vector<std::jthread> writers;
  while (writers.size() < 3) {
    writers.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) cache.keep(7, cubin);
    });
  }
  for (int i = 0; i < 100; ++i) REQUIRE((cache.find(7) == cubin));
}

// Two processes write different code under one key, as two drivers might, until both are killed.
TEST_CASE("writers that are killed at any moment leave an entry whole") {
  const Scratch folder;
  const CodeCache cache{folder.path()};
  const std::array versions{std::string(1 << 18, 'a'), std::string(1 << 17, 'b')};
  cache.keep(7, versions[0]);
  for (int round = 0; round < 40; ++round) {
    std::vector<pid_t> writers;
    for (const std::string& code : versions) {
      writers.push_back(fork());
      REQUIRE(writers.back() >= 0);
      while (writers.back() == 0) cache.keep(7, code);
    }
    std::this_thread::sleep_for(std::chrono::microseconds{250 * round});
    for (const pid_t writer : writers) kill(writer, SIGKILL);
    for (const pid_t writer : writers) waitpid(writer, nullptr, 0);
    REQUIRE(std::ranges::count(versions, cache.find(7).value_or("")) == 1);
  }
}

TEST_CASE("a disk that fills up during a write leaves the earlier entry, and nothing else") {
  const Scratch folder;
  const CodeCache cache{folder.path()};
  cache.keep(7, "earlier");
  const auto before = folder.snapshot();
  // The last of these has room for the code, but not for its seal.
  for (const rlim_t room : {0, 500, 1000}) {
    CHECK(succeeds_in_child([&] {
      const rlimit limit{room, room};
      std::signal(SIGXFSZ, SIG_IGN);
      if (setrlimit(RLIMIT_FSIZE, &limit) != 0) return false;
      for (const std::uint64_t key : {7, 8}) cache.keep(key, std::string(1000, 'c'));
      return true;
    }));
    CHECK(folder.snapshot() == before);
  }
}

TEST_CASE("an entry is not found if it is cut anywhere, has any byte changed, or lies under another key's name") {
  const Scratch folder;
  const CodeCache cache{folder.path()};
  cache.keep(7, "some machine code");
  const std::string name = "0000000000000007.ptxgen-code", whole = folder.read(name);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    for (const std::string& damaged : {whole.substr(0, at), changed}) {
      folder.write(name, damaged);
      CHECK(!cache.find(7));
    }
  }
  folder.write("0000000000000008.ptxgen-code", whole);
  CHECK(!cache.find(8));
}

TEST_CASE("the cache drops what was used longest ago and what killed writers left, but no file of the user's") {
  const Scratch folder;
  const CodeCache cache{folder.path(), 2500};
  for (const std::uint64_t key : {1, 2, 3}) cache.keep(key, std::string(1000, 'c'));
  for (const char* name : {"old.ptxgen-part", "mine.cubin"}) folder.write(name, std::string(3000, 'c'));
  for (const fs::directory_entry& file : fs::directory_iterator{folder.path()})
    fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours{2});
  folder.write("new.ptxgen-part", "");
  CHECK((cache.find(1) && cache.find(3)));

  cache.trim();
  CHECK((cache.find(1) && !cache.find(2) && cache.find(3)));
  CHECK((!folder.has("old.ptxgen-part") && folder.has("new.ptxgen-part") && folder.has("mine.cubin")));
}

TEST_CASE_FIXTURE(WithCache, "a bundle's cubin serves if it is whole and loads, and otherwise the PTX does") {
  fs::copy("tests/runtime/fixtures/gather", folder / "bundle", fs::copy_options::recursive);
  model::Manifest manifest = model::parse_manifest(folder.read("bundle/manifest.json"));
  model::Code& code = *std::ranges::find(manifest.kernels.at(0).code, "sm_90", &model::Code::target);
  const auto write_cubin = [&](const std::string& cubin) {
    code.cubin = {"gather.cubin", model::content_hash(cubin)};
    folder.write("bundle/gather.cubin", cubin);
    folder.write("bundle/manifest.json", to_json(manifest));
  };
  const std::string ptx = contents_of_file(folder / "bundle" / code.file);
  write_cubin(ptx);

  std::size_t compiles = 1;
  SUBCASE("whole") { compiles = 0; }
  SUBCASE("missing") { fs::remove(folder / "bundle/gather.cubin"); }
  SUBCASE("stale") { folder.write("bundle/gather.cubin", ptx + '\n'); }
  SUBCASE("for another card") {
    write_cubin(std::string{ptx}.replace(ptx.find(".target sm_90"), 13, ".target sm_120"));
  }
  Handles gather((folder / "bundle").c_str(), "gather");
  ok(ptxgen_weights_admit(gather.kernel, &GatherHandles::kWeights, stream, &gather.bank));
  const GatherCall call(stream);
  ok(call.launch(gather, 4));
  CHECK(call.take_results() == call.expected(4));
  CHECK(compiled_for.size() == compiles);
}

TEST_CASE_FIXTURE(WithCache, "only the rows that are asked for are prepared, and the rest once they are needed") {
  GatherHandles gather;
  ok(ptxgen_weights_admit(gather.kernel, &GatherHandles::kWeights, stream, &gather.bank));
  const std::array<std::int64_t, 2> rows{4, 1000};
  ok(ptxgen_bundle_prepare_rows(gather.bundle, rows.data(), rows.size(), stream));
  const GatherCall call(stream);
  Graph graph(stream, [&] {
    ok(call.launch(gather, 4));
    check_error(PTXGEN_CAPTURING, "ptxgen_kernel_prepare", call.launch(gather, 16));
  });
  graph.replay();
  CHECK(call.take_results() == call.expected(4));
  graph.destroy();
  ok(call.launch(gather, 16));
  CHECK(call.take_results() == call.expected(16));
}

TEST_CASE_FIXTURE(WithCache, "fewer rows compile less, and nothing is compiled twice") {
  const Handles linears(PTXGEN_TEST_BUNDLE, "experts");
  const std::int64_t row = 1;
  ok(ptxgen_bundle_prepare_rows(linears.bundle, &row, 1, stream));
  const std::size_t for_one_row = compiled_for.size();
  ok(ptxgen_bundle_prepare(linears.bundle, stream));
  CHECK(for_one_row < compiled_for.size());
  CHECK(compiled_for.size() == entries().size());
  CHECK(std::ranges::count(compiled_for, "--gpu-name=sm_90a") == compiled_for.size());
}

TEST_CASE("a piece of a PTX file keeps its declarations and its lines' numbers") {
  const std::string ptx =
      "head\n.visible .entry a(\n{\n}\n// b\n.visible .entry b()\n{\n  }\n}\n.visible .entry c()\n}\n";
  const std::vector<runtime::PtxEntry> all = runtime::entries_of(ptx);
  REQUIRE(all.size() == 3);
  CHECK(all[1].name == "b");
  CHECK(with_only(ptx, all, std::span{all}.subspan(1, 1)) == "head\n\n\n\n// b\n.visible .entry b()\n{\n  }\n}\n");
}

}  // namespace
}  // namespace ptxgen::test
