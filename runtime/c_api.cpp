#include <algorithm>
#include <array>
#include <deque>
#include <list>
#include <mutex>
#include <new>
#include <shared_mutex>

#include "ptxgen.h"
#include "runtime/model/admission.hpp"
#include "runtime/model/fail.hpp"
#include "runtime/prepared_kernel.hpp"

using namespace ptxgen;
using model::fail;
using model::Status;

struct ptxgen_kernel {
  ptxgen_kernel(const runtime::Bundle& bundle, const model::Kernel& kernel) : model(kernel), bundle_(bundle) {}

  const runtime::PreparedKernel& prepare(runtime::cu::Stream stream) {
    const auto context = runtime::Context::of(runtime::Driver::system(), stream);
    if (const auto* found = find(context)) return *found;
    if (context.is_capturing(stream)) {
      fail(Status::Capturing,
           "kernel '{}' cannot be loaded during a capture; call ptxgen_kernel_prepare before it begins", model.name);
    }
    // Compiling takes long, so it holds up other threads that need a compile, but no launch in another context.
    const std::lock_guard compiling(compile_mutex_);
    if (const auto* found = find(context)) return *found;
    std::list<runtime::PreparedKernel> fresh;
    fresh.emplace_back(context, bundle_, model.name);
    const std::unique_lock writing(list_mutex_);
    prepared_.splice(prepared_.end(), fresh);
    return prepared_.back();
  }

  const model::Kernel& model;

 private:
  const runtime::PreparedKernel* find(const runtime::Context& context) {
    const std::shared_lock reading(list_mutex_);
    const auto found = std::ranges::find(prepared_, context, &runtime::PreparedKernel::context);
    return found == prepared_.end() ? nullptr : &*found;
  }

  const runtime::Bundle& bundle_;
  std::mutex compile_mutex_;
  std::shared_mutex list_mutex_;
  std::list<runtime::PreparedKernel> prepared_;  ///< One for each context; none is ever removed.
};

struct ptxgen_bundle {
  explicit ptxgen_bundle(runtime::Bundle opened) : bundle(std::move(opened)) {
    for (const model::Kernel& kernel : bundle.manifest().kernels) kernels.emplace_back(bundle, kernel);
  }

  runtime::Bundle bundle;
  std::deque<ptxgen_kernel> kernels;  ///< In the manifest's order.
};

struct ptxgen_bank {
  runtime::Bank bank;
};

namespace {

template <auto kInternal, int kPublic>
constexpr bool kSame = static_cast<int>(kInternal) == kPublic;

static_assert(kSame<Status::InvalidArgument, PTXGEN_INVALID_ARGUMENT> && kSame<Status::NotFound, PTXGEN_NOT_FOUND> &&
              kSame<Status::BadBundle, PTXGEN_BAD_BUNDLE> && kSame<Status::BadWeights, PTXGEN_BAD_WEIGHTS> &&
              kSame<Status::WrongContext, PTXGEN_WRONG_CONTEXT> && kSame<Status::Capturing, PTXGEN_CAPTURING> &&
              kSame<Status::NoDriver, PTXGEN_NO_DRIVER> && kSame<Status::NoDevice, PTXGEN_NO_DEVICE> &&
              kSame<Status::DriverTooOld, PTXGEN_DRIVER_TOO_OLD> && kSame<Status::NoTarget, PTXGEN_NO_TARGET> &&
              kSame<Status::Jit, PTXGEN_JIT_FAILED> && kSame<Status::OutOfMemory, PTXGEN_OUT_OF_MEMORY> &&
              kSame<Status::Driver, PTXGEN_DRIVER_FAILED> && kSame<Status::System, PTXGEN_SYSTEM_FAILED>);
static_assert(kSame<model::OperandRole::Input, PTXGEN_ROLE_INPUT> &&
              kSame<model::OperandRole::Weight, PTXGEN_ROLE_WEIGHT> &&
              kSame<model::OperandRole::Output, PTXGEN_ROLE_OUTPUT>);

// A plain array: recording an error must not fail, and must work from handlers that run at exit.
thread_local std::array<char, 4096> last_error;

ptxgen_status record(Status status, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return static_cast<ptxgen_status>(status);
}

template <class Body>
ptxgen_status guarded(Body body) noexcept {
  try {
    body();
    return PTXGEN_OK;
  } catch (const model::Error& error) {
    return record(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return record(Status::OutOfMemory, "the host is out of memory");
  } catch (const std::exception& error) {
    return record(Status::System, error.what());
  }
}

template <class T>
T& required(T* pointer, std::string_view name) {
  if (!pointer) fail(Status::InvalidArgument, "'{}' is null", name);
  return *pointer;
}

template <class T>
std::span<const T> array(const T* items, std::size_t count, std::string_view name) {
  return count == 0 ? std::span<const T>() : std::span(&required(items, name), count);
}

template <class Handle>
Handle*& cleared(Handle** result, std::string_view name) {
  return required(result, name) = nullptr;
}

/// The bytes of a caller's struct that lie beyond the fields of this release's.
template <class Struct>
auto newer_fields(Struct* given, std::string_view name) {
  const std::size_t size = required(given, name).struct_size;
  if (size < sizeof(Struct)) fail(Status::InvalidArgument, "set '{}->struct_size' to the size of the struct", name);
  using Byte = std::conditional_t<std::is_const_v<Struct>, const std::byte, std::byte>;
  return std::span(reinterpret_cast<Byte*>(given), size).subspan(sizeof(Struct));
}

template <class Struct>
const Struct& read_struct(const Struct* given, std::string_view name) {
  if (std::ranges::any_of(newer_fields(given, name), [](std::byte byte) { return byte != std::byte{0}; })) {
    fail(Status::InvalidArgument, "'{}' sets fields that this runtime does not know; upgrade the runtime", name);
  }
  return *given;
}

template <class Struct>
void write_info(Struct* given, Struct info) {
  std::ranges::fill(newer_fields(given, "info"), std::byte{0});
  info.struct_size = given->struct_size;
  *given = info;
}

const model::Kernel& model_of(const ptxgen_kernel* kernel) { return required(kernel, "kernel").model; }

template <class Item>
const Item& item_at(const std::vector<Item>& items, std::size_t index, std::string_view what) {
  if (index >= items.size())
    fail(Status::InvalidArgument, "there is no {} {}; the kernel has {}", what, index, items.size());
  return items[index];
}

struct HostWeights {
  model::Values values;
  std::span<const std::byte> codes;
  std::span<const std::byte> scales;
};

HostWeights read_weights(const model::Kernel& kernel, const ptxgen_weights* given) {
  const ptxgen_weights& weights = read_struct(given, "weights");
  const auto buffers = array(weights.operands, weights.operand_count, "weights->operands");
  if (buffers.size() != kernel.operands.size()) {
    fail(Status::InvalidArgument, "kernel '{}' has {} operands, but {} were given", kernel.name, kernel.operands.size(),
         buffers.size());
  }
  std::vector<std::span<const std::byte>> planes;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (kernel.operands[i].role != model::OperandRole::Weight) continue;
    planes.push_back(array(static_cast<const std::byte*>(buffers[i].data), buffers[i].bytes, kernel.operands[i].name));
  }
  planes.resize(2);
  return {array(weights.values, weights.value_count, "weights->values"), planes[0], planes[1]};
}

}  // namespace

const char* ptxgen_last_error() { return last_error.data(); }

ptxgen_status ptxgen_bundle_open(const char* folder, ptxgen_bundle** bundle) {
  return guarded([&] {
    auto& result = cleared(bundle, "bundle");
    result = new ptxgen_bundle(runtime::Bundle::open(&required(folder, "folder")));
  });
}

ptxgen_status ptxgen_bundle_open_memory(const ptxgen_file* files, size_t file_count, ptxgen_bundle** bundle) {
  return guarded([&] {
    auto& result = cleared(bundle, "bundle");
    runtime::Bundle::Files contents;
    for (const ptxgen_file& file : array(files, file_count, "files")) {
      const std::string path = &required(file.path, "path");
      const auto text = array(static_cast<const char*>(file.data), file.bytes, path);
      if (!contents.try_emplace(path, text.begin(), text.end()).second) {
        fail(Status::InvalidArgument, "two files are named {}", path);
      }
    }
    result = new ptxgen_bundle(runtime::Bundle::from_files(std::move(contents)));
  });
}

void ptxgen_bundle_close(ptxgen_bundle* bundle) { delete bundle; }

ptxgen_status ptxgen_bundle_find(ptxgen_bundle* bundle, const char* name, ptxgen_kernel** kernel) {
  return guarded([&] {
    auto& result = cleared(kernel, "kernel");
    const runtime::Bundle& contents = required(bundle, "bundle").bundle;
    result = &bundle->kernels[&contents.find(&required(name, "name")) - contents.manifest().kernels.data()];
  });
}

ptxgen_status ptxgen_kernel_describe(const ptxgen_kernel* kernel, ptxgen_kernel_info* info) {
  return guarded([&] {
    const model::Kernel& model = model_of(kernel);
    write_info(
        info,
        {.name = model.name.c_str(), .operand_count = model.operands.size(), .variable_count = model.variables.size()});
  });
}

ptxgen_status ptxgen_kernel_operand(const ptxgen_kernel* kernel, size_t index, ptxgen_operand_info* info) {
  return guarded([&] {
    const model::Operand& operand = item_at(model_of(kernel).operands, index, "operand");
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the view is of a whole literal.
    const char* const element = model::info(operand.element).name.data();
    write_info(info, {.name = operand.name.c_str(),
                      .element = element,
                      .role = static_cast<std::int64_t>(operand.role),
                      .alignment = static_cast<std::uint64_t>(operand.alignment)});
  });
}

ptxgen_status ptxgen_kernel_variable(const ptxgen_kernel* kernel, size_t index, ptxgen_variable_info* info) {
  return guarded([&] {
    const auto& [name, min, max, multiple_of] = item_at(model_of(kernel).variables, index, "variable");
    write_info(info, {.name = name.c_str(), .min = min, .max = max, .multiple_of = multiple_of});
  });
}

ptxgen_status ptxgen_kernel_operand_bytes(const ptxgen_kernel* kernel, size_t index, const int64_t* values,
                                          size_t value_count, uint64_t* bytes) {
  return guarded([&] {
    const auto layouts = model::operand_layouts(model_of(kernel), array(values, value_count, "values"));
    required(bytes, "bytes") = item_at(layouts, index, "operand").bytes;
  });
}

ptxgen_status ptxgen_kernel_workspace_bytes(const ptxgen_kernel* kernel, const int64_t* values, size_t value_count,
                                            uint64_t* bytes) {
  return guarded([&] {
    const model::Values sizes = array(values, value_count, "values");
    required(bytes, "bytes") = model::workspace_bytes(model_of(kernel), sizes);
  });
}

ptxgen_status ptxgen_kernel_view(const ptxgen_kernel* kernel, const int64_t* values, size_t value_count,
                                 int64_t* strides, size_t capacity, size_t* rank) {
  return guarded([&] {
    const model::Values sizes = array(values, value_count, "values");
    const std::vector<std::int64_t> view = model::view_strides(model_of(kernel), sizes);
    required(rank, "rank") = view.size();
    if (capacity > 0) std::copy_n(view.begin(), std::min(capacity, view.size()), &required(strides, "strides"));
  });
}

ptxgen_status ptxgen_weights_check(const ptxgen_kernel* kernel, const ptxgen_weights* weights) {
  return guarded([&] {
    const auto [values, codes, scales] = read_weights(model_of(kernel), weights);
    model::check_weights(model::weight_geometry(kernel->model, values), codes, scales);
  });
}

ptxgen_status ptxgen_weights_admit(const ptxgen_kernel* kernel, const ptxgen_weights* weights, ptxgen_stream stream,
                                   ptxgen_bank** bank) {
  return guarded([&] {
    auto& result = cleared(bank, "bank");
    const auto [values, codes, scales] = read_weights(model_of(kernel), weights);
    const auto context = runtime::Context::of(runtime::Driver::system(), stream);
    result = new ptxgen_bank{runtime::Bank::admit(context, kernel->model, values, codes, scales, stream)};
  });
}

void ptxgen_bank_close(ptxgen_bank* bank) { delete bank; }

ptxgen_status ptxgen_kernel_prepare(ptxgen_kernel* kernel, ptxgen_stream stream) {
  return guarded([&] { required(kernel, "kernel").prepare(stream); });
}

ptxgen_status ptxgen_kernel_launch(ptxgen_kernel* kernel, const ptxgen_launch* launch, ptxgen_stream stream) {
  return guarded([&] {
    const ptxgen_launch& given = read_struct(launch, "launch");
    if ((given.flags & ~std::uint64_t{PTXGEN_LAUNCH_CONSTANT_WEIGHTS}) != 0) {
      fail(Status::InvalidArgument, "'launch' sets flags that this runtime does not know; upgrade the runtime");
    }
    std::vector<runtime::Buffer> operands;
    for (const auto& [address, bytes] : array(given.operands, given.operand_count, "launch->operands")) {
      operands.push_back({address, bytes});
    }
    const runtime::PreparedKernel& prepared = required(kernel, "kernel").prepare(stream);
    prepared.launch(prepared.plan(array(given.values, given.value_count, "launch->values")),
                    {.operands = operands,
                     .bank = given.bank ? &given.bank->bank : nullptr,
                     .constant_weights = (given.flags & PTXGEN_LAUNCH_CONSTANT_WEIGHTS) != 0,
                     .workspace = {given.workspace.address, given.workspace.bytes},
                     .stream = stream});
  });
}
