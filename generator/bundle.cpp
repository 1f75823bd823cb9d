#include "generator/bundle.hpp"

#include <set>
#include <system_error>

#include <fmt/format.h>

#include "generator/error.hpp"
#include "generator/parallel.hpp"
#include "ir/ptx/printer.hpp"
#include "runtime/model/error.hpp"

namespace ptxgen::generator {
namespace {

namespace fs = std::filesystem;
using Kind = Difference::Kind;
using Paths = std::set<std::string>;

/// The manifest's reader sees to it that each is a .ptx file below the folder. A manifest that it refuses, such as one
/// with a merge conflict, lists nothing, and is replaced like any changed file.
Paths listed_files(const fs::path& folder) {
  const fs::path manifest = folder / model::kManifestFile;
  if (!is_file(manifest)) return {};
  try {
    const model::Manifest old = model::parse_manifest(read_file(manifest), model::Edits::Accept);
    Paths listed;
    for (const model::Kernel& kernel : old.kernels) {
      for (const model::Code& code : kernel.code) listed.insert(code.file);
    }
    return listed;
  } catch (const model::Error&) {
    return {};
  }
}

Paths ptx_files_in_target_folders(const fs::path& folder) {
  Paths found;
  for (const ptx::Target& target : ptx::targets()) {
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator{folder / target.name, absent}) {
      if (entry.path().extension() == ".ptx") found.insert((target.name / entry.path().filename()).string());
    }
  }
  return found;
}

/// Many tools name a file manifest.json. One that cannot be read counts as a damaged bundle's only beside PTX files.
void check_manifest_is_ours(const fs::path& folder) {
  const fs::path manifest = folder / model::kManifestFile;
  if (!is_file(manifest) || !ptx_files_in_target_folders(folder).empty() || !listed_files(folder).empty()) return;
  throw InputError(fmt::format("{}: this is not a bundle's manifest, and would be lost; move it, or choose another -o",
                               manifest.string()));
}

/// Fills in `code`, and gives the file that it names.
BundleFile print_code(std::string_view kernel, const emitters::Emitted& emitted, model::Code& code) {
  const ptx::Target& target = *emitted.module.target;
  BundleFile file{module_path(kernel, target), ptx::print(emitted.module)};
  // Modules are most of a large spec's memory.
  file.contents.shrink_to_fit();
  code = {std::string{target.name}, file.path, emitted.module.ptx_version, emitted.variants};
  model::stamp(code, file.contents);
  return file;
}

}  // namespace

std::string module_path(std::string_view kernel, const ptx::Target& target) {
  return fmt::format("{}/{}.ptx", target.name, kernel);
}

BundleFile add_code(model::Kernel& kernel, const emitters::Emitted& emitted) {
  return print_code(kernel.name, emitted, kernel.code.emplace_back());
}

BuiltBundle build_bundle(const Spec& spec, int jobs, const std::function<void()>& on_module) {
  const std::size_t targets = spec.targets.size();
  BuiltBundle bundle{.files = BundleFiles(spec.problems.size() * targets)};
  for (const emitters::Problem& problem : spec.problems) {
    bundle.manifest.kernels.emplace_back(emitters::describe(problem)).code.resize(targets);
  }
  // Emitters share only constant tables, and each task has a file and a code of its own to fill in.
  for_each_index(bundle.files.size(), jobs, [&](std::size_t index) {
    const emitters::Problem& problem = spec.problems[index / targets];
    model::Code& code = bundle.manifest.kernels[index / targets].code[index % targets];
    const ptx::Target& target = *spec.targets[index % targets];
    bundle.files[index] = print_code(problem.name, emit(problem, target, spec.pins_of(problem, target)), code);
    on_module();
  });
  bundle.files.push_back({std::string{model::kManifestFile}, model::to_json(bundle.manifest)});
  return bundle;
}

BundleFiles build_bundle(const Spec& spec) {
  return build_bundle(spec, 1, [] {}).files;
}

std::vector<Difference> compare_bundle(const BundleFiles& files, const fs::path& folder) {
  std::vector<Difference> differences;
  Paths known;
  for (const BundleFile& file : files) {
    known.insert(file.path);
    if (!is_file(folder / file.path)) {
      differences.push_back({Kind::Missing, file.path});
    } else if (!file_holds(folder / file.path, file.contents)) {
      differences.push_back({Kind::Changed, file.path});
    }
  }
  // Parsing a large manifest takes much memory, and one that is unchanged lists nothing else.
  const bool same_manifest = differences.empty() || differences.back().path != model::kManifestFile;
  for (const std::string& path : same_manifest ? Paths{} : listed_files(folder)) {
    if (known.insert(path).second && is_file(folder / path)) differences.push_back({Kind::Orphaned, path});
  }
  for (const std::string& path : ptx_files_in_target_folders(folder)) {
    if (!known.contains(path)) differences.push_back({Kind::Stray, path});
  }
  return differences;
}

std::vector<Difference> stage_bundle(const BundleFiles& files, const fs::path& folder, FileTransaction& transaction) {
  check_manifest_is_ours(folder);
  std::vector<Difference> differences = compare_bundle(files, folder);
  Paths outdated;
  for (const Difference& difference : differences) {
    if (difference.kind == Kind::Missing || difference.kind == Kind::Changed) outdated.insert(difference.path);
    if (difference.kind == Kind::Orphaned) transaction.remove(folder / difference.path);
  }
  for (const BundleFile& file : files) {
    if (!outdated.contains(file.path)) continue;
    transaction.create_folders((folder / file.path).parent_path());
    transaction.write(folder / file.path, file.contents);
  }
  return differences;
}

}  // namespace ptxgen::generator
