// What a build system relies on in `generate`.
#include <algorithm>
#include <atomic>
#include <fcntl.h>
#include <latch>
#include <set>
#include <sstream>
#include <sys/stat.h>

#include <doctest/doctest.h>

#include "generator/cli/depfile.hpp"
#include "program.hpp"
#include "runtime/parallel.hpp"

namespace ptxgen::generator {
namespace {

namespace fs = std::filesystem;
using Paths = std::set<std::string>;

/// A one-row linear for each `n`, named as in "n64".
std::string linears(std::initializer_list<int> sizes) {
  std::vector<std::string> kernels;
  for (const int n : sizes) {
    kernels.push_back(fmt::format(
        R"({{"name": "n{0}", "op": "linear", "weight": "fp4_planar", "m": 1, "n": {0}, "k": 64, "input": "f32"}})", n));
  }
  return fmt::format(R"({{"targets": ["sm_80", "sm_90a"], "kernels": [{}]}})", fmt::join(kernels, ", "));
}

struct Project : test::Scratch {
  Project() { write("s.json", linears({16, 32})); }

  test::Outcome generate(std::string_view flags = "") const {
    return test::run_ptxgen(path(), fmt::format("generate s.json -o out {}", flags));
  }

  /// Each file's inode and time.
  std::map<std::string, std::string> identities() const {
    std::map<std::string, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator{path()}) {
      struct stat status{};
      if (!entry.is_regular_file() || stat(entry.path().c_str(), &status) != 0) continue;
      files[entry.path().lexically_relative(path()).string()] =
          fmt::format("{} {} {}", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    }
    return files;
  }

  /// The files that a run, which must end in `status`, creates, replaces or removes.
  Paths touched_by(std::string_view flags, int status = 0) const {
    const auto before = identities();
    const test::Outcome outcome = generate(flags);
    INFO(flags, ": ", outcome.err);
    CHECK(outcome.status == status);
    std::vector<std::pair<std::string, std::string>> different;
    std::ranges::set_symmetric_difference(before, identities(), std::back_inserter(different));
    Paths touched;
    for (const auto& [file, identity] : different) touched.insert(file);
    return touched;
  }

  /// What a terminal receives from a command, whose standard output also goes there.
  std::string on_terminal(std::string_view arguments, std::string_view kind = "xterm") const {
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE((terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0));
    const std::string command = fmt::format("cd '{}' && TERM={} '{}' {} >{} 2>&1", path().string(), kind,
                                            PTXGEN_PROGRAM, arguments, ptsname(terminal));
    CHECK(std::system(command.c_str()) == 0);
    std::string received;
    for (char c = 0; ::read(terminal, &c, 1) == 1;) received += c;
    close(terminal);
    return received;
  }
};

/// What is left to see once a terminal has obeyed carriage returns and "erase to the end of the line".
std::string screen_after(std::string_view received) {
  std::string screen;
  std::size_t line = 0;
  std::size_t cursor = 0;
  for (; !received.empty(); received.remove_prefix(1)) {
    if (received.starts_with("\x1B[K")) {
      screen.resize(cursor);
      received.remove_prefix(2);
    } else if (received.front() == '\r') {
      cursor = line;
    } else if (received.front() == '\n') {
      line = cursor = (screen += '\n').size();
    } else {
      screen.replace(cursor++, 1, 1, received.front());
    }
  }
  return screen;
}

TEST_CASE_FIXTURE(Project, "a second generate touches nothing, and a new shape only what names it") {
  constexpr std::string_view kFlags = "--emit c --depfile deps/s.d";
  CHECK(touched_by(kFlags).size() == 8);
  CHECK(touched_by(kFlags).empty());
  write("s.json", linears({8, 16, 32}));
  CHECK(touched_by(kFlags) ==
        Paths{"out/s/manifest.json", "out/s/s.c", "out/s/s.h", "out/s/sm_80/n8.ptx", "out/s/sm_90a/n8.ptx"});
}

TEST_CASE_FIXTURE(Project, "cubins come from the ptxas on the PATH, and belong to the bundle") {
  const auto with_ptxas = [&](std::string_view script, std::string_view flags) {
    write("bin/ptxas", fmt::format("#!/bin/sh\n{}\n", script));
    fs::permissions(path() / "bin/ptxas", fs::perms::owner_all);
    return test::run_ptxgen(path(), fmt::format("generate s.json -o out {}", flags), "PATH=bin");
  };
  constexpr std::string_view kWorks = R"(echo "for $2" > "$5")";
  CHECK_MENTIONS(test::run_ptxgen(path(), "generate s.json -o out --emit cubin", "PATH=bin").err, "cannot run ptxas");
  CHECK_MENTIONS(with_ptxas("echo its cause >&2; exit 1", "--emit cubin").err, "its cause");
  CHECK(!has("out"));

  write("out/s/sm_80/n16.cubin", "mine");
  CHECK_MENTIONS(with_ptxas(kWorks, "--emit cubin").err, "n16.cubin: no manifest lists this file");
  CHECK_MENTIONS(generate("--check").out, "orphaned: out/s/sm_80/n16.cubin");
  fs::remove(path() / "out/s/sm_80/n16.cubin");
  CHECK(with_ptxas(kWorks, "--emit cubin --emit c").status == 0);
  CHECK(read("out/s/sm_90a/n32.cubin") == "for sm_90a\n");
  CHECK_MENTIONS(with_ptxas(kWorks, "--emit cubin --list-outputs").out, "out/s/sm_80/n16.cubin");
  CHECK(with_ptxas(kWorks, "--emit c,cubin --check").status == 0);
  write("out/s/sm_80/n16.cubin", "damaged");
  CHECK(with_ptxas(kWorks, "--emit c,cubin").status == 0);
  CHECK(touched_by("--emit c").size() == 6);
  CHECK(!has("out/s/sm_80/n16.cubin"));
}

TEST_CASE_FIXTURE(Project, "--check covers the C pair") {
  generate();
  CHECK_MENTIONS(generate("--emit c --check").out, "missing: out/s/s.h");
  generate("--emit C");
  CHECK(touched_by("--emit c --check").empty());
  write("out/s/s.c", read("out/s/s.c") + "\n");
  CHECK(touched_by("--emit c --check", 1).empty());
  CHECK_MENTIONS(generate("--emit c --check").out, "changed: out/s/s.c");
  CHECK(touched_by("--emit c") == Paths{"out/s/s.c"});
  CHECK(touched_by("--emit rust", 2).empty());
}

TEST_CASE_FIXTURE(Project, "specs whose names in C would meet are refused") {
  const auto spec = [](const char* name) {
    return fmt::format(
        R"({{"kernels": [{{"name": "{}", "op": "einsum", "equation": "i->", "dtype": "f32", "shapes": [[2]]}}]}})",
        name);
  };
  write("a.json", spec("b_c"));
  write("a_b.json", spec("c"));
  write("a-b.json", spec("d"));
  CHECK_MENTIONS(generate("a.json a_b.json --emit c").err, "would both define a_b_c_launch");
  CHECK(touched_by("a_b.json a-b.json --emit c", 2).empty());
  CHECK(generate("a.json a-b.json --emit c").err.empty());
}

TEST_CASE_FIXTURE(Project, "a .h or .c file of the user's is neither replaced nor reported") {
  for (const char* file : {"out/s/s.h", "out/s/s.c"}) {
    write(file, "int mine;\n");
    CHECK(touched_by("--emit c", 2).empty());
    CHECK_MENTIONS(generate("--emit c").err, fmt::format("{}: ptxgen did not write this file", file));
    CHECK(!touched_by("").contains(file));
    CHECK(generate("--check").status == 0);
    fs::remove_all(*this / "out");
  }
}

TEST_CASE_FIXTURE(Project, "without --emit c an earlier pair stays, and is reported once it is stale") {
  generate("--emit c");
  CHECK(touched_by("").empty());
  CHECK(generate("--check").status == 0);

  write("s.json", linears({16}));
  CHECK(touched_by("") == Paths{"out/s/manifest.json", "out/s/sm_80/n32.ptx", "out/s/sm_90a/n32.ptx"});
  CHECK_MENTIONS(generate().out, "stale: out/s/s.h");
  const test::Outcome checked = generate("--check");
  CHECK(checked.status == 1);
  CHECK_MENTIONS(checked.out, "stale: out/s/s.c");
}

TEST_CASE_FIXTURE(Project, "a spec that can have no C pair is refused only with --emit c") {
  write("cuda.json", read("s.json"));
  CHECK(touched_by("cuda.json --emit c", 2).empty());
  CHECK(generate("cuda.json").status == 0);
}

TEST_CASE_FIXTURE(Project, "--list-outputs prints what the same command writes, the manifest first") {
  write("specs/t u.json", linears({8}));
  for (const std::string flags : {"", "--emit c --target sm_75", "'specs/t u.json' --depfile out/all.d"}) {
    CHECK(touched_by(flags + " --list-outputs").empty());
    CHECK(!has("out"));
    std::istringstream lines{generate(flags + " --list-outputs").out};
    CHECK(lines.str().starts_with("out/s/manifest.json\n"));
    Paths listed;
    for (std::string line; std::getline(lines, line);) CHECK(listed.insert(line).second);
    CHECK(touched_by(flags) == listed);
    fs::remove_all(*this / "out");
  }
  CHECK(touched_by("--list-outputs --check", 2).empty());
}

TEST_CASE_FIXTURE(Project, "--depfile has a rule for each spec, and is no part of --check") {
  write("my specs/t#$.json", linears({8}));
  generate("'my specs/t#$.json' --depfile s.d");
  CHECK(read("s.d") == "out/s/manifest.json: s.json\nout/t\\#$$/manifest.json: my\\ specs/t\\#$$.json\n");
  CHECK(touched_by("--check --depfile s.d").empty());
  CHECK(touched_by("--check --depfile new.d").empty());
  CHECK(touched_by("--depfile s.d") == Paths{"s.d"});
}

TEST_CASE_FIXTURE(Project, "--depfile is written with the rest or not at all, and replaces no spec or output") {
  write("bad.json", "{}");
  for (const char* flags :
       {"bad.json --depfile s.d", "--depfile s.json/s.d", "--depfile ''", "--depfile ./s.json", "--depfile bad.json",
        "--depfile out/s/manifest.json", "--emit c --depfile out/s/../s/s.h"}) {
    CHECK(touched_by(flags, 2).empty());
  }
}

TEST_CASE("a depfile escapes what Make would misread, and refuses what it cannot") {
  CHECK(depfile_rule("a:b", {R"(c\ d)", R"(e\f)"}) == R"(a\:b: c\\\ d e\f)" + std::string{'\n'});
  for (const char* path : {"a\nb", "a\tb", "a\\"}) {
    CHECK_MENTIONS(test::refusal_of([&] { depfile_rule("t", {path}); }), "a depfile cannot name");
  }
}

TEST_CASE_FIXTURE(Project, "any number of jobs gives the same bytes") {
  write("s.json", linears({8, 4096, 16, 24, 1000, 32, 40, 48}));
  CHECK(touched_by("--emit c --jobs 1").size() == 19);
  for (const char* jobs : {"--jobs 2", "-j5", "--jobs 64", ""})
    CHECK(touched_by(fmt::format("--emit c {}", jobs)).empty());
  CHECK(touched_by("--jobs 0", 2).empty());
}

TEST_CASE("parallel tasks each run once") {
  std::vector<std::atomic<int>> runs(1000);
  runtime::for_each_index(runs.size(), 4, [&](std::size_t index) { ++runs[index]; });
  CHECK(std::ranges::all_of(runs, [](const auto& count) { return count == 1; }));
}

TEST_CASE("of parallel tasks that fail, the first in order is reported, though it is the last in time") {
  std::latch later_failures{2};
  std::atomic<int> started = 0;
  const auto task = [&](std::size_t index) {
    ++started;
    if (index == 0) {
      later_failures.wait();
    } else {
      later_failures.arrive_and_wait();
    }
    throw InputError(std::to_string(index));
  };
  CHECK(test::refusal_of([&] { runtime::for_each_index(100, 3, task); }) == "0");
  CHECK(started == 3);
}

TEST_CASE_FIXTURE(Project, "progress shows only on a terminal, and leaves the output as it was") {
  generate();
  for (const auto& [arguments, counter] : {std::pair{"generate s.json -o out", "generating 4/4"},
                                           {"generate s.json -o out --check", "checking 4/4"},
                                           {"verify s.json --device sim", "verifying 1/2"}}) {
    const test::Outcome piped = test::run_ptxgen(path(), arguments, "TERM=xterm");
    CHECK(piped.err.empty());
    const std::string received = on_terminal(arguments);
    CHECK(received.find(counter) != std::string::npos);
    CHECK(screen_after(received) == piped.out);
    CHECK(on_terminal(arguments, "dumb").find('\x1B') == std::string::npos);
  }
}

}  // namespace
}  // namespace ptxgen::generator
