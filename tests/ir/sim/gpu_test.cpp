// Holds the simulator against the real GPU.
#include <bit>
#include <cmath>
#include <dlfcn.h>
#include <map>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "../../skip.hpp"
#include "form_inputs.hpp"
#include "form_kernel.hpp"
#include "hopper_kernels.hpp"
#include "ir/sim/driver/abi.hpp"

namespace ptxgen::test {
namespace {

using ptx::Op;
using ptx::Type;

constexpr unsigned kBlocks = 128, kThreads = kBlocks * kFormKernelThreads;
constexpr int kMismatchesShown = 3;

Device open_gpu() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) skip_program("there is no CUDA driver");
  try {
    return Device{[library](const char* name) { return dlsym(library, name); }};
  } catch (const DriverError& error) {
    skip_program(error.what());
  }
}

bool can_load(const Device& gpu, const Kernel& kernel) {
  void* module = nullptr;
  const int result = simulator(gpu.compute_capability()).try_call("cuModuleLoadData", &module, kernel.text.c_str());
  if (result == sim::abi::ERROR_NO_BINARY_FOR_GPU) return false;
  return gpu.try_call("cuModuleLoadData", &module, kernel.text.c_str()) != sim::abi::ERROR_UNSUPPORTED_PTX_VERSION;
}

/// Hides what PTX leaves open: which NaN a result is, and the sign of an MMA's zero.
std::uint64_t specified_bits(const ptx::Form& form, Type type, std::uint64_t value) {
  if (type == Type::BF16x2 || type == Type::F16x2) {
    const Type half = type == Type::F16x2 ? Type::F16 : Type::BF16;
    return specified_bits(form, half, value >> 16) << 16 | specified_bits(form, half, value & 0xFFFF);
  }
  if (!is_float(type)) return value;
  const std::uint64_t magnitude = value & mask(type) >> 1;
  const std::uint64_t infinity = type == Type::F64   ? 0x7FF0000000000000
                                 : type == Type::F32 ? 0x7F800000
                                 : type == Type::F16 ? 0x7C00
                                                     : 0x7F80;
  if (magnitude > infinity) return mask(type);
  return magnitude == 0 && form.effect == ptx::Effect::Collective ? 0 : value;
}

/// An approximation may differ in its last bits, and so be flushed to zero where the other is the least normal number.
bool are_near(const ptx::Form& form, std::uint64_t a, std::uint64_t b) {
  if (form.op == Op::Log2 || form.op == Op::Tanh) {
    const auto number = [](std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); };
    const float size = std::abs(number(a)), error = std::abs(number(a) - number(b));
    return error <= (form.op == Op::Tanh ? 0x1p-11F * size : 0x1p-22F * std::max(size, 1.0F));
  }
  constexpr std::uint64_t kLeastNormal = 0x0080'0000;
  const std::uint64_t distance = std::max(a, b) - std::min(a, b);
  return form.spelling.find(".approx") != std::string::npos &&
         (distance <= 2 || (distance == kLeastNormal && (a & b & 0x7FFF'FFFF) == 0));
}

struct Records {
  Words words;
  std::size_t operands;

  std::uint64_t at(std::size_t thread, std::size_t operand) const {
    const std::size_t word = 2 * (thread * operands + operand);
    return std::uint64_t{words[word + 1]} << 32 | words[word];
  }
};

/// The sources of one result. For an MMA those are a row of A and a column of B, as registers in the order of k, and C.
std::string describe_sources(const ptx::Form& form, const Records& input, unsigned thread, unsigned result) {
  std::string text;
  if ((form.op != Op::MmaM16N8K16 && form.op != Op::MmaM16N8K32) || form.slots[1].count != 4) {
    for (std::size_t operand = 0; const ptx::Slot& slot : operand_slots(form)) {
      if (!is_result(slot.role)) text += fmt::format(" {:#x}", input.at(thread, operand));
      ++operand;
    }
    return text;
  }
  const unsigned row_lane = thread / 4 * 4, column_lane = thread / 32 * 32 + (thread % 4 * 2 + result % 2) * 4;
  text += "\n    A";
  for (unsigned i = 0; i < 8; ++i)
    text += fmt::format(" {:08x}", input.at(row_lane + i % 4, 4 + result / 2 + i / 4 * 2));
  text += "\n    B";
  for (unsigned i = 0; i < 8; ++i) text += fmt::format(" {:08x}", input.at(column_lane + i % 4, 8 + i / 4));
  return text + fmt::format("\n    C {:08x}", input.at(thread, 10 + result));
}

/// Empty if the two agree.
std::string describe_mismatches(const ptx::Form& form, const Records& input, const Records& real,
                                const Records& simulated) {
  const std::vector<ptx::Slot> slots = operand_slots(form);
  std::map<std::string_view, int> counts;
  std::string text;
  for (unsigned thread = 0; thread < kThreads; ++thread) {
    for (unsigned result = 0; result < slots.size() && is_result(slots[result].role); ++result) {
      const std::uint64_t want = real.at(thread, result), got = simulated.at(thread, result);
      if (specified_bits(form, slots[result].type, want) == specified_bits(form, slots[result].type, got)) continue;
      if (are_near(form, want, got)) continue;
      const char* const kind = form.op == Op::MmaM16N8K16 ? mma_input_kind(thread / 32) : "any input";
      if (++counts[kind] > kMismatchesShown) continue;
      text += fmt::format("\n  {}, thread {}, result {}: GPU {:#x}, simulator {:#x}, from{}", kind, thread, result,
                          want, got, describe_sources(form, input, thread, result));
    }
  }
  for (const auto& [kind, count] : counts) text += fmt::format("\n  {} mismatches for {}", count, kind);
  return text;
}

TEST_CASE("forms that touch registers only give the GPU's bits") {
  const Device gpu = open_gpu(), sim = simulator(gpu.compute_capability());
  for (const ptx::Form& form : ptx::forms()) {
    if (!has_comparable_results(form) || form.sm > gpu.compute_capability()) continue;
    const Records input{form_inputs(form, kThreads), operand_slots(form).size()};
    for (int variant = 0; variant < immediate_variants(form); ++variant) {
      const Kernel kernel = form_kernel(form, variant, kBlocks);
      const Records real{gpu.run(kernel, input.words, input.words.size()), input.operands};
      const Records simulated{sim.run(kernel, input.words, input.words.size()), input.operands};
      const std::string mismatches = describe_mismatches(form, input, real, simulated);
      CHECK_MESSAGE(mismatches.empty(), fmt::format("{}, variant {}{}", form.spelling, variant, mismatches));
    }
  }
}

TEST_CASE("kernels with memory and synchronisation give the GPU's bits") {
  const Device gpu = open_gpu(), sim = simulator(gpu.compute_capability());
  for (const Sample& sample : samples()) {
    CAPTURE(sample.name);
    if (!can_load(gpu, sample.kernel)) {
      MESSAGE("left out: it is for another card, or the driver is too old");
      continue;
    }
    const Words real = gpu.run(sample.kernel, sample.input, sample.expected.size());
    const Words simulated = sim.run(sample.kernel, sample.input, sample.expected.size());
    std::string mismatches;
    int count = 0;
    for (std::size_t word = 0; word < real.size(); ++word) {
      const bool both_zero = ((real[word] | simulated[word]) << 1) == 0 && sample.name.starts_with("wgmma");
      if (real[word] == simulated[word] || both_zero || ++count > kMismatchesShown) continue;
      mismatches += fmt::format("\n  word {}: GPU {:#x}, simulator {:#x}", word, real[word], simulated[word]);
    }
    CHECK_MESSAGE(count == 0, fmt::format("{} of {} words differ{}", count, real.size(), mismatches));
  }
}

TEST_CASE("wgmma rounds as the GPU does, to within the last place that it keeps of the largest sum") {
  const Device gpu = open_gpu(), sim = simulator(gpu.compute_capability());
  for (const ptx::Form& form : ptx::forms()) {
    if (!is_warpgroup_mma(form) || form.width != 256) continue;
    const Sample sample = product_sample({.opcode = form, .values = Product::Values::Fractions});
    if (!can_load(gpu, sample.kernel)) continue;
    const Words real = gpu.run(sample.kernel, sample.input, sample.expected.size());
    const Words simulated = sim.run(sample.kernel, sample.input, sample.expected.size());
    float largest = 0, furthest = 0;
    int different = 0;
    for (std::size_t word = 0; word < real.size(); ++word) {
      const auto want = std::bit_cast<float>(real[word]), got = std::bit_cast<float>(simulated[word]);
      REQUIRE(std::isfinite(want - got));
      largest = std::max(largest, std::abs(want));
      furthest = std::max(furthest, std::abs(want - got));
      different += want != got ? 1 : 0;
    }
    const float tolerance = std::ldexp(largest, form.source == Type::E4M3 ? -13 : -23);
    MESSAGE(fmt::format("{}: {} of {} sums differ, by at most {}; the tolerance is {}", sample.name, different,
                        real.size(), furthest, tolerance));
    CHECK(furthest <= tolerance);
  }
}

}  // namespace
}  // namespace ptxgen::test
