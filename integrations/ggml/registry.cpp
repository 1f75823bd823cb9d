// The library's one entry point, and its list of devices.
#include <deque>
#include <string_view>

#include <fmt/format.h>

#include "integrations/ggml/device.hpp"

namespace ptxgen::ggml {
namespace {

using Devices = std::deque<Device>;

Devices& devices_of(ggml_backend_reg_t registry) { return *static_cast<Devices*>(registry->context); }

constexpr ggml_backend_reg_i kInterface{
    .get_name = [](ggml_backend_reg_t /*registry*/) { return "PTXGEN"; },
    .get_device_count = [](ggml_backend_reg_t registry) { return devices_of(registry).size(); },
    .get_device = [](ggml_backend_reg_t registry, std::size_t index) { return &devices_of(registry).at(index).handle; },
};

/// ggml's structs and the numbers of its operations change between minor versions.
void check_version() {
  const std::string_view running = ggml_version();
  if (running.starts_with(PTXGEN_GGML_VERSION ".")) return;
  throw std::runtime_error(fmt::format(
      "it was built for ggml {}, but this program has {}; build it again with that source as PTXGEN_GGML_SOURCE",
      PTXGEN_GGML_VERSION, running));
}

ggml_backend_reg_t make_registry() {
  check_version();
  const int count = cuda::device_count();
  auto* const registry = new ggml_backend_reg{GGML_BACKEND_API_VERSION, kInterface, new Devices};
  for (int ordinal = 0; ordinal < count; ++ordinal) devices_of(registry).emplace_back(ordinal, registry);
  return registry;
}

}  // namespace
}  // namespace ptxgen::ggml

extern "C" [[gnu::visibility("default")]] ggml_backend_reg_t ggml_backend_init() {
  static ggml_backend_reg* const registry = ptxgen::ggml::or_null("load the back end", ptxgen::ggml::make_registry);
  return registry;
}
