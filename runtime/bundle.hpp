#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/model/manifest.hpp"

namespace ptxgen::runtime {

/// A manifest and its PTX, all held in memory and all checked against each other. It needs no GPU. Immutable; copies
/// share their contents. Making one throws BadBundle, or NotFound if there is no manifest.
class Bundle {
 public:
  /// Contents by path, relative to the bundle's folder.
  using Files = std::map<std::string, std::string, std::less<>>;

  static Bundle open(const std::filesystem::path& folder);

  /// `files` includes manifest.json.
  static Bundle from_files(Files files);

  /// Each `Code` must have been stamped with its file.
  Bundle(model::Manifest manifest, Files files);

  const model::Manifest& manifest() const;

  /// Those that the manifest lists, and the manifest itself unless the bundle was made without its text.
  const Files& files() const;

  /// Throws NotFound, naming the kernels that there are.
  const model::Kernel& find(std::string_view name) const;

  const std::string& ptx(const model::Code& code) const;
  /// Null unless the code has one that matches the manifest.
  const std::string* cubin(const model::Code& code) const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace ptxgen::runtime
