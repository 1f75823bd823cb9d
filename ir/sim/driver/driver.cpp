#include "ir/sim/driver/driver.hpp"

#include "ir/sim/driver/api.hpp"

namespace ptxgen::sim {

void* driver_symbol(const char* name) {
#define PTXGEN_ROW(symbol, ...) {#symbol, reinterpret_cast<void*>(api::Exported<api::symbol>::call)},
  const std::initializer_list<std::pair<std::string_view, void*>> symbols{PTXGEN_SIM_ENTRY_POINTS(PTXGEN_ROW)};
#undef PTXGEN_ROW
  for (const auto& [symbol, address] : symbols) {
    if (symbol == name) return address;
  }
  return nullptr;
}

void configure_device(int compute_capability, int sm_count) {
  const std::scoped_lock lock{state().mutex};
  state().card = {compute_capability, sm_count};
}

void configure_device_count(int count) {
  const std::scoped_lock lock{state().mutex};
  state().device_count = count;
}

void forbid_kernel_access(std::uint64_t address, std::uint64_t bytes) {
  const std::scoped_lock lock{state().mutex};
  if (bytes != 0) state().memory.forbid(address, bytes);
}

LiveObjects live_objects() {
  const std::scoped_lock lock{state().mutex};
  return {.allocations = state().owners.size(),
          .modules = state().modules.size(),
          .graphs = state().graphs.size() + state().executables.size(),
          .user_objects = state().user_objects.size()};
}

std::string last_fault() {
  const std::scoped_lock lock{state().mutex};
  return state().last_fault == abi::SUCCESS ? "" : state().fault_texts.back();
}

void clear_fault() {
  const std::scoped_lock lock{state().mutex};
  state().last_fault = abi::SUCCESS;
  for (Context& context : state().contexts) context.sticky_error = abi::SUCCESS;
}

}  // namespace ptxgen::sim
