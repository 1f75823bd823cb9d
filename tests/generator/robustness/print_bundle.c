/* print_bundle FOLDER prints every file that the runtime loads from it, or ends with the status of its refusal. */
#include <ptxgen.h>
#include <stdio.h>

int main(int argc, char** argv) {
  ptxgen_bundle* bundle = NULL;
  const ptxgen_file* files = NULL;
  size_t count = 0;
  ptxgen_status status = ptxgen_bundle_open(argc > 1 ? argv[1] : NULL, &bundle);
  if (status == PTXGEN_OK) status = ptxgen_bundle_files(bundle, &files, &count);
  for (size_t i = 0; i < count; ++i) printf("%s\n%.*s", files[i].path, (int)files[i].bytes, (const char*)files[i].data);
  ptxgen_bundle_close(bundle);
  return (int)status;
}
