#include "generator/tune/compilers.hpp"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fmt/format.h>

#include "generator/bundle.hpp"
#include "generator/error.hpp"
#include "generator/parallel.hpp"

namespace ptxgen::generator {
namespace {

/// `move` is send or recv. Gives false if the other end has gone.
template <class Byte, class Move>
bool transfer(int socket, Byte* bytes, std::size_t count, Move move) {
  while (count > 0) {
    const ssize_t moved = move(socket, bytes, count, MSG_NOSIGNAL);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    bytes += moved;
    count -= moved;
  }
  return true;
}

bool send_text(int socket, const std::string& text) {
  const std::size_t length = text.size();
  return transfer(socket, reinterpret_cast<const char*>(&length), sizeof length, send) &&
         transfer(socket, text.data(), length, send);
}

bool receive_text(int socket, std::string& text) {
  std::size_t length = 0;
  if (!transfer(socket, reinterpret_cast<char*>(&length), sizeof length, recv)) return false;
  text.resize(length);
  return transfer(socket, text.data(), length, recv);
}

/// Loads the module of each manifest that comes, until the parent has gone.
[[noreturn]] void serve(int socket, DeviceKind kind) try {
  std::signal(SIGINT, SIG_IGN);
  // Opened late, so that the parent has the first claim to the card.
  std::optional<Device> device;
  for (std::string manifest_text, module; receive_text(socket, manifest_text) && receive_text(socket, module);) {
    if (!device) device.emplace(kind);
    const model::Manifest manifest = model::parse_manifest(manifest_text);
    const model::Kernel& kernel = manifest.kernels.front();
    const runtime::Bundle bundle{manifest, {{kernel.code.front().file, module}}};
    const LoadedKernel loaded{device->context(), bundle, kernel.name};
    send_text(socket, "");
  }
  _exit(0);
} catch (const std::exception&) {
  _exit(1);
}

}  // namespace

Compilers::Compilers(DeviceKind kind, int count) {
  const char* const chosen = std::getenv("TMPDIR");
  std::string folder = fmt::format("{}/ptxgen-XXXXXX", chosen != nullptr && *chosen != 0 ? chosen : "/tmp");
  if (mkdtemp(folder.data()) == nullptr)
    throw SystemError(fmt::format("cannot create {}: {}; set TMPDIR", folder, std::strerror(errno)));
  cache_ = folder;
  setenv("CUDA_CACHE_PATH", folder.c_str(), 1);
  setenv("CUDA_CACHE_DISABLE", "0", 1);

  while (std::ssize(children_) < count) {
    std::array<int, 2> ends{};
    const pid_t process = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? fork() : -1;
    if (process < 0) {
      const std::string cause = std::strerror(errno);
      stop();
      throw SystemError(fmt::format("cannot start a process to compile in: {}; lower --jobs", cause));
    }
    children_.push_back({process, ends[0]});
    if (process == 0) {
      for (const Child& child : children_) close(child.socket);
      serve(ends[1], kind);
    }
    close(ends[1]);
  }
}

Compilers::~Compilers() { stop(); }

void Compilers::stop() {
  for (const Child& child : children_) close(child.socket);
  for (const Child& child : children_) waitpid(child.process, nullptr, 0);
  std::error_code left_behind;
  std::filesystem::remove_all(cache_, left_behind);
}

std::vector<emitters::Emitted> Compilers::compile(const model::Kernel& kernel, std::size_t count,
                                                  const std::function<emitters::Emitted(std::size_t)>& emit) const {
  std::vector<emitters::Emitted> all(count);
  std::atomic<std::size_t> next = 0;
  for_each_index(size(), static_cast<int>(size()), [&](std::size_t child) {
    const int socket = children_[child].socket;
    for (std::size_t index = next++; index < count; index = next++) {
      all[index] = emit(index);
      model::Manifest manifest{{kernel}};
      const BundleFile module = add_code(manifest.kernels.front(), all[index]);
      std::string reply;
      if (send_text(socket, to_json(manifest)) && send_text(socket, module.contents)) receive_text(socket, reply);
    }
  });
  return all;
}

}  // namespace ptxgen::generator
