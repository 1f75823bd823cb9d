// The one copy of fmt's core. Linking the system's libfmt instead would make it a dependency of ptxgen's users.
#include "precompiled.hpp"

#ifdef PTXGEN_FMT_CORE
template PTXGEN_FMT_CORE;
#endif
