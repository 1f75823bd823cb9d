#include "streams.hpp"

namespace ptxgen::test {
namespace {

TEST_CASE("the per-thread stream is named by its handle, and null is the legacy one") {
  skip_without_gpu();
  const Gpu gpu;
  check_per_thread_stream();
  ptxgen_collect();
}

TEST_CASE("a green context gets grids for its own multiprocessors, and shares weights") {
  skip_without_gpu();
  if (!driver_entry("cuGreenCtxStreamCreate")) skip_program("green contexts' streams need a driver for CUDA 12.5");
  check_green_context();
}

}  // namespace
}  // namespace ptxgen::test
