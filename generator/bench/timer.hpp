#pragma once

#include <functional>
#include <memory>

#include "runtime/context.hpp"

namespace ptxgen::generator {

/// Times work on a stream of its own, with the GPU's clock.
class Timer {
 public:
  /// Samples are taken for about `sampling_us`, after half as long a warm-up.
  Timer(runtime::Context context, double sampling_us);

  runtime::cu::Stream stream() const;

  /// The median time, in microseconds, of what `enqueue` adds to the stream, after a warm-up.
  double median_us(const std::function<void()>& enqueue) const;

  /// The same, but `enqueue` is captured once and replayed as a graph, which takes the host out of the figure.
  double median_graph_us(const std::function<void()>& enqueue) const;

 private:
  /// Holds one of the driver's handles, and destroys it.
  using Owner = std::shared_ptr<void>;

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const;
  Owner own(void* handle, const char* destroy) const;
  Owner capture(const std::function<void()>& enqueue) const;
  double median_of(int samples, const std::function<void()>& enqueue) const;

  runtime::Context context_;
  double sampling_us_;
  Owner stream_;
};

}  // namespace ptxgen::generator
