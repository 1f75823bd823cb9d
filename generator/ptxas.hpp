#pragma once

#include "generator/bundle.hpp"

namespace ptxgen::generator {

/// Has the `ptxas` on the PATH assemble each module, `jobs` at a time, and adds the cubins to the files and the
/// manifest. Throws SystemError if it is missing or fails.
void add_cubins(BuiltBundle& bundle, int jobs);

}  // namespace ptxgen::generator
