#include "runtime/ptx_compiler.hpp"

#include <cstdlib>
#include <memory>
#include <string_view>

namespace ptxgen::runtime {
namespace {

/// The user's ways of telling the driver to compile nothing.
bool is_forbidden() {
  for (const char* variable : {"CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"}) {
    if (const char* const value = std::getenv(variable); value && std::string_view{value} != "0") return true;
  }
  return false;
}

template <class... Parameters>
bool succeeds(const Driver& driver, const char* name, Parameters... parameters) {
  const auto function = reinterpret_cast<int (*)(Parameters...)>(driver.find(name));
  return function && function(parameters...) == 0;
}

}  // namespace

std::optional<std::string> compile(const Driver& driver, const std::string& ptx, const std::string& card) {
  void* compiler = nullptr;
  if (is_forbidden() || !succeeds(driver, "nvPTXCompilerCreate", &compiler, ptx.size(), ptx.c_str()))
    return std::nullopt;
  const auto destroy = [&](void* owned) { succeeds(driver, "nvPTXCompilerDestroy", &owned); };
  const std::unique_ptr<void, decltype(destroy)> owner{compiler, destroy};

  const std::string option = "--gpu-name=" + card;
  const char* const options = option.c_str();
  std::size_t bytes = 0;
  if (!succeeds(driver, "nvPTXCompilerCompile", compiler, 1, &options) ||
      !succeeds(driver, "nvPTXCompilerGetCompiledProgramSize", compiler, &bytes))
    return std::nullopt;
  std::string cubin(bytes, '\0');
  if (!succeeds(driver, "nvPTXCompilerGetCompiledProgram", compiler, static_cast<void*>(cubin.data())))
    return std::nullopt;
  return cubin;
}

}  // namespace ptxgen::runtime
