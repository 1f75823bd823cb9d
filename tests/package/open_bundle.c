/* open_bundle FOLDER: a C user of the runtime, which prints the number of kernels in a bundle. */
#include <stdio.h>

#include "ptxgen.h"

int main(int argc, char** argv) {
  ptxgen_bundle* bundle = NULL;
  size_t count = 0;
  if (argc != 2) return 2;
  if (ptxgen_bundle_open(argv[1], &bundle) != PTXGEN_OK || ptxgen_bundle_kernel_count(bundle, &count) != PTXGEN_OK) {
    fprintf(stderr, "%s\n", ptxgen_last_error());
    return 1;
  }
  printf("%zu\n", count);
  ptxgen_bundle_close(bundle);
  return 0;
}
