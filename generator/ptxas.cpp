#include "generator/ptxas.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fmt/format.h>

#include "generator/error.hpp"
#include "generator/files.hpp"
#include "runtime/parallel.hpp"

namespace ptxgen::generator {
namespace {

/// It has no name in any folder, so a killed run leaves nothing behind.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("ptxgen", MFD_CLOEXEC)) {
    if (descriptor_ < 0) throw SystemError(fmt::format("cannot make a file for ptxas: {}", std::strerror(errno)));
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }
  std::string path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

 private:
  int descriptor_;
};

// The arguments are the same in every run, since ptxas may record them.
std::string assemble(const BundleFile& module, const std::string& target) {
  const MemoryFile ptx, cubin, log;
  if (!(std::ofstream{ptx.path()} << module.contents << std::flush))
    throw SystemError(fmt::format("cannot pass {} to ptxas: {}", module.path, std::strerror(errno)));
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, ptx.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, cubin.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, log.descriptor(), STDERR_FILENO);
  const std::array<const char*, 7> arguments{"ptxas",           "-arch", target.c_str(),
                                             "/proc/self/fd/0", "-o",    "/proc/self/fd/1"};
  pid_t process = 0;
  const int error =
      posix_spawnp(&process, arguments[0], &streams, nullptr, const_cast<char**>(arguments.data()), environ);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) {
    throw SystemError(fmt::format("--emit cubin cannot run ptxas: {}; put the CUDA toolkit's bin folder on the PATH",
                                  std::strerror(error)));
  }
  int status = 0;
  if (waitpid(process, &status, 0) < 0 || status != 0)
    throw SystemError(
        fmt::format("ptxas failed on {}; it may be too old for {}\n{}", module.path, target, read_file(log.path())));
  return read_file(cubin.path());
}

}  // namespace

void add_cubins(BuiltBundle& bundle, int jobs) {
  std::vector<model::Code*> codes;
  for (model::Kernel& kernel : bundle.manifest.kernels) {
    for (model::Code& code : kernel.code) codes.push_back(&code);
  }
  bundle.files.resize(2 * codes.size());
  runtime::for_each_index(codes.size(), jobs, [&](std::size_t i) {
    BundleFile& cubin = bundle.files[codes.size() + i];
    cubin = {cubin_path(codes[i]->file), assemble(bundle.files[i], codes[i]->target)};
    codes[i]->cubin = {cubin.path, model::content_hash(cubin.contents)};
  });
  bundle.files.push_back({std::string{model::kManifestFile}, model::to_json(bundle.manifest)});
}

}  // namespace ptxgen::generator
