#include <map>
#include <system_error>

#include <fmt/format.h>

#include "generator/bundle.hpp"
#include "generator/cli/selection.hpp"
#include "generator/error.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

namespace fs = std::filesystem;
using Kind = Difference::Kind;

fs::path bundle_folder(const Options& options, const Spec& spec) { return options.folder / spec.file.stem(); }

/// Each spec needs a folder to itself, also on a file system that ignores case.
void check_folders(const Options& options, const std::vector<Spec>& specs) {
  if (options.folder.empty()) throw InputError("-o is empty; name a folder, such as . for the current one");
  std::map<std::string, const Spec*> owners;
  for (const Spec& spec : specs) {
    const std::string stem = spec.file.stem().string();
    const fs::path folder = bundle_folder(options, spec);
    std::error_code absent;
    if (stem == "." || stem == ".." || fs::equivalent(spec.file, folder / model::kManifestFile, absent)) {
      throw InputError(
          fmt::format("{}: {} cannot be its bundle's folder; rename the spec", spec.file.string(), folder.string()));
    }
    if (const auto [owner, is_new] = owners.emplace(lower_case(stem), &spec); !is_new) {
      throw InputError(fmt::format("{} and {} would share the folder {}; rename one, or give each its own -o",
                                   owner->second->file.string(), spec.file.string(), folder.string()));
    }
  }
}

std::string_view label(Kind kind) {
  return kind == Kind::Missing ? "missing" : kind == Kind::Changed ? "changed" : "orphaned";
}

constexpr std::string_view kStrayNote = " (no manifest lists it, so generate leaves it; remove it by hand)";

Exit check(const Options& options, const std::vector<Spec>& specs) {
  std::size_t count = 0;
  for (const Spec& spec : specs) {
    const fs::path folder = bundle_folder(options, spec);
    for (const auto& [kind, path] : compare_bundle(build_bundle(spec), folder)) {
      fmt::print("{}: {}{}\n", label(kind), (folder / path).string(), kind == Kind::Stray ? kStrayNote : "");
      ++count;
    }
  }
  if (count == 0) {
    fmt::print("{} is up to date\n", options.folder);
    return Exit::Done;
  }
  fmt::print("{} file(s) out of date; run the same command without --check\n", count);
  return Exit::Difference;
}

Exit write(const Options& options, const std::vector<Spec>& specs) {
  FileTransaction transaction;
  std::string report;
  for (const Spec& spec : specs) {
    const fs::path folder = bundle_folder(options, spec);
    const BundleFiles files = build_bundle(spec);
    std::map<Kind, std::size_t> counts;
    for (const auto& [kind, path] : stage_bundle(files, folder, transaction)) {
      ++counts[kind];
      if (kind == Kind::Stray) report += fmt::format("{}: {}{}\n", label(kind), (folder / path).string(), kStrayNote);
    }
    const std::size_t written = counts[Kind::Missing] + counts[Kind::Changed];
    report += fmt::format("{}: {} written, {} unchanged, {} removed\n", folder.string(), written,
                          files.size() - written, counts[Kind::Orphaned]);
  }
  transaction.commit();
  fmt::print("{}", report);
  return Exit::Done;
}

}  // namespace

Exit generate(const Options& options) {
  const std::vector<Spec> specs = read_selected(options);
  check_folders(options, specs);
  return options.check ? check(options, specs) : write(options, specs);
}

}  // namespace ptxgen::generator
