#include "runtime/bundle.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <optional>
#include <system_error>
#include <unordered_map>
#include <utility>

#include "runtime/model/fail.hpp"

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

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

/// Nothing if there is no regular file at `path`.
std::optional<std::string> read_file(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory ||
      error == std::errc::is_a_directory || error == std::errc::not_supported) {
    return std::nullopt;
  }
  if (!error) {
    std::string text(size, '\0');
    if (const std::unique_ptr<std::FILE, FileCloser> file{std::fopen(path.c_str(), "rbe")}) {
      text.resize(std::fread(text.data(), 1, text.size(), file.get()));
      if (std::ferror(file.get()) == 0) return text;
    }
    error.assign(errno, std::generic_category());
  }
  fail(Status::System, "cannot read {}: {}", path.string(), error.message());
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

/// The text from an entry's name to the next entry, or nothing.
std::optional<std::string_view> find_entry(std::string_view ptx, std::string_view name) {
  constexpr std::string_view kDirective = ".entry";
  constexpr std::string_view kSpace = " \t\r\n";
  for (std::size_t at = ptx.find(kDirective); at != std::string_view::npos;) {
    const std::size_t begin = at + kDirective.size();
    at = ptx.find(kDirective, begin);
    std::string_view text = ptx.substr(begin, at - begin);
    text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
    if (text.substr(0, text.find_first_of(" \t\r\n({")) == name) return text;
  }
  return std::nullopt;
}

void check_entries(const model::Code& code, std::string_view ptx) {
  for (const model::Variant& variant : code.variants) {
    for (const model::Step& step : variant.steps) {
      const auto entry = find_entry(ptx, step.entry);
      if (!entry) fail(Status::BadBundle, "{} has no entry '{}'; regenerate the bundle", code.file, step.entry);
      // Launched as a dependent, an entry that does not wait would race with the kernel before it.
      if (step.dependent_launch && entry->find("griddepcontrol.wait") == std::string_view::npos) {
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
  const auto json = read_file(path);
  if (!json) fail(Status::NotFound, "{} does not exist; give the folder that holds a spec's manifest", path.string());
  model::Manifest manifest = within(path.string(), [&] { return model::parse_manifest(*json); });

  Files files{{std::string(model::kManifestFile), *json}};
  for (const model::Kernel& kernel : manifest.kernels) {
    for (const model::Code& code : kernel.code) {
      if (files.contains(code.file)) continue;
      if (auto ptx = read_file(folder / code.file)) files.emplace(code.file, *std::move(ptx));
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

}  // namespace ptxgen::runtime
