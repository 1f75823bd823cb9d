#include "integrations/python/core/launch.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "integrations/python/core/cuda.hpp"

namespace ptxgen::python {
namespace {

/// A copy keeps its address modulo this, so the kernel that was chosen for the array serves it.
constexpr std::uint64_t kKeptAlignment = 256;

}  // namespace

Launch::Launch(Kernel kernel, std::vector<std::int64_t> values, std::vector<std::size_t> sources, int device, Mode mode,
               bool constant_weights)
    : kernel_(std::move(kernel)),
      values_(std::move(values)),
      sources_(std::move(sources)),
      workspace_bytes_(kernel_.workspace_bytes(values_)),
      flags_(constant_weights && mode != Mode::Stage ? PTXGEN_LAUNCH_CONSTANT_WEIGHTS : 0),
      device_(device),
      mode_(mode) {}

void Launch::run(std::span<const Span> arrays, ptxgen_stream stream, List<double> scalars) const {
  if (std::ranges::any_of(sources_, [&](std::size_t source) { return source >= arrays.size(); }))
    throw Error(PTXGEN_INVALID_ARGUMENT, "the launch has too few arrays");
  const cuda::OnDevice on_device{device_};
  switch (mode_) {
    case Mode::Enqueue:
      return enqueue(arrays, workspace_bytes_ == 0 ? Span{} : arrays.back(), stream, scalars);
    case Mode::Wait:
      return finish(arrays, stream, scalars);
    case Mode::Stage:
      return stage(arrays, scalars);
  }
}

void Launch::enqueue(std::span<const Span> arrays, const Span& workspace, ptxgen_stream stream,
                     List<double> scalars) const {
  std::vector<ptxgen_device_buffer> operands;
  operands.reserve(sources_.size());
  for (const std::size_t source : sources_) operands.push_back({arrays[source].address, arrays[source].bytes});
  kernel_.launch(operands, values_, stream, {{workspace.address, workspace.bytes}, flags_, {}, scalars});
}

void Launch::finish(std::span<const Span> arrays, ptxgen_stream stream, List<double> scalars) const {
  std::optional<cuda::Memory> workspace;
  if (workspace_bytes_ != 0) workspace.emplace(device_, workspace_bytes_);
  enqueue(arrays, {.address = workspace ? workspace->address() : 0, .bytes = workspace_bytes_}, stream, scalars);
  cuda::wait_for(stream);
}

void Launch::stage(std::span<const Span> arrays, List<double> scalars) const {
  std::deque<cuda::Memory> memory;
  std::vector<Span> copies(arrays.size());
  for (const std::size_t source : sources_) {
    const Span& array = arrays[source];
    if (array.bytes == 0) continue;
    const std::uint64_t padding = array.lowest % kKeptAlignment;
    const std::uint64_t lowest = memory.emplace_back(device_, padding + array.bytes).address() + padding;
    copies[source] = {lowest + (array.address - array.lowest), lowest, array.bytes};
    // Outputs too, since what lies in their gaps must come back as it was.
    cuda::upload(lowest, array.lowest, array.bytes);
  }
  finish(copies, nullptr, scalars);
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    const std::int64_t role = kernel_.operand(i).role;
    const Span& array = arrays[sources_[i]];
    if (array.bytes != 0 && (role == PTXGEN_ROLE_OUTPUT || role == PTXGEN_ROLE_IN_OUT))
      cuda::download(array.lowest, copies[sources_[i]].lowest, array.bytes);
  }
}

}  // namespace ptxgen::python
