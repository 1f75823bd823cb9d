#include "integrations/ggml/translate/limits.hpp"

#include <algorithm>
#include <strings.h>
#include <vector>

#include "ptxgen.hpp"

namespace ptxgen::ggml {

bool is_weight_format(ggml_type type, std::int64_t k) {
  static const std::vector<ptxgen_format_info> kFormats = formats();
  return std::ranges::any_of(kFormats, [&](const ptxgen_format_info& format) {
    return strcasecmp(format.name, ggml_type_name(type)) == 0 && k % format.k_multiple == 0;
  });
}

}  // namespace ptxgen::ggml
