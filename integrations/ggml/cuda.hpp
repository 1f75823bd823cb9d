// The calls of the CUDA driver that the back end makes itself, declared here so that building needs no toolkit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

struct CUctx_st;
struct CUgraphExec_st;
struct CUstream_st;

namespace ptxgen::ggml::cuda {

using Address = std::uint64_t;

class Error : public std::runtime_error {
 public:
  Error(const std::string& message, bool lacks_memory) : std::runtime_error(message), out_of_memory(lacks_memory) {}

  bool out_of_memory;
};

/// It opens the driver, so call it once, before all else.
int device_count();
std::string device_name(int ordinal);
/// As "0000:c1:00.0".
std::string bus_id(int ordinal);

/// A device's primary context, which is never released.
class Context {
 public:
  explicit Context(int ordinal);

  /// Makes the context current while it lives. All that follows needs one.
  class Scope {
   public:
    explicit Scope(const Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();
  };

 private:
  CUctx_st* handle_ = nullptr;
};

void memory_info(std::size_t* free, std::size_t* total);

struct Release {
  void operator()(std::byte* device_memory) const;
  void operator()(CUstream_st* stream) const;
  void operator()(CUgraphExec_st* graph) const;
};

using Memory = std::unique_ptr<std::byte, Release>;
using Graph = std::unique_ptr<CUgraphExec_st, Release>;

Memory allocate(std::size_t bytes);
/// Host memory that copies reach at full speed, from any context.
void* allocate_pinned(std::size_t bytes);
void free_pinned(void* memory);

inline Address address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

/// Its calls only enqueue. It is not ordered with the default stream.
class Stream {
 public:
  Stream();

  void upload(Address to, const void* from, std::size_t bytes) const;
  void download(void* to, Address from, std::size_t bytes) const;
  void copy(Address to, Address from, std::size_t bytes) const;
  void fill_bytes(Address to, std::uint8_t value, std::size_t count) const;
  void fill_words(Address to, std::uint32_t value, std::size_t count) const;
  void launch(const Graph& graph) const;
  void synchronize() const;

  /// Records what `enqueue` puts in the stream, and runs none of it.
  Graph capture(const std::function<void()>& enqueue) const;

  CUstream_st* get() const { return handle_.get(); }

 private:
  std::unique_ptr<CUstream_st, Release> handle_;
};

}  // namespace ptxgen::ggml::cuda
