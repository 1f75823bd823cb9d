// The ptxgen runtime for C++17 and later. Each call is that of ptxgen.h, which documents it; a failure throws Error.
#ifndef PTXGEN_HPP
#define PTXGEN_HPP

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ptxgen.h"

namespace ptxgen {

class Error : public std::runtime_error {
 public:
  Error(ptxgen_status status, const char* message) : std::runtime_error(message), status_(status) {}

  ptxgen_status status() const noexcept { return status_; }

 private:
  ptxgen_status status_;
};

namespace detail {

inline void check(ptxgen_status status) {
  if (status != PTXGEN_OK) throw Error(status, ptxgen_last_error());
}

/// Calls a function whose last parameter is its result.
template <class Result, class Function, class... Arguments>
Result result_of(Function function, Arguments... arguments) {
  Result result{};
  if constexpr (std::is_class_v<Result>) result.struct_size = sizeof result;
  check(function(arguments..., &result));
  return result;
}

}  // namespace detail

/// A parameter that borrows a braced list, an array or a contiguous container for the length of a call.
template <class Item>
class List {
 public:
  List() = default;
  List(std::initializer_list<Item> items) noexcept : List(std::data(items), items.size()) {}
  List(const Item* data, std::size_t size) noexcept : data_(data), size_(size) {}

  template <class Range,
            class = std::enable_if_t<std::is_same_v<decltype(std::data(std::declval<const Range&>())), const Item*> ||
                                     std::is_same_v<decltype(std::data(std::declval<const Range&>())), Item*>>>
  List(const Range& items) noexcept : List(std::data(items), std::size(items)) {}

  const Item* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return size_; }

 private:
  const Item* data_ = nullptr;
  std::size_t size_ = 0;
};

/// One for each of a kernel's launch variables.
using Values = List<std::int64_t>;

/// For device memory that is known by a pointer, as from cudaMalloc.
inline ptxgen_device_buffer device_buffer(const void* pointer, std::uint64_t bytes) noexcept {
  return {reinterpret_cast<std::uintptr_t>(pointer), bytes};
}

/// Admitted weights. Only Kernel::admit and BankBuilder::seal make one, and only a launch can reach its memory.
class Bank {
 public:
  ptxgen_bank_info describe() const { return detail::result_of<ptxgen_bank_info>(ptxgen_bank_describe, handle_.get()); }

 private:
  friend class BankBuilder;
  friend class Kernel;

  struct Close {
    void operator()(ptxgen_bank* bank) const noexcept { ptxgen_bank_close(bank); }
  };

  explicit Bank(ptxgen_bank* handle) noexcept : handle_(handle) {}

  std::unique_ptr<ptxgen_bank, Close> handle_;
};

/// A bank that is admitted expert by expert. Kernel::begin_bank makes one.
class BankBuilder {
 public:
  /// `operands` has an entry for each of the kernel's operands, and `{}` serves for those that are not weights.
  void admit(std::size_t expert, List<ptxgen_host_buffer> operands, ptxgen_stream stream) {
    detail::check(ptxgen_bank_admit_expert(bank_.handle_.get(), expert, operands.data(), operands.size(), stream));
  }

  /// Leaves the builder empty, unless it throws.
  Bank seal() {
    detail::check(ptxgen_bank_seal(bank_.handle_.get()));
    return std::move(bank_);
  }

 private:
  friend class Kernel;

  explicit BankBuilder(ptxgen_bank* handle) noexcept : bank_(handle) {}

  Bank bank_;
};

/// Both in values, with one number for each axis.
struct OperandShape {
  std::vector<std::int64_t> extents;
  std::vector<std::int64_t> strides;
};

/// These two may gain members at their end.
struct AdmitOptions {
  const ptxgen_allocator* allocator = nullptr;
};

struct LaunchOptions {
  ptxgen_device_buffer workspace = {};
  std::uint64_t flags = 0;
  List<float> scalars = {};          ///< Borrowed, so a braced list lasts only if the options are written in the call.
  List<double> double_scalars = {};  ///< In their place.
};

/// Keeps its bundle open. Copies share one kernel.
class Kernel {
 public:
  ptxgen_kernel_info describe() const { return detail::result_of<ptxgen_kernel_info>(ptxgen_kernel_describe, get()); }

  ptxgen_operand_info operand(std::size_t index) const {
    return detail::result_of<ptxgen_operand_info>(ptxgen_kernel_operand, get(), index);
  }

  ptxgen_variable_info variable(std::size_t index) const {
    return detail::result_of<ptxgen_variable_info>(ptxgen_kernel_variable, get(), index);
  }

  ptxgen_scalar_info scalar(std::size_t index) const {
    return detail::result_of<ptxgen_scalar_info>(ptxgen_kernel_scalar, get(), index);
  }

  OperandShape operand_shape(std::size_t index, Values values) const {
    OperandShape shape;
    const auto fill = [&] {
      return detail::result_of<std::size_t>(ptxgen_kernel_operand_shape, get(), index, values.data(), values.size(),
                                            shape.extents.data(), shape.strides.data(), shape.extents.size());
    };
    const std::size_t rank = fill();
    shape.extents.resize(rank);
    shape.strides.resize(rank);
    fill();
    return shape;
  }

  std::uint64_t operand_bytes(std::size_t index, Values values) const {
    return detail::result_of<std::uint64_t>(ptxgen_kernel_operand_bytes, get(), index, values.data(), values.size());
  }

  std::uint64_t workspace_bytes(Values values) const {
    return detail::result_of<std::uint64_t>(ptxgen_kernel_workspace_bytes, get(), values.data(), values.size());
  }

  /// The strides with which the input already is the output, if there are any.
  std::optional<std::vector<std::int64_t>> view(Values values) const {
    std::size_t rank = 0;
    const ptxgen_status status = ptxgen_kernel_view(get(), values.data(), values.size(), nullptr, 0, &rank);
    if (status == PTXGEN_NOT_FOUND) return std::nullopt;
    detail::check(status);
    std::vector<std::int64_t> strides(rank);
    detail::check(ptxgen_kernel_view(get(), values.data(), values.size(), strides.data(), strides.size(), &rank));
    return strides;
  }

  /// Here and below, `operands` has an entry for each operand, and `{}` serves for those that are not weights.
  void check_weights(List<ptxgen_host_buffer> operands, Values values) const {
    const ptxgen_weights request = weights(operands, values, nullptr);
    detail::check(ptxgen_weights_check(get(), &request));
  }

  void check_expert(std::size_t expert, List<ptxgen_host_buffer> operands, Values values) const {
    const ptxgen_weights request = weights(operands, values, nullptr);
    detail::check(ptxgen_weights_check_expert(get(), &request, expert));
  }

  std::uint64_t fingerprint(List<ptxgen_host_buffer> operands, Values values) const {
    const ptxgen_weights request = weights(operands, values, nullptr);
    return detail::result_of<std::uint64_t>(ptxgen_weights_fingerprint, get(), &request);
  }

  Bank admit(List<ptxgen_host_buffer> operands, Values values, ptxgen_stream stream,
             const AdmitOptions& options = {}) const {
    const ptxgen_weights request = weights(operands, values, options.allocator);
    return Bank(detail::result_of<ptxgen_bank*>(ptxgen_weights_admit, get(), &request, stream));
  }

  BankBuilder begin_bank(Values values, ptxgen_stream stream, const AdmitOptions& options = {}) const {
    return BankBuilder(detail::result_of<ptxgen_bank*>(ptxgen_bank_begin, get(), values.data(), values.size(),
                                                       options.allocator, stream));
  }

  void prepare(ptxgen_stream stream) const { detail::check(ptxgen_kernel_prepare(get(), stream)); }

  void launch(List<ptxgen_device_buffer> operands, Values values, ptxgen_stream stream,
              const LaunchOptions& options = {}) const {
    enqueue(nullptr, operands, values, stream, options);
  }

  /// The weights' entries in `operands` are `{}`.
  void launch(const Bank& bank, List<ptxgen_device_buffer> operands, Values values, ptxgen_stream stream,
              const LaunchOptions& options = {}) const {
    enqueue(bank.handle_.get(), operands, values, stream, options);
  }

  ptxgen_kernel* get() const noexcept { return handle_.get(); }

 private:
  friend class Bundle;

  Kernel(const std::shared_ptr<ptxgen_bundle>& bundle, ptxgen_kernel* handle) noexcept : handle_(bundle, handle) {}

  static ptxgen_weights weights(List<ptxgen_host_buffer> operands, Values values, const ptxgen_allocator* allocator) {
    return {sizeof(ptxgen_weights), operands.data(), operands.size(), values.data(), values.size(), allocator};
  }

  void enqueue(const ptxgen_bank* bank, List<ptxgen_device_buffer> operands, Values values, ptxgen_stream stream,
               const LaunchOptions& options) const {
    const ptxgen_launch request{sizeof request,
                                operands.data(),
                                operands.size(),
                                values.data(),
                                values.size(),
                                bank,
                                options.workspace,
                                options.flags,
                                options.scalars.data(),
                                options.scalars.size() + options.double_scalars.size(),
                                options.double_scalars.data()};
    detail::check(ptxgen_kernel_launch(get(), &request, stream));
  }

  std::shared_ptr<ptxgen_kernel> handle_;
};

struct LinearMatch {
  Kernel kernel;
  std::vector<std::int64_t> values;
};

/// Copies share one bundle, which closes with the last of them and of its kernels.
class Bundle {
 public:
  /// Takes the handle over.
  explicit Bundle(ptxgen_bundle* handle) : handle_(handle, ptxgen_bundle_close) {}

  static Bundle open(const std::string& folder) {
    return Bundle(detail::result_of<ptxgen_bundle*>(ptxgen_bundle_open, folder.c_str()));
  }

  static Bundle open_memory(List<ptxgen_file> files) {
    return Bundle(detail::result_of<ptxgen_bundle*>(ptxgen_bundle_open_memory, files.data(), files.size()));
  }

  std::vector<ptxgen_file> files() const {
    const ptxgen_file* first = nullptr;
    const auto count = detail::result_of<std::size_t>(ptxgen_bundle_files, get(), &first);
    return {first, first + count};
  }

  Kernel find(const std::string& name) const {
    return {handle_, detail::result_of<ptxgen_kernel*>(ptxgen_bundle_find, get(), name.c_str())};
  }

  std::vector<Kernel> find_tensor(const std::string& tensor) const {
    std::vector<ptxgen_kernel*> handles;
    const auto fill = [&] {
      return detail::result_of<std::size_t>(ptxgen_bundle_find_tensor, get(), tensor.c_str(), handles.data(),
                                            handles.size());
    };
    handles.resize(fill());
    fill();
    std::vector<Kernel> found;
    found.reserve(handles.size());
    for (ptxgen_kernel* const handle : handles) found.push_back({handle_, handle});
    return found;
  }

  std::vector<Kernel> kernels() const {
    const auto count = detail::result_of<std::size_t>(ptxgen_bundle_kernel_count, get());
    std::vector<Kernel> all;
    all.reserve(count);
    for (std::size_t i = 0; i < count; ++i) {
      all.push_back({handle_, detail::result_of<ptxgen_kernel*>(ptxgen_bundle_kernel, get(), i)});
    }
    return all;
  }

  /// Sets the shape's `struct_size` itself.
  LinearMatch find_linear(ptxgen_linear_shape shape) const {
    shape.struct_size = sizeof shape;
    const auto match = detail::result_of<ptxgen_linear_match>(ptxgen_bundle_find_linear, get(), &shape);
    return {{handle_, match.kernel}, {match.values, match.values + match.value_count}};
  }

  void prepare(ptxgen_stream stream) const { detail::check(ptxgen_bundle_prepare(get(), stream)); }
  void prepare_rows(Values rows, ptxgen_stream stream) const {
    detail::check(ptxgen_bundle_prepare_rows(get(), rows.data(), rows.size(), stream));
  }

  ptxgen_bundle* get() const noexcept { return handle_.get(); }

 private:
  std::shared_ptr<ptxgen_bundle> handle_;
};

inline const char* version() noexcept { return ptxgen_version(); }

inline std::vector<ptxgen_format_info> formats() {
  std::vector<ptxgen_format_info> all(detail::result_of<std::size_t>(ptxgen_format_count));
  for (std::size_t i = 0; i < all.size(); ++i)
    all[i] = detail::result_of<ptxgen_format_info>(ptxgen_format_describe, i);
  return all;
}

inline void use_driver(const std::string& path) { detail::check(ptxgen_use_driver(path.c_str())); }

inline const char* best_target(ptxgen_stream stream) {
  return detail::result_of<const char*>(ptxgen_best_target, stream);
}

inline void collect() noexcept { ptxgen_collect(); }

inline void set_plan_cache_limit(std::uint64_t bytes) noexcept { ptxgen_plan_cache_set_limit(bytes); }

inline ptxgen_counters counters() { return detail::result_of<ptxgen_counters>(ptxgen_counters_read); }

inline std::vector<ptxgen_route_counter> route_counters() {
  std::vector<ptxgen_route_counter> routes(counters().route_count);
  for (std::size_t i = 0; i < routes.size(); ++i) {
    routes[i] = detail::result_of<ptxgen_route_counter>(ptxgen_counters_route, i);
  }
  return routes;
}

inline void reset_counters() noexcept { ptxgen_counters_reset(); }

}  // namespace ptxgen

#endif
