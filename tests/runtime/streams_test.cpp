#include "streams.hpp"

#include "simulated.hpp"

namespace ptxgen::test {
namespace {

TEST_CASE_FIXTURE(OnSimulator, "a green context gets grids for its own multiprocessors, and shares weights") {
  // As drivers for CUDA 12 do for a green context's stream.
  constexpr int kNotSupported = 801;
  interfere = [](std::string_view name) { return name == "cuStreamGetCtx" ? kNotSupported : 0; };
  check_green_context();
}

TEST_CASE_FIXTURE(OnSimulator, "the per-thread stream is named by its handle, and null is the legacy one") {
  check_per_thread_stream();
}

}  // namespace
}  // namespace ptxgen::test
