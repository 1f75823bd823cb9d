// The driver's compiler, called through the PTX Compiler API that its library exports. Threads can use that at once,
// and it gives a cubin to keep. The driver's own calls do not serve: cuModuleLoadData compiles one module at a time,
// and cuLinkAddData makes relocatable code, which loses `setmaxnreg` and then spills.
#pragma once

#include <optional>
#include <string>

#include "runtime/driver.hpp"

namespace ptxgen::runtime {

/// For a card such as "sm_89". Nothing if the driver lacks that API or refuses the PTX; loading the PTX itself then
/// either works or says what is wrong.
std::optional<std::string> compile(const Driver& driver, const std::string& ptx, const std::string& card);

}  // namespace ptxgen::runtime
