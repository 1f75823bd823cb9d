// Reading whole files, and replacing sets of them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

bool is_file(const std::filesystem::path& path);

/// Reads a file or a pipe, but stops once it has more than `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::int64_t limit = INT64_MAX);

/// Whether `path` is a file with just these bytes. It takes no memory, however large the file.
bool file_holds(const std::filesystem::path& path, std::string_view contents);

/// Changes several files so that a failure, such as a full disk, leaves all of them as they were: new contents go to
/// temporary files, which `commit` renames. Without a commit, the destructor removes all that was created.
class FileTransaction {
 public:
  FileTransaction() = default;
  FileTransaction(const FileTransaction&) = delete;
  FileTransaction& operator=(const FileTransaction&) = delete;
  ~FileTransaction();

  void create_folders(const std::filesystem::path& folder);

  /// A device or a pipe cannot be replaced, so it is written to at once.
  void write(const std::filesystem::path& path, std::string_view contents);

  /// Also removes the file's folder if that leaves it empty.
  void remove(const std::filesystem::path& path);

  /// Removes, then renames in the order of the calls to `write`.
  void commit();

 private:
  struct Replacement {
    std::filesystem::path temporary;
    std::filesystem::path path;
  };

  std::vector<std::filesystem::path> new_folders_;
  std::vector<Replacement> replacements_;
  std::vector<std::filesystem::path> removals_;
};

}  // namespace ptxgen::generator
