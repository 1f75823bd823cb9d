#include "generator/check/relay.hpp"

#include <array>

#include "emitters/kit/module_builder.hpp"

namespace ptxgen::generator {
namespace {

constexpr model::Element kWord = model::Element::F16;
constexpr int kWordBytes = 2;
constexpr int kThreads = 256;
constexpr std::int64_t kMaxWords = std::int64_t{1} << 38;

/// The length is a launch variable, so that the driver compiles one text for all lengths.
LoadedKernel load_copy_kernel(const Device& device, const ptx::Target& target) {
  const model::Expr words = model::Expr::variable("words");
  const model::Kernel interface{.name = "relay",
                                .op = "copy",
                                .variables = {{"words", 0, kMaxWords}},
                                .operands = {emitters::matrix("from", model::OperandRole::Input, kWord, 1, words),
                                             emitters::matrix("to", model::OperandRole::Output, kWord, 1, words)}};

  emitters::EntryBuilder k{interface, "ptxgen_relay", target, kThreads};
  const dsl::Ptr from = k.operand("from");
  const dsl::Ptr to = k.operand("to");
  const dsl::U64 count = k.size("words", words, kMaxWords);
  k.let_next_kernel_start();
  const dsl::U64 index = dsl::mul_wide(k.block(), kThreads) + dsl::widen(k.thread());
  k.when(index < count, [&] {
    const dsl::U32 word = dsl::load(from + index * kWordBytes, kWordBytes);
    dsl::store(to + index * kWordBytes, word, kWordBytes);
  });

  emitters::ModuleBuilder module{"a copy that its successor may overlap", target};
  module.add({.route = "plain"}, k.finish({ceil_div(words, kThreads), 1, 1}));
  return device.load(interface, module.finish());
}

}  // namespace

Relay::Relay(const Device& device, const ptx::Target& target, ByteView contents, runtime::Buffer destination)
    : kernel_(load_copy_kernel(device, target)), source_(device.context(), contents.size()), destination_(destination) {
  source_.upload(std::as_bytes(contents));
}

void Relay::launch() const {
  const std::array words{static_cast<std::int64_t>(source_.buffer().bytes / kWordBytes)};
  const std::array buffers{source_.buffer(), destination_};
  kernel_.launch(kernel_.plan(words), {.operands = buffers});
}

}  // namespace ptxgen::generator
