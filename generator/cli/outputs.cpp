#include "generator/cli/outputs.hpp"

#include <algorithm>
#include <iterator>

#include "generator/c/c_pair.hpp"
#include "generator/error.hpp"
#include "generator/ptxas.hpp"
#include "runtime/parallel.hpp"

namespace ptxgen::generator {
namespace {

namespace fs = std::filesystem;

std::string stem_of(const Spec& spec) { return spec.file.stem().string(); }

bool is_of_c_pair(const fs::path& path) {
  constexpr std::int64_t kStartBytes = 4096;
  return is_file(path) && is_c_pair_text(read_file(path, kStartBytes));
}

std::vector<std::string> stale_c_pair(const Spec& spec, const BuiltBundle& bundle, const fs::path& folder) {
  std::vector<std::string> left;
  try {
    for (const std::string& path : c_pair_paths(stem_of(spec))) {
      if (is_of_c_pair(folder / path)) left.push_back(path);
    }
    if (left.empty()) return left;
    for (const BundleFile& file : print_c_pair(stem_of(spec), bundle.manifest, bundle.files)) {
      if (file_holds(folder / file.path, file.contents)) std::erase(left, file.path);
    }
  } catch (const InputError&) {
    // That the spec can have no pair is no error while none is asked for, and makes any that is left stale.
    return left;
  }
  return left;
}

}  // namespace

fs::path bundle_folder(const Options& options, const Spec& spec) { return options.folder / spec.file.stem(); }

std::vector<fs::path> output_paths(const Options& options, const Spec& spec) {
  const fs::path folder = bundle_folder(options, spec);
  std::vector<fs::path> paths{folder / model::kManifestFile};
  if (options.emit_c) {
    for (const std::string& path : c_pair_paths(stem_of(spec))) paths.push_back(folder / path);
  }
  for (const emitters::Problem& problem : spec.problems) {
    for (const ptx::Target* target : spec.targets) {
      paths.push_back(folder / module_path(problem.name, *target));
      if (options.emit_cubin) paths.push_back(folder / cubin_path(module_path(problem.name, *target)));
    }
  }
  return paths;
}

void check_c_pair_is_ours(const Options& options, const Spec& spec) {
  if (!options.emit_c) return;
  for (const std::string& name : c_pair_paths(stem_of(spec))) {
    const fs::path path = bundle_folder(options, spec) / name;
    if (is_file(path) && !is_of_c_pair(path)) refuse_to_replace(path);
  }
}

Outputs build_outputs(const Options& options, const Spec& spec, Progress& progress) {
  const int jobs = options.jobs.value_or(runtime::usable_cores());
  BuiltBundle bundle = build_bundle(spec, jobs, [&] { progress.advance(); });
  if (options.emit_cubin) add_cubins(bundle, jobs);
  if (!options.emit_c) {
    std::vector<std::string> stale = stale_c_pair(spec, bundle, bundle_folder(options, spec));
    return {std::move(bundle.files), std::move(stale)};
  }
  auto pair = print_c_pair(stem_of(spec), bundle.manifest, bundle.files);
  // A new header beside the old source would compile, and describe kernels that the source does not hold.
  pair.back().needs_previous = true;
  std::ranges::move(pair, std::inserter(bundle.files, bundle.files.end() - 1));
  return {std::move(bundle.files)};
}

}  // namespace ptxgen::generator
