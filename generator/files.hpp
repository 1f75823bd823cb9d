// Reading whole files, and replacing sets of them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

bool is_file(const std::filesystem::path& path);

/// The descriptor that `path` stands for, as /dev/fd/3 does, or the standard output or error if that goes to this file.
std::optional<int> open_descriptor(const std::filesystem::path& path);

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

  /// Creates the folder, waits until no other transaction has it, and keeps it to the end. Lock several in the order of
  /// their real paths, or two transactions may wait for each other. Some network file systems do without.
  void lock(const std::filesystem::path& folder, const std::function<void()>& on_wait = {});

  enum class Turn : bool { Last, First };

  /// A device, a pipe or an open descriptor cannot be replaced, so it is written to at once.
  void write(const std::filesystem::path& path, std::string_view contents, Turn turn = Turn::Last);

  /// Has `commit` remove the old file before it replaces any other, since the two must never be seen together.
  void withdraw(const std::filesystem::path& path);

  /// Also removes the file's folder if that leaves it empty.
  void remove(const std::filesystem::path& path);

  /// Has `commit` remove the temporary files that a killed process left in a locked folder or one below it.
  void sweep(const std::filesystem::path& locked, const std::filesystem::path& subfolder = {});

  /// Removes, then renames each file in its turn.
  void commit();

 private:
  struct Replacement {
    std::filesystem::path temporary;
    std::filesystem::path path;
  };

  std::vector<std::filesystem::path> new_folders_;
  std::vector<Replacement> replacements_;
  std::vector<std::filesystem::path> removals_;
  std::vector<std::filesystem::path> swept_;
  std::map<std::filesystem::path, int> locks_;  ///< A descriptor, or -1 if there was no lock to be had.
};

}  // namespace ptxgen::generator
