#include "generator/bundle.hpp"

#include <fmt/format.h>

#include "ir/ptx/printer.hpp"
#include "runtime/parallel.hpp"

namespace ptxgen::generator {
namespace {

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

std::string cubin_path(const std::string& module_path) {
  return std::filesystem::path{module_path}.replace_extension(".cubin");
}

BundleFile add_code(model::Kernel& kernel, const emitters::Emitted& emitted) {
  return print_code(kernel.name, emitted, kernel.code.emplace_back());
}

BundleSource source_of(const Spec& spec) {
  BundleSource source{spec.file.stem().string(), spec.file, spec.tuning_file, spec.targets};
  for (const emitters::Problem& problem : spec.problems) source.kernel_names.push_back(problem.name);
  source.describe = [&spec](std::size_t kernel) { return describe(spec.problems[kernel]); };
  source.emit = [&spec](std::size_t kernel, const ptx::Target& target) {
    return emit(spec.problems[kernel], target, spec.pins_of(spec.problems[kernel], target));
  };
  return source;
}

BuiltBundle build_bundle(const BundleSource& source, int jobs, const std::function<void()>& on_module) {
  const std::size_t kernels = source.kernel_names.size(), targets = source.targets.size();
  BuiltBundle bundle{.files = BundleFiles(kernels * targets)};
  for (std::size_t kernel = 0; kernel < kernels; ++kernel)
    bundle.manifest.kernels.emplace_back(source.describe(kernel)).code.resize(targets);
  // Emitters share only constant tables, and each task has a file and a code of its own to fill in.
  runtime::for_each_index(bundle.files.size(), jobs, [&](std::size_t index) {
    const std::size_t kernel = index / targets, target = index % targets;
    bundle.files[index] = print_code(source.kernel_names[kernel], source.emit(kernel, *source.targets[target]),
                                     bundle.manifest.kernels[kernel].code[target]);
    on_module();
  });
  bundle.files.push_back({std::string{model::kManifestFile}, model::to_json(bundle.manifest)});
  return bundle;
}

BundleFiles build_bundle(const Spec& spec) {
  return build_bundle(source_of(spec), runtime::usable_cores(), [] {}).files;
}

}  // namespace ptxgen::generator
