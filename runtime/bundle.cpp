#include "runtime/bundle.hpp"

#include <algorithm>
#include <optional>
#include <system_error>
#include <unordered_map>
#include <utility>

#include "runtime/model/fail.hpp"
#include "runtime/ptx_entries.hpp"
#include "runtime/read_file.hpp"

namespace ptxgen::runtime {

struct Bundle::Contents {
  model::Manifest manifest;
  Files files;
  std::unordered_map<std::string_view, const model::Kernel*> kernels;
};

namespace {

using model::Error;
using model::fail;
using model::Status;

constexpr std::size_t kKernelsToList = 12;

/// Nothing if there is no regular file at `path`.
std::optional<std::string> read_or_fail(const std::filesystem::path& path) {
  std::error_code error;
  std::optional<std::string> text = read_file(path, error);
  if (error) fail(Status::System, "cannot read {}: {}", path.string(), error.message());
  return text;
}

/// Runs `work`, and puts `place` in front of any error's message.
template <class Work>
auto within(std::string_view place, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", place, error.what());
  }
}

void check_entries(const model::Code& code, std::string_view ptx) {
  const std::vector<PtxEntry> entries = entries_of(ptx);
  for (const model::Variant& variant : code.variants) {
    for (const model::Step& step : variant.steps) {
      const auto entry = std::ranges::find(entries, step.entry, &PtxEntry::name);
      if (entry == entries.end())
        fail(Status::BadBundle, "{} has no entry '{}'; regenerate the bundle", code.file, step.entry);
      // Launched as a dependent, an entry that does not wait would race with the kernel before it.
      if (step.dependent_launch && entry->text.find("griddepcontrol.wait") == std::string_view::npos) {
        fail(Status::BadBundle,
             "entry '{}' of {} is marked for dependent launch but never waits; regenerate the bundle", step.entry,
             code.file);
      }
    }
  }
}

void check_file(const model::Code& code, const Bundle::Files& files) {
  const auto found = files.find(code.file);
  if (found == files.end()) fail(Status::BadBundle, "{} is missing; regenerate the bundle", code.file);
  const std::string& ptx = found->second;
  if (std::ssize(ptx) != code.bytes) {
    fail(Status::BadBundle,
         "{} has {} bytes, but the manifest says {}: it is truncated, stale or edited; regenerate the bundle",
         code.file, ptx.size(), code.bytes);
  }
  if (model::content_hash(ptx) != code.hash) {
    fail(Status::BadBundle, "{} does not match the manifest's hash: it is stale or edited; regenerate the bundle",
         code.file);
  }
  check_entries(code, ptx);
}

}  // namespace

Bundle Bundle::open(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / model::kManifestFile;
  const auto json = read_or_fail(path);
  if (!json) fail(Status::NotFound, "{} does not exist; give the folder that holds a spec's manifest", path.string());
  model::Manifest manifest = within(path.string(), [&] { return model::parse_manifest(*json); });

  Files files{{std::string(model::kManifestFile), *json}};
  for (const model::Kernel& kernel : manifest.kernels) {
    for (const model::Code& code : kernel.code) {
      if (files.contains(code.file)) continue;
      if (auto ptx = read_or_fail(folder / code.file)) files.emplace(code.file, *std::move(ptx));
      std::error_code unreadable;
      if (auto cubin = code.cubin ? read_file(folder / code.cubin->file, unreadable) : std::nullopt)
        files.emplace(code.cubin->file, *std::move(cubin));
    }
  }
  return within(folder.string(), [&] { return Bundle(std::move(manifest), std::move(files)); });
}

Bundle Bundle::from_files(Files files) {
  const auto found = files.find(model::kManifestFile);
  if (found == files.end()) fail(Status::NotFound, "none of the files is named {}", model::kManifestFile);
  model::Manifest manifest = within(model::kManifestFile, [&] { return model::parse_manifest(found->second); });
  return {std::move(manifest), std::move(files)};
}

Bundle::Bundle(model::Manifest manifest, Files files) {
  model::validate(manifest);
  auto contents = std::make_shared<Contents>(Contents{std::move(manifest)});
  contents->files.insert(files.extract(std::string(model::kManifestFile)));
  for (const model::Kernel& kernel : contents->manifest.kernels) {
    for (const model::Code& code : kernel.code) {
      contents->files.insert(files.extract(code.file));
      check_file(code, contents->files);
      const auto cubin = code.cubin ? files.find(code.cubin->file) : files.end();
      if (cubin != files.end() && model::content_hash(cubin->second) == code.cubin->hash)
        contents->files.insert(files.extract(cubin));
    }
    contents->kernels.emplace(kernel.name, &kernel);
  }
  contents_ = std::move(contents);
}

const model::Manifest& Bundle::manifest() const { return contents_->manifest; }

const Bundle::Files& Bundle::files() const { return contents_->files; }

const model::Kernel& Bundle::find(std::string_view name) const {
  if (const auto found = contents_->kernels.find(name); found != contents_->kernels.end()) return *found->second;
  const auto& kernels = manifest().kernels;
  std::string names = kernels.empty() ? "none" : kernels.front().name;
  for (std::size_t i = 1; i < std::min(kernels.size(), kKernelsToList); ++i) names += ", " + kernels[i].name;
  if (kernels.size() > kKernelsToList) names += fmt::format(" and {} more", kernels.size() - kKernelsToList);
  fail(Status::NotFound, "the bundle has no kernel '{}'; it has {}", name, names);
}

const std::string& Bundle::ptx(const model::Code& code) const { return contents_->files.at(code.file); }

const std::string* Bundle::cubin(const model::Code& code) const {
  const auto found = code.cubin ? files().find(code.cubin->file) : files().end();
  return found == files().end() ? nullptr : &found->second;
}

}  // namespace ptxgen::runtime
