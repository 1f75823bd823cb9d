#include "generator/cli/outputs.hpp"

#include <algorithm>
#include <iterator>

#include "generator/bundle_folder.hpp"
#include "generator/c/c_pair.hpp"
#include "generator/error.hpp"
#include "generator/ptxas.hpp"
#include "runtime/parallel.hpp"

namespace ptxgen::generator {
namespace {

namespace fs = std::filesystem;

bool is_of_c_pair(const fs::path& path) {
  constexpr std::int64_t kStartBytes = 4096;
  return is_file(path) && is_c_pair_text(read_file(path, kStartBytes));
}

std::vector<std::string> stale_c_pair(const BundleSource& source, const BuiltBundle& bundle, const fs::path& folder) {
  std::vector<std::string> left;
  try {
    for (const std::string& path : c_pair_paths(source.name)) {
      if (is_of_c_pair(folder / path)) left.push_back(path);
    }
    if (left.empty()) return left;
    for (const BundleFile& file : print_c_pair(source.name, bundle.manifest, bundle.files)) {
      if (file_holds(folder / file.path, file.contents)) std::erase(left, file.path);
    }
  } catch (const InputError&) {
    // That the spec can have no pair is no error while none is asked for, and makes any that is left stale.
    return left;
  }
  return left;
}

}  // namespace

fs::path bundle_folder(const Options& options, const BundleSource& source) {
  return fs::path{options.folder} / source.name;
}

std::vector<fs::path> output_paths(const Options& options, const BundleSource& source) {
  const fs::path folder = bundle_folder(options, source);
  std::vector<fs::path> paths{folder / model::kManifestFile};
  if (options.emit_c) {
    for (const std::string& path : c_pair_paths(source.name)) paths.push_back(folder / path);
  }
  for (const std::string& kernel : source.kernel_names) {
    for (const ptx::Target* target : source.targets) {
      paths.push_back(folder / module_path(kernel, *target));
      if (options.emit_cubin) paths.push_back(folder / cubin_path(module_path(kernel, *target)));
    }
  }
  return paths;
}

void check_c_pair_is_ours(const Options& options, const BundleSource& source) {
  if (!options.emit_c) return;
  for (const std::string& name : c_pair_paths(source.name)) {
    const fs::path path = bundle_folder(options, source) / name;
    if (is_file(path) && !is_of_c_pair(path)) refuse_to_replace(path);
  }
}

Outputs build_outputs(const Options& options, const BundleSource& source, Progress& progress) {
  const int jobs = options.jobs.value_or(runtime::usable_cores());
  BuiltBundle bundle = build_bundle(source, jobs, [&] { progress.advance(); });
  if (options.emit_cubin) add_cubins(bundle, jobs);
  if (!options.emit_c) {
    std::vector<std::string> stale = stale_c_pair(source, bundle, bundle_folder(options, source));
    return {std::move(bundle.files), std::move(stale)};
  }
  auto pair = print_c_pair(source.name, bundle.manifest, bundle.files);
  // A new header beside the old source would compile, and describe kernels that the source does not hold.
  pair.back().needs_previous = true;
  std::ranges::move(pair, std::inserter(bundle.files, bundle.files.end() - 1));
  return {std::move(bundle.files)};
}

}  // namespace ptxgen::generator
