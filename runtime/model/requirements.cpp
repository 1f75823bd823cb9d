#include "runtime/model/requirements.hpp"

#include <algorithm>

namespace ptxgen::model {

int cuda_version_for_ptx(int ptx_version) {
  // PTX x.y came with CUDA (x + 4).y, except that 6.3 to 6.5 came with 10.0 to 10.2, and 8.6 to 8.8 with 12.7 to 12.9.
  const int major = ptx_version / 10;
  int minor = ptx_version % 10;
  if (major == 6) minor = std::max(minor - 3, 0);
  if (major == 8 && minor >= 6) ++minor;
  return 1000 * (major + 4) + 10 * minor;
}

std::map<std::string_view, int> shared_bytes_by_entry(const Code& code) {
  std::map<std::string_view, int> bytes;
  for (const Variant& variant : code.variants) {
    for (const Step& step : variant.steps) bytes[step.entry] = std::max(bytes[step.entry], step.shared_bytes);
  }
  return bytes;
}

int most_shared_bytes(const Code& code) {
  int most = 0;
  for (const auto& [entry, bytes] : shared_bytes_by_entry(code)) most = std::max(most, bytes);
  return most;
}

}  // namespace ptxgen::model
