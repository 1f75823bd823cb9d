// Opening bundles, and finding their kernels by name, by tensor or by index.
#include "runtime/c_api/boundary.hpp"
#include "runtime/c_api/handles.hpp"

using namespace ptxgen;
using namespace ptxgen::c_api;

ptxgen_bundle::ptxgen_bundle(runtime::Bundle opened) : bundle(std::move(opened)) {
  for (const model::Kernel& kernel : bundle.manifest().kernels) kernels.emplace_back(bundle, kernel);
  files.reserve(bundle.files().size());
  for (const auto& [path, text] : bundle.files()) files.push_back({path.c_str(), text.data(), text.size()});
}

ptxgen_status ptxgen_bundle_open(const char* folder, ptxgen_bundle** bundle) {
  return guarded([&] {
    auto& result = cleared(bundle, "bundle");
    result = new ptxgen_bundle(runtime::Bundle::open(&required(folder, "folder")));
  });
}

ptxgen_status ptxgen_bundle_open_memory(const ptxgen_file* files, size_t file_count, ptxgen_bundle** bundle) {
  return guarded([&] {
    auto& result = cleared(bundle, "bundle");
    runtime::Bundle::Files contents;
    for (const ptxgen_file& file : array(files, file_count, "files")) {
      const std::string path = &required(file.path, "path");
      const auto text = array(static_cast<const char*>(file.data), file.bytes, path);
      if (!contents.try_emplace(path, text.begin(), text.end()).second) {
        fail(Status::InvalidArgument, "two files are named {}", path);
      }
    }
    result = new ptxgen_bundle(runtime::Bundle::from_files(std::move(contents)));
  });
}

void ptxgen_bundle_close(ptxgen_bundle* bundle) {
  delete bundle;
  ptxgen_collect();
}

ptxgen_status ptxgen_bundle_files(const ptxgen_bundle* bundle, const ptxgen_file** files, size_t* file_count) {
  return guarded([&] {
    auto& result = cleared(files, "files");
    required(file_count, "file_count") = required(bundle, "bundle").files.size();
    result = bundle->files.data();
  });
}

ptxgen_status ptxgen_bundle_find(ptxgen_bundle* bundle, const char* name, ptxgen_kernel** kernel) {
  return guarded([&] {
    auto& result = cleared(kernel, "kernel");
    ptxgen_bundle& owner = required(bundle, "bundle");
    result = &owner.handle_of(owner.bundle.find(&required(name, "name")));
  });
}

ptxgen_status ptxgen_bundle_find_tensor(ptxgen_bundle* bundle, const char* tensor, ptxgen_kernel** kernels,
                                        size_t capacity, size_t* count) {
  return guarded([&] {
    required(count, "count") = 0;
    if (capacity > 0) std::fill_n(&required(kernels, "kernels"), capacity, nullptr);
    ptxgen_bundle& owner = required(bundle, "bundle");
    const std::vector<const model::Kernel*> found = owner.tensors.kernels_of(&required(tensor, "tensor"));
    for (std::size_t i = 0; i < std::min(capacity, found.size()); ++i) kernels[i] = &owner.handle_of(*found[i]);
    *count = found.size();
  });
}

ptxgen_status ptxgen_bundle_kernel_count(const ptxgen_bundle* bundle, size_t* count) {
  return guarded([&] { required(count, "count") = required(bundle, "bundle").kernels.size(); });
}

ptxgen_status ptxgen_bundle_kernel(ptxgen_bundle* bundle, size_t index, ptxgen_kernel** kernel) {
  return guarded([&] {
    auto& result = cleared(kernel, "kernel");
    result = &item_at(required(bundle, "bundle").kernels, index, "kernel");
  });
}
