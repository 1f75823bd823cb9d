/* What libptxgen adds to the runtime: bundles for shapes that are known only when a model is loaded. Link it in place
 * of libptxgen_runtime. These calls need no GPU, and any number of threads may make them at once. */
#ifndef PTXGEN_COMPILE_H
#define PTXGEN_COMPILE_H

#include "ptxgen.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Gives the same files as `ptxgen generate`. `spec` is JSON text, and `bytes` its length without any terminator. */
ptxgen_status ptxgen_compile(const char* spec, size_t bytes, ptxgen_bundle** bundle);

/* The same, but the files are kept in the user's cache, where a later call with the same text finds them. */
ptxgen_status ptxgen_compile_cached(const char* spec, size_t bytes, ptxgen_bundle** bundle);

/* Makes `folder` hold the bundle, for ptxgen_bundle_open. It creates the folder or replaces the bundle that is there,
 * and leaves other files alone. If a file cannot be written, nothing changes. */
ptxgen_status ptxgen_bundle_save(const ptxgen_bundle* bundle, const char* folder);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
