// Initialisation, errors, devices, contexts and streams.
#include <cstdio>
#include <unistd.h>

#include "ir/sim/driver/api.hpp"

namespace ptxgen::sim::api {
namespace {

struct ResultRow {
  int result;
  const char* name;
  const char* description;
};

const ResultRow& result_row(int result) {
#define PTXGEN_ROW(name, number, description) ResultRow{number, "CUDA_" #name, description},
  static constexpr std::array kRows{PTXGEN_SIM_RESULTS(PTXGEN_ROW)};
#undef PTXGEN_ROW
  for (const ResultRow& row : kRows) {
    if (row.result == result) return row;
  }
  throw Refusal{abi::ERROR_INVALID_VALUE};
}

int device_attribute(const Card& card, abi::DeviceAttribute attribute) {
  using enum abi::DeviceAttribute;
  const int reserved_shared_bytes = card.compute_capability >= 80 ? 1024 : 0;
  // clang-format off
  switch (attribute) {
    case MaxThreadsPerBlock:     return 1024;
    case MaxGridX:               return Card::kLargestGrid[0];
    case MaxGridY:               return Card::kLargestGrid[1];
    case MaxGridZ:               return Card::kLargestGrid[2];
    case MaxSharedPerBlock:      return Card::kDefaultSharedBytes;
    case WarpSize:               return kLanes;
    case SmCount:                return card.sm_count;
    case UnifiedAddressing:      return 1;
    case CapabilityMajor:        return card.compute_capability / 10;
    case CapabilityMinor:        return card.compute_capability % 10;
    case MaxSharedPerSm:         return card.largest_shared_bytes() + reserved_shared_bytes;
    case PageableMemoryAccess:   return 0;
    case MaxSharedPerBlockOptIn: return card.largest_shared_bytes();
  }
  // clang-format on
  throw Refusal{abi::ERROR_NOT_SUPPORTED};
}

Context& primary_context(int device) {
  require_device(device);
  Context*& context = state().primary_contexts[device];
  if (context == nullptr) context = &state().contexts.emplace_back(Context{.device = device});
  return *context;
}

void retain(Context& context) {
  if (context.references++ == 0) context.id = ++state().last_context_id;
}

Context* top_of_stack() { return context_stack().empty() ? nullptr : context_stack().back(); }

}  // namespace

abi::Result result_of_exception() noexcept {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal.result;
  } catch (const Fault&) {  // A copy or a fill outside its allocation.
    return abi::ERROR_INVALID_VALUE;
  } catch (const std::bad_alloc&) {
    return abi::ERROR_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ptxgen simulator: %s\n", error.what());
    return abi::ERROR_UNKNOWN;
  }
}

void cuInit(unsigned flags) {
  require(flags == 0);
  require(state().device_count > 0, abi::ERROR_NO_DEVICE);
  if (state().initialised_in_process == 0) state().initialised_in_process = getpid();
  require_initialised();
}

void cuDriverGetVersion(int* version) { out(version) = abi::kDriverVersion; }

void cuGetErrorName(int result, const char** name) {
  out(name) = nullptr;
  *name = result_row(result).name;
}

void cuGetErrorString(int result, const char** text) {
  out(text) = nullptr;
  const bool is_fault = result != abi::SUCCESS && result == state().last_fault;
  *text = is_fault ? state().fault_texts.back().c_str() : result_row(result).description;
}

void cuDeviceGet(int* device, int ordinal) {
  require_device(ordinal);
  out(device) = ordinal;
}

void cuDeviceGetCount(int* count) {
  require_initialised();
  out(count) = state().device_count;
}

void cuDeviceGetName(char* name, int capacity, int device) {
  require_device(device);
  require(name != nullptr && capacity > 0);
  std::snprintf(name, capacity, "ptxgen simulator (sm_%d)", state().card.compute_capability);
}

void cuDeviceGetPCIBusId(char* id, int capacity, int device) {
  require_device(device);
  require(id != nullptr && capacity > 0);
  std::snprintf(id, capacity, "0000:%02X:00.0", device + 1);
}

void cuDeviceGetAttribute(int* value, abi::DeviceAttribute attribute, int device) {
  require_device(device);
  out(value) = device_attribute(state().card, attribute);
}

void cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  require_device(device);
  out(bytes) = Card::kMemoryBytes;
}

void cuDevicePrimaryCtxRetain(Context** context, int device) {
  out(context) = &primary_context(device);
  retain(**context);
}

void cuDevicePrimaryCtxRelease_v2(int device) {
  Context& context = live_context(&primary_context(device));
  if (--context.references == 0) tear_down(context);
}

void cuDevicePrimaryCtxReset_v2(int device) {
  Context& context = primary_context(device);
  const int references = context.references;
  tear_down(context);
  context.id = ++state().last_context_id;
  context.references = references;
}

void cuCtxCreate_v2(Context** context, unsigned /*flags*/, int device) {
  require_device(device);
  out(context) = &state().contexts.emplace_back(Context{.device = device});
  retain(**context);
  context_stack().push_back(*context);
}

void cuCtxCreate_v3(Context** context, const void* /*affinities*/, int /*count*/, unsigned flags, int device) {
  cuCtxCreate_v2(context, flags, device);
}

void cuCtxCreate_v4(Context** context, const void* /*parameters*/, unsigned flags, int device) {
  cuCtxCreate_v2(context, flags, device);
}

void cuCtxDestroy_v2(Context* context) {
  require(context != &primary_context(live_context(context).device), abi::ERROR_INVALID_CONTEXT);
  tear_down(*context);
  if (top_of_stack() == context) context_stack().pop_back();
}

void cuCtxGetCurrent(Context** context) {
  require_initialised();
  out(context) = top_of_stack();
}

void cuCtxSetCurrent(Context* context) {
  require_initialised();
  if (context != nullptr) live_context(context);
  if (!context_stack().empty()) context_stack().pop_back();
  if (context != nullptr) context_stack().push_back(context);
}

void cuCtxPushCurrent_v2(Context* context) { context_stack().push_back(&live_context(context)); }

void cuCtxPopCurrent_v2(Context** context) {
  require_initialised();
  require(!context_stack().empty(), abi::ERROR_INVALID_CONTEXT);
  if (context != nullptr) *context = context_stack().back();
  context_stack().pop_back();
}

void cuCtxGetDevice(int* device) { out(device) = live_context(top_of_stack()).device; }

void cuCtxGetId(Context* context, std::uint64_t* id) {
  out(id) = live_context(context != nullptr ? context : top_of_stack()).id;
}

void cuCtxSynchronize() {
  require_no_capture_in(current_context());
  state().memory.synchronize();
}

// As on a card without priorities.
void cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  current_context();
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = 0;
}

void cuStreamCreate(void** stream, unsigned flags) {
  Context& context = current_context();
  require(stream != nullptr);
  *stream = adopt(state().streams, Stream{&context, (flags & abi::kStreamNonBlocking) == 0});
}

void cuStreamCreateWithPriority(void** stream, unsigned flags, int /*priority*/) { cuStreamCreate(stream, flags); }

void cuStreamDestroy_v2(void* stream) {
  require_initialised();
  require(state().streams.erase(stream) != 0, abi::ERROR_INVALID_HANDLE);
  abandon_captures([&](const Capture& capture) { return capture.stream == stream; });
}

void cuStreamGetCtx(void* stream, Context** context) {
  require_no_implicit_wait(stream);
  out(context) = &context_of_stream(stream);
}

void cuStreamSynchronize(void* stream) {
  require_not_capturing(stream);
  require_unsafe_calls_allowed();
  state().memory.synchronize();
}

void cuStreamQuery(void* stream) { cuStreamSynchronize(stream); }

}  // namespace ptxgen::sim::api
