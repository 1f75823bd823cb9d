// Runs a kernel that a test builds on the simulator, through its printed text.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ir/ptx/parser.hpp"
#include "ir/ptx/printer.hpp"
#include "ir/ptx/verifier.hpp"
#include "ir/sim/launch.hpp"
#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::test {

using Build = std::function<void(dsl::Kernel& k, const dsl::Ptr& in, const dsl::Ptr& out)>;
using HostWords = std::vector<std::uint32_t>;

struct Block {
  const char* target = "sm_80";
  int threads = 32;
  std::uint32_t shared_bytes = 0;
};

inline std::string text_of(const Build& build, const Block& block = {}) {
  ptx::Module module{.target = ptx::find_target(block.target)};
  dsl::Kernel k{"test", *module.target, block.threads};
  const dsl::Ptr in = k.pointer_parameter("in", dsl::Space::Global, 16);
  const dsl::Ptr out = k.pointer_parameter("out", dsl::Space::Global, 16);
  build(k, in, out);
  module.entries.push_back(k.finish());
  module.ptx_version = lowest_ptx_version(module);
  ptx::verify(module);
  return print(module);
}

/// Words that the kernel leaves unwritten come back as all ones.
inline HostWords run(const Build& build, const HostWords& input, std::size_t output_words, const Block& block = {}) {
  const ptx::Module module = ptx::parse(text_of(build, block));
  sim::GlobalMemory memory;
  const std::uint64_t in = memory.allocate(4 * std::max<std::size_t>(input.size(), 1)),
                      out = memory.allocate(4 * output_words);
  memory.upload(in, std::as_bytes(std::span{input}));
  launch(sim::decode(module.entries[0], module.target->sm, {}), {.shared_bytes = block.shared_bytes},
         std::array{in, out}, memory);
  HostWords output(output_words);
  memory.download(out, std::as_writable_bytes(std::span{output}));
  return output;
}

/// `function` of each input word, one to a thread.
inline HostWords map(const HostWords& input, const std::function<dsl::Value(const dsl::U32&)>& function,
                     const char* target = "sm_80") {
  const auto build = [&](dsl::Kernel& k, const dsl::Ptr& in, const dsl::Ptr& out) {
    k.loop("words", {k.thread(), input.size(), k.threads()}, [&](const dsl::U32& i) {
      store(out.at(i, 4), function(load(in.at(i, 4), 4)).reinterpret(dsl::Type::U32), 4);
    });
  };
  return run(build, input, input.size(), {target});
}

inline std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace ptxgen::test
