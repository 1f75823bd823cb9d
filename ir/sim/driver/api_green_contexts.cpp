// Green contexts: parts of a primary context, with some of its device's multiprocessors.
#include <algorithm>
#include <span>

#include "ir/sim/driver/api.hpp"

namespace ptxgen::sim::api {
namespace {

abi::Resource multiprocessors(unsigned count) { return {.type = abi::kResourceSm, .sm_count = count}; }

Context& green_context(const Context* handle) {
  Context& context = live_context(handle);
  require(context.primary != nullptr, abi::ERROR_INVALID_CONTEXT);
  return context;
}

}  // namespace

void cuDeviceGetDevResource(int device, abi::Resource* resource, int type) {
  require_device(device);
  require(type == abi::kResourceSm);
  out(resource) = multiprocessors(state().card.sm_count);
}

void cuCtxGetDevResource(Context* handle, abi::Resource* resource, int type) {
  const Context& context = live_context(handle);
  cuDeviceGetDevResource(context.device, resource, type);
  if (context.primary != nullptr) resource->sm_count = context.sm_count;
}

// A card rounds the size of a group up to what its hardware can part. Here any size will do.
void cuDevSmResourceSplitByCount(abi::Resource* groups, unsigned* count, const abi::Resource* whole,
                                 abi::Resource* rest, unsigned /*flags*/, unsigned least) {
  require(whole != nullptr && whole->type == abi::kResourceSm && least <= whole->sm_count);
  const unsigned size = std::max(least, 1U), possible = whole->sm_count / size;
  out(count) = groups != nullptr ? std::min(out(count), possible) : possible;
  if (rest != nullptr) *rest = multiprocessors(whole->sm_count - *count * size);
  if (groups != nullptr) std::fill_n(groups, *count, multiprocessors(size));
}

void cuDevResourceGenerateDesc(Partition** partition, abi::Resource* resources, unsigned count) {
  require(partition != nullptr && resources != nullptr && count > 0);
  Partition sum;
  for (const abi::Resource& resource : std::span{resources, count}) {
    require(resource.type == abi::kResourceSm);
    sum.sm_count += resource.sm_count;
  }
  *partition = adopt(state().partitions, sum);
}

void cuGreenCtxCreate(Context** green, Partition* partition, int device, unsigned flags) {
  require(green != nullptr && flags == abi::kGreenDefaultStream);
  Context context{.device = device,
                  .id = ++state().last_context_id,
                  .references = 1,
                  .sm_count = resolve(partition, state().partitions, abi::ERROR_INVALID_VALUE).sm_count};
  cuDevicePrimaryCtxRetain(&context.primary, device);
  *green = &state().contexts.emplace_back(context);
}

void cuGreenCtxDestroy(Context* green) {
  Context& context = green_context(green);
  tear_down(context);
  cuDevicePrimaryCtxRelease_v2(context.device);
}

void cuCtxFromGreenCtx(Context** context, Context* green) { out(context) = &green_context(green); }

void cuGreenCtxStreamCreate(void** stream, Context* green, unsigned flags, int /*priority*/) {
  require(stream != nullptr && flags == abi::kStreamNonBlocking);
  *stream = adopt(state().streams, Stream{&green_context(green), false});
}

void cuStreamGetCtx_v2(void* stream, Context** context, Context** green) {
  require_no_implicit_wait(stream);
  Context& own = context_of_stream(stream);
  out(context) = own.primary != nullptr ? own.primary : &own;
  out(green) = own.primary != nullptr ? &own : nullptr;
}

}  // namespace ptxgen::sim::api
