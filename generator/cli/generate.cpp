#include <algorithm>
#include <map>
#include <sys/resource.h>
#include <system_error>

#include <fmt/format.h>

#include "generator/bundle_folder.hpp"
#include "generator/c/c_pair.hpp"
#include "generator/cli/depfile.hpp"
#include "generator/cli/outputs.hpp"
#include "generator/error.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

namespace fs = std::filesystem;
using Kind = Difference::Kind;

fs::path resolved(const fs::path& path) {
  std::error_code unresolved;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), unresolved);
  return unresolved ? path : real;
}

/// Each spec needs a folder to itself, also through links and on a file system that ignores case.
void check_folders(const Options& options, const std::vector<BundleSource>& sources) {
  if (options.folder.empty()) throw InputError("-o is empty; name a folder, such as . for the current one");
  std::map<std::string, const BundleSource*> owners;
  for (const BundleSource& source : sources) {
    const std::string& stem = source.name;
    const fs::path folder = bundle_folder(options, source);
    std::error_code absent;
    if (stem == "." || stem == ".." || fs::equivalent(source.file, folder / model::kManifestFile, absent)) {
      throw InputError(
          fmt::format("{}: {} cannot be its bundle's folder; rename the spec", source.file.string(), folder.string()));
    }
    // It might come to point at another spec's folder, whose lock this run would then wait for.
    if (fs::is_symlink(folder, absent) && !fs::exists(folder, absent)) {
      throw InputError(
          fmt::format("{}: this link points to nothing; remove it, or create its folder", folder.string()));
    }
    for (const std::string& name : {lower_case(stem), resolved(folder).string() + '/'}) {
      const auto [owner, is_new] = owners.emplace(name, &source);
      if (is_new) continue;
      throw InputError(fmt::format("{} and {} would share the folder {}; rename one, or give each its own -o",
                                   owner->second->file.string(), source.file.string(), folder.string()));
    }
  }
}

/// The depfile may be none of the files that it is about, nor a spec that slipped into its place.
void check_depfile(const Options& options, const std::vector<BundleSource>& sources) {
  if (options.depfile->empty()) throw InputError("--depfile is empty; name a file");
  if (lower_case(*options.depfile).ends_with(".json")) {
    throw InputError(
        fmt::format("--depfile would replace {}, which looks like a spec; name a .d file", *options.depfile));
  }
  const fs::path depfile = resolved(*options.depfile);
  for (const BundleSource& source : sources) {
    std::vector<fs::path> paths = output_paths(options, source);
    paths.push_back(source.file);
    for (const fs::path& path : paths) {
      if (resolved(path) != depfile) continue;
      throw InputError(fmt::format("--depfile would replace {}; name another file", path.string()));
    }
  }
}

void check_depfile_is_ours(const std::string& depfile) {
  if (!is_file(depfile) || holds_only_depfile_rules(read_file(depfile, kMaxSpecBytes))) return;
  throw InputError(fmt::format("--depfile would replace {}, which ptxgen did not write; name another file", depfile));
}

std::string dependencies(const Options& options, const std::vector<BundleSource>& sources) {
  std::string rules;
  for (const BundleSource& source : sources) {
    std::vector read{source.file};
    if (source.tuning_file) read.push_back(*source.tuning_file);
    rules += depfile_rule(bundle_folder(options, source) / model::kManifestFile, read);
    // Without a rule of its own, Make would stop once the file is deleted.
    if (source.tuning_file) rules += depfile_rule(*source.tuning_file, {});
  }
  return rules;
}

std::size_t count_modules(const std::vector<BundleSource>& sources) {
  std::size_t count = 0;
  for (const BundleSource& source : sources) count += source.kernel_names.size() * source.targets.size();
  return count;
}

std::string line_about(const Difference& difference, const fs::path& folder) {
  const auto& [kind, path] = difference;
  return fmt::format("{}: {}{}\n",
                     kind == Kind::Missing   ? "missing"
                     : kind == Kind::Changed ? "changed"
                                             : "orphaned",
                     (folder / path).string(),
                     kind == Kind::Stray ? " (it may be yours, so generate leaves it; remove it by hand)" : "");
}

std::string lines_about_stale(const Outputs& outputs, const fs::path& folder) {
  std::string lines;
  for (const std::string& path : outputs.stale) {
    lines += fmt::format("stale: {} (an earlier run wrote it; add --emit c, or remove it by hand)\n",
                         (folder / path).string());
  }
  return lines;
}

Exit list_outputs(const Options& options, const std::vector<BundleSource>& sources) {
  std::vector<std::string> lines;
  for (const BundleSource& source : sources) {
    for (const fs::path& path : output_paths(options, source)) lines.push_back(path.string());
  }
  if (options.depfile) lines.push_back(*options.depfile);
  for (const std::string& line : lines) {
    if (line.find('\n') == std::string::npos) continue;
    throw InputError(fmt::format("{:?}: a path with a line end cannot be listed; rename it", line));
  }
  fmt::print("{}\n", fmt::join(lines, "\n"));
  return Exit::Done;
}

Exit check(const Options& options, const std::vector<BundleSource>& sources) {
  Progress progress{"checking", count_modules(sources)};
  std::size_t count = 0;
  bool stale = false;
  for (const BundleSource& source : sources) {
    const fs::path folder = bundle_folder(options, source);
    const Outputs outputs = build_outputs(options, source, progress);
    const std::vector<Difference> differences = compare_bundle(outputs.files, folder);
    std::string report;
    for (const Difference& difference : differences) report += line_about(difference, folder);
    progress.print(stdout, report + lines_about_stale(outputs, folder));
    count += differences.size() + outputs.stale.size();
    stale |= !outputs.stale.empty();
  }
  if (count == 0) {
    progress.print(stdout, fmt::format("{} is up to date\n", options.folder));
    return Exit::Done;
  }
  progress.print(stdout, fmt::format("{} file(s) out of date; run the same command without --check{}\n", count,
                                     stale ? ", and with --emit c" : ""));
  return Exit::Difference;
}

/// Gives the lines to print once the transaction is committed.
std::string stage(const Outputs& outputs, const fs::path& folder, FileTransaction& transaction) {
  std::string report;
  std::map<Kind, std::size_t> counts;
  for (const Difference& difference : stage_bundle(outputs.files, folder, transaction)) {
    ++counts[difference.kind];
    if (difference.kind == Kind::Stray) report += line_about(difference, folder);
  }
  const std::size_t written = counts[Kind::Missing] + counts[Kind::Changed];
  return report + lines_about_stale(outputs, folder) +
         fmt::format("{}: {} written, {} unchanged, {} removed\n", folder.string(), written,
                     outputs.files.size() - written, counts[Kind::Orphaned]);
}

void lock_folders(const Options& options, const std::vector<BundleSource>& sources, FileTransaction& transaction,
                  Progress& progress) {
  // Each lock is an open file, and there may be more specs than the usual limit of those.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  std::vector<fs::path> folders(sources.size());
  std::ranges::transform(sources, folders.begin(),
                         [&](const BundleSource& source) { return bundle_folder(options, source); });
  std::ranges::sort(folders, {}, resolved);
  for (const fs::path& folder : folders) {
    const std::string notice = fmt::format("ptxgen: waiting for another run in {}\n", folder.string());
    transaction.lock(folder, [&] { progress.print(stderr, notice); });
  }
}

Exit write(const Options& options, const std::vector<BundleSource>& sources) {
  for (const BundleSource& source : sources) check_c_pair_is_ours(options, source);
  if (options.depfile) check_depfile_is_ours(*options.depfile);
  const std::string rules = options.depfile ? dependencies(options, sources) : "";

  Progress progress{"generating", count_modules(sources)};
  FileTransaction transaction;
  std::string report;
  for (const BundleSource& source : sources) {
    const Outputs outputs = build_outputs(options, source, progress);
    if (&source == &sources.front()) lock_folders(options, sources, transaction, progress);
    report += stage(outputs, bundle_folder(options, source), transaction);
  }
  if (options.depfile && !file_holds(*options.depfile, rules)) {
    transaction.create_folders(fs::path{*options.depfile}.parent_path());
    // Once a manifest is new, no build would run again to mend the depfile.
    transaction.write(*options.depfile, rules, FileTransaction::Turn::First);
  }
  transaction.commit();
  progress.print(stdout, report);
  return Exit::Done;
}

}  // namespace

Exit generate(const std::vector<BundleSource>& sources, const Options& options) {
  check_folders(options, sources);
  if (options.emit_c) check_c_names_differ(sources);
  if (options.depfile) check_depfile(options, sources);
  if (options.list_outputs) return list_outputs(options, sources);
  return options.check ? check(options, sources) : write(options, sources);
}

}  // namespace ptxgen::generator
