// What this release and a device can do.
#include "runtime/c_api/boundary.hpp"
#include "runtime/target_choice.hpp"

using namespace ptxgen;
using namespace ptxgen::c_api;

const char* ptxgen_version() { return PTXGEN_VERSION; }

ptxgen_status ptxgen_format_count(size_t* count) {
  return guarded([&] { required(count, "count") = model::weight_formats().size(); });
}

ptxgen_status ptxgen_format_describe(size_t index, ptxgen_format_info* info) {
  return guarded([&] {
    const auto formats = model::weight_formats();
    const model::WeightInfo& format = item_at(formats, index, "format");
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the view is of a whole literal.
    const char* const name = format.name.data();
    write_struct(info, "info", {.name = name, .n_multiple = format.n_multiple, .k_multiple = format.k_multiple});
  });
}

ptxgen_status ptxgen_use_driver(const char* path) {
  return guarded([&] { runtime::Driver::use_library(&required(path, "path")); });
}

ptxgen_status ptxgen_best_target(ptxgen_stream stream, const char** target) {
  return guarded([&] {
    auto& result = cleared(target, "target");
    result = runtime::best_target(runtime::Context::of(runtime::Driver::system(), stream).device()).name;
  });
}
