#include <set>
#include <utility>

#include "generator/bundle_cache.hpp"
#include "generator/bundle_folder.hpp"
#include "generator/error.hpp"
#include "ptxgen_compile.h"
#include "runtime/c_api/boundary.hpp"
#include "runtime/c_api/handles.hpp"

namespace ptxgen::generator {
namespace {

using model::Status;

/// As c_api::guarded, but knows the generator's errors. `refusal` is the status for bad input.
template <class Body>
ptxgen_status guarded(Status refusal, Body body) {
  return c_api::guarded([&] {
    try {
      body();
    } catch (const InputError& error) {
      throw model::Error(refusal, error.what());
    } catch (const SystemError& error) {
      throw model::Error(Status::System, error.what());
    }
  });
}

/// Only what the manifest lists, since only those paths are known to stay inside a folder.
BundleFiles files_of(const runtime::Bundle& bundle) {
  BundleFiles files;
  std::set<std::string_view> seen;
  for (const model::Kernel& kernel : bundle.manifest().kernels) {
    for (const model::Code& code : kernel.code) {
      if (seen.insert(code.file).second) files.push_back({code.file, bundle.ptx(code)});
      if (const std::string* cubin = bundle.cubin(code); cubin && seen.insert(code.cubin->file).second)
        files.push_back({code.cubin->file, *cubin});
    }
  }
  const std::string manifest{model::kManifestFile};
  files.push_back({manifest, bundle.files().at(manifest)});
  return files;
}

void save(const runtime::Bundle& bundle, const std::filesystem::path& folder) {
  if (folder.empty()) throw InputError("'folder' is empty; name one, such as . for the current one");
  FileTransaction transaction;
  stage_bundle(files_of(bundle), folder, transaction);
  transaction.commit();
}

ptxgen_status compile_into(ptxgen_bundle** bundle, const char* spec, std::size_t bytes, bool uses_cache) {
  return guarded(Status::BadSpec, [&] {
    c_api::cleared(bundle, "bundle");
    if (bytes != 0) c_api::required(spec, "spec");
    const std::string_view text{spec, bytes};
    *bundle = new ptxgen_bundle(uses_cache ? compile(text, runtime::CodeCache::of_user("bundles")) : compile(text));
  });
}

}  // namespace
}  // namespace ptxgen::generator

using ptxgen::c_api::required;
using ptxgen::model::Status;
namespace generator = ptxgen::generator;

ptxgen_status ptxgen_compile(const char* spec, size_t bytes, ptxgen_bundle** bundle) {
  return generator::compile_into(bundle, spec, bytes, false);
}

ptxgen_status ptxgen_compile_cached(const char* spec, size_t bytes, ptxgen_bundle** bundle) {
  return generator::compile_into(bundle, spec, bytes, true);
}

ptxgen_status ptxgen_bundle_save(const ptxgen_bundle* bundle, const char* folder) {
  return generator::guarded(Status::InvalidArgument, [&] {
    required(bundle, "bundle");
    required(folder, "folder");
    generator::save(bundle->bundle, folder);
  });
}
