#include "integrations/python/core/cuda.hpp"

#include <algorithm>
#include <dlfcn.h>
#include <map>
#include <mutex>

#include "ptxgen.hpp"

namespace ptxgen::python::cuda {
namespace {

constexpr int kOutOfMemory = 2;

void* library = nullptr;

template <class... Parameters>
class EntryPoint {
 public:
  explicit EntryPoint(const char* name)
      : name_(name), function_(reinterpret_cast<int (*)(Parameters...)>(dlsym(library, name))) {
    if (!function_) throw Error(PTXGEN_DRIVER_TOO_OLD, (std::string{"the driver lacks "} + name).c_str());
  }

  void operator()(Parameters... arguments) const;
  int unchecked(Parameters... arguments) const { return function_(arguments...); }

 private:
  const char* name_;
  int (*function_)(Parameters...);
};

struct Driver {
  EntryPoint<int, const char**> error_text{"cuGetErrorString"};
  EntryPoint<unsigned> initialise{"cuInit"};
  EntryPoint<int*, int> device{"cuDeviceGet"};
  EntryPoint<void**, int> retain_primary{"cuDevicePrimaryCtxRetain"};
  EntryPoint<void**> current{"cuCtxGetCurrent"};
  EntryPoint<void*> push{"cuCtxPushCurrent_v2"};
  EntryPoint<void**> pop{"cuCtxPopCurrent_v2"};
  EntryPoint<Address*, std::size_t> allocate{"cuMemAlloc_v2"};
  EntryPoint<Address> free{"cuMemFree_v2"};
  EntryPoint<Address, const void*, std::size_t> upload{"cuMemcpyHtoD_v2"};
  EntryPoint<void*, Address, std::size_t> download{"cuMemcpyDtoH_v2"};
  EntryPoint<ptxgen_stream> synchronize{"cuStreamSynchronize"};
};

const Driver* driver = nullptr;

template <class... Parameters>
void EntryPoint<Parameters...>::operator()(Parameters... arguments) const {
  const int result = unchecked(arguments...);
  if (result == 0) return;
  const char* text = nullptr;
  driver->error_text.unchecked(result, &text);
  const std::string message = std::string{name_} + " failed: " + (text ? text : std::to_string(result));
  throw Error(result == kOutOfMemory ? PTXGEN_OUT_OF_MEMORY : PTXGEN_DRIVER_FAILED, message.c_str());
}

/// It is never released, since loaded kernels live as long as the process.
void* primary_context(int ordinal) {
  static std::mutex mutex;
  static std::map<int, void*> contexts;
  const std::scoped_lock lock{mutex};
  void*& context = contexts[ordinal];
  if (!context) {
    int device = 0;
    driver->device(&device, ordinal);
    driver->retain_primary(&context, device);
  }
  return context;
}

void pop_context() {
  void* popped = nullptr;
  driver->pop.unchecked(&popped);
}

}  // namespace

void open(const std::string& path) {
  use_driver(path);
  library = dlopen(path.c_str(), RTLD_NOW);
  static const Driver opened;
  driver = &opened;
  driver->initialise(0);
}

OnDevice::OnDevice(int ordinal) {
  void* const wanted = primary_context(ordinal);
  void* current = nullptr;
  driver->current(&current);
  if (current == wanted) return;
  driver->push(wanted);
  pushed_ = true;
}

OnDevice::~OnDevice() {
  if (pushed_) pop_context();
}

Memory::Memory(int ordinal, std::size_t bytes) : context_(primary_context(ordinal)) {
  const OnDevice on_device{ordinal};
  // Other libraries refuse a null pointer even for an empty array.
  driver->allocate(&address_, std::max<std::size_t>(bytes, 1));
}

// This fails only once the context has, which some other call reports.
Memory::~Memory() {
  if (driver->push.unchecked(context_) != 0) return;
  driver->free.unchecked(address_);
  pop_context();
}

void upload(Address to, Address from, std::size_t bytes) {
  driver->upload(to, reinterpret_cast<const void*>(from), bytes);
}

void download(Address to, Address from, std::size_t bytes) {
  driver->download(reinterpret_cast<void*>(to), from, bytes);
}

void wait_for(ptxgen_stream stream) { driver->synchronize(stream); }

}  // namespace ptxgen::python::cuda
