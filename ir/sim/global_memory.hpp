// Device memory, with a state for each byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>

namespace ptxgen::sim {

struct AddressRange {
  std::uint64_t base = 0;
  std::uint64_t bytes = 0;

  bool contains(std::uint64_t address, std::uint64_t length) const {
    return address - base <= bytes && length <= bytes - (address - base);
  }
};

/// Which kernels' results a read must not depend on.
enum class Reader : std::uint8_t {
  Ordinary,
  BeforeGridWait,  ///< Those of earlier launches that may still be running.
  NonCoherent,     ///< Those too, since ptxas moves such loads across the wait, and this launch's own.
};

class GlobalMemory {
 public:
  /// Addresses are multiples of 256, far apart, and never reused. Throws std::bad_alloc.
  std::uint64_t allocate(std::uint64_t bytes);
  void free(std::uint64_t base);
  std::optional<AddressRange> allocation_at(std::uint64_t address) const;

  // The host's side. Each throws a Fault unless its bytes lie in one allocation.
  void upload(std::uint64_t address, std::span<const std::byte> source);
  /// Bytes that nothing wrote come back as 0xFF.
  void download(std::uint64_t address, std::span<std::byte> target);
  void copy(std::uint64_t target, std::uint64_t source, std::uint64_t bytes);
  void fill(std::uint64_t address, std::span<const std::byte> pattern, std::uint64_t repeats);
  /// Puts bytes out of bounds for kernels until they are freed.
  void forbid(std::uint64_t address, std::uint64_t bytes);

  // A kernel's side. Each checks the access and returns where its bytes are.
  const std::byte* read(std::uint64_t address, std::uint32_t bytes, Reader reader);
  std::byte* write(std::uint64_t address, std::uint32_t bytes);

  /// On a GPU the launch might still be running, so what it wrote stays unsettled until `synchronize`.
  void end_launch();
  void synchronize();

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  /// Both arrays come from calloc, so that the untouched pages of a huge operand cost nothing.
  struct Allocation {
    AddressRange range;
    std::unique_ptr<std::byte, Free> data;
    std::unique_ptr<std::uint8_t, Free> states;
    std::set<std::uint64_t> unsettled_pages;  ///< Those that kernels wrote since the last `synchronize`.
  };

  struct View {
    std::byte* data;
    std::span<std::uint8_t> states;
  };

  View view(std::uint64_t address, std::uint64_t bytes);
  void look_up(std::uint64_t address, std::uint64_t bytes);
  void update_unsettled(std::uint8_t (*update)(std::uint8_t));

  std::map<std::uint64_t, Allocation> allocations_;
  Allocation* recent_ = nullptr;
  std::uint64_t next_address_ = std::uint64_t{0x7A} << 40;
};

}  // namespace ptxgen::sim
