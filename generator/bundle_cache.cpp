// An entry is the generator's hash and the spec, and then each file's path and text. Each of these ends in a NUL, which
// none can hold.
#include "generator/bundle_cache.hpp"

#include <algorithm>

#include "generator/bundle.hpp"

namespace ptxgen::generator {
namespace {

/// Of all the sources that generated code depends on, since two builds of one version may write different code.
constexpr std::string_view kSourceHash =
#include "source_hash.inc"
    ;

runtime::Bundle::Files files_in(std::string_view entry) {
  runtime::Bundle::Files files;
  const auto next = [&] {
    const std::string_view field = entry.substr(0, entry.find('\0'));
    entry.remove_prefix(std::min(field.size() + 1, entry.size()));
    return std::string{field};
  };
  while (!entry.empty()) {
    std::string path = next();
    files.emplace(std::move(path), next());
  }
  return files;
}

}  // namespace

runtime::Bundle compile(std::string_view spec) {
  runtime::Bundle::Files files;
  for (BundleFile& file : build_bundle(parse_spec(spec, "spec")))
    files.emplace(std::move(file.path), std::move(file.contents));
  return runtime::Bundle::from_files(std::move(files));
}

runtime::Bundle compile(std::string_view spec, const runtime::CodeCache& cache) {
  std::string entry = std::string{kSourceHash}.append(spec) + '\0';
  const std::uint64_t key = model::content_hash(entry);
  if (const std::optional<std::string> kept = cache.find(key); kept && kept->starts_with(entry))
    return runtime::Bundle::from_files(files_in(std::string_view{*kept}.substr(entry.size())));

  runtime::Bundle bundle = compile(spec);
  for (const auto& [path, text] : bundle.files()) entry.append(path + '\0').append(text).push_back('\0');
  cache.keep(key, entry);
  cache.trim();
  return bundle;
}

}  // namespace ptxgen::generator
