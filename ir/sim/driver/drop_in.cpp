// What makes the driver a libcuda.so.1: exported symbols, and settings from the environment.
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "ir/sim/driver/api.hpp"

namespace ptxgen::sim {
namespace {

/// A bad value leaves no device, so that cuInit fails and no run passes on a card that was not asked for.
void read_setting(const char* variable, int least, int& setting) {
  const char* const text = std::getenv(variable);
  if (text == nullptr) return;
  const char* const end = text + std::strlen(text);
  const auto parsed = std::from_chars(text, end, setting);
  if (parsed.ec == std::errc{} && parsed.ptr == end && setting >= least) return;
  std::fprintf(stderr, "ptxgen simulator: %s must be an integer of %d or more, not '%s'\n", variable, least, text);
  state().device_count = 0;
}

[[gnu::constructor]] void configure() {
  state().prints_faults = true;
  read_setting("PTXGEN_SIM_DEVICES", 0, state().device_count);
  read_setting("PTXGEN_SIM_CAPABILITY", 75, state().card.compute_capability);
  read_setting("PTXGEN_SIM_SM_COUNT", 1, state().card.sm_count);
}

}  // namespace

// Each symbol is an indirect function: the dynamic loader asks its resolver which code stands behind the name.
#define PTXGEN_EXPORT(name, ...)                                                                    \
  extern "C" auto resolve_##name()->int (*)(__VA_ARGS__) { return api::Exported<api::name>::call; } \
  extern "C" [[gnu::ifunc("resolve_" #name), gnu::visibility("default")]] int name(__VA_ARGS__);
PTXGEN_SIM_ENTRY_POINTS(PTXGEN_EXPORT)
#undef PTXGEN_EXPORT

}  // namespace ptxgen::sim
