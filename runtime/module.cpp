#include "runtime/module.hpp"

#include <array>
#include <utility>

#include "runtime/model/fail.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::runtime {
namespace {

using model::fail;

constexpr std::size_t kLogBytes = 16 << 10;

void check_load(const Driver& driver, cu::Result result, const model::Code& code, std::string_view log) {
  if (result == cu::kSuccess) return;
  const std::string action = "compile " + code.file;
  const std::string message = fmt::format("could not {}: {}", action, driver.describe(result));
  switch (result) {
    case cu::kUnsupportedPtxVersion:
      fail(Status::DriverTooOld, "{}; PTX {}.{} needs a driver for CUDA {}, and the installed one supports {}\n{}",
           message, code.ptx_version / 10, code.ptx_version % 10,
           cuda_version_text(model::cuda_version_for_ptx(code.ptx_version)), cuda_version_text(driver.version()), log);
    case cu::kJitCompilerNotFound:
      fail(Status::Jit, "{}; install the driver's libnvidia-ptxjitcompiler.so.1 where the loader finds it", message);
    case cu::kJitCompilationDisabled:
      fail(Status::Jit, "{}; unset CUDA_DISABLE_PTX_JIT and CUDA_DISABLE_JIT", message);
    case cu::kInvalidPtx:
    case cu::kNoBinaryForGpu:
      fail(Status::Jit, "{}\n{}", message, log);
    default:
      driver.check(result, action);
  }
}

}  // namespace

Module::Module(Context context, const model::Code& code, const std::string& image)
    : context_(std::move(context)), file_(code.file) {
  const Driver& driver = context_.driver();
  std::string log(kLogBytes, '\0');
  std::array options = {cu::kJitErrorLog, cu::kJitErrorLogSize};
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(kLogBytes)};

  const ContextScope current(context_);
  const RelaxedCaptureScope relaxed(driver);
  const cu::Result result =
      driver.cuModuleLoadDataEx(&handle_, image.c_str(), options.size(), options.data(), values.data());
  check_load(driver, result, code, log.c_str());
}

Module::~Module() {
  context_.release([this] { context_.driver().cuModuleUnload(handle_); });
}

cu::Function Module::function(const std::string& entry, int shared_bytes) const {
  const Driver& driver = context_.driver();
  const ContextScope current(context_);
  const RelaxedCaptureScope relaxed(driver);
  cu::Function function = nullptr;
  driver.check(driver.cuModuleGetFunction(&function, handle_, entry.c_str()),
               fmt::format("load '{}' from {}", entry, file_));
  // Static shared memory counts against the same default of 48 KiB, so any dynamic amount may need the opt-in.
  if (shared_bytes > 0) {
    driver.check(driver.cuFuncSetAttribute(function, cu::kFunctionMaxDynamicShared, shared_bytes),
                 fmt::format("give '{}' {} bytes of shared memory", entry, shared_bytes));
  }
  return function;
}

}  // namespace ptxgen::runtime
