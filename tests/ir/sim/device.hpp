// Runs PTX through a driver, simulated or real.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace ptxgen::test {

using Words = std::vector<std::uint32_t>;

/// A tensor map over a kernel's input or output. Axes are listed innermost first, and strides start at the second.
struct Tensor {
  unsigned element_bytes = 1;
  std::vector<std::uint64_t> extents;
  std::vector<std::uint64_t> strides;
  std::vector<std::uint32_t> box;
  unsigned swizzle_bytes = 0;
  bool is_output = false;
};

struct alignas(128) EncodedMap {
  std::array<char, 128> bytes{};
};

/// A module whose entry `k` has the parameters (u64 in, u64 out, u32 word), and then a map for each tensor.
struct Kernel {
  std::string text;
  unsigned threads = 32;
  unsigned shared_bytes = 0;
  unsigned blocks = 1;
  bool programmatic = false;
  std::vector<Tensor> tensors;
};

inline constexpr std::uint32_t kWordParameter = 0xC0FFEE11;

struct DriverError : std::runtime_error {
  DriverError(int code, const std::string& text) : std::runtime_error{text}, result{code} {}

  int result;
};

class Device {
 public:
  using Resolver = std::function<void*(const char*)>;

  /// Makes the primary context of device 0 current.
  explicit Device(Resolver resolver);

  /// The arguments must have the entry point's exact types.
  template <class... Arguments>
  int try_call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(symbol(name))(arguments...);
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    check(try_call(name, arguments...), name);
  }

  int attribute(int number) const;
  int compute_capability() const;

  std::uint64_t allocate(std::size_t bytes) const;
  std::uint64_t upload(const Words& words) const;
  Words download(std::uint64_t address, std::size_t words) const;

  int try_encode(const Tensor& tensor, std::uint64_t base, void* map) const;

  /// Gives the function, with its shared memory allowed. The module stays loaded.
  void* load(const Kernel& kernel) const;
  void launch(const Kernel& kernel, std::uint64_t in, std::uint64_t out) const;

  /// The output starts as zeros.
  Words run(const Kernel& kernel, const Words& input, std::size_t output_words) const;

 private:
  void* symbol(const char* name) const;
  void check(int result, const std::string& detail) const;

  Resolver resolver_;
};

/// The linked-in simulator as this card, with no fault.
Device simulator(int compute_capability = 90);

}  // namespace ptxgen::test
