// Modules, functions and launches.
#include <algorithm>
#include <cstring>

#include "ir/ptx/parser.hpp"
#include "ir/sim/driver/api.hpp"

namespace ptxgen::sim::api {
namespace {

/// The JIT's error log, if the caller's options ask for one.
class ErrorLog {
 public:
  ErrorLog(unsigned count, const int* options, void** values) {
    require(count == 0 || (options != nullptr && values != nullptr));
    for (unsigned i = 0; i < count; ++i) {
      if (options[i] == abi::kJitErrorLog) buffer_ = static_cast<char*>(values[i]);
      if (options[i] == abi::kJitErrorLogSize) size_slot_ = &values[i];
    }
    if (buffer_ != nullptr && size_slot_ != nullptr) {
      capacity_ = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(*size_slot_));
    }
    write("");
  }

  [[noreturn]] void refuse(abi::Result result, const std::string& text) {
    write(text);
    throw Refusal{result};
  }

 private:
  void write(const std::string& text) {
    if (capacity_ == 0) return;
    const std::size_t length = text.copy(buffer_, capacity_ - 1);
    buffer_[length] = '\0';
    *size_slot_ = reinterpret_cast<void*>(length);
  }

  char* buffer_ = nullptr;
  void** size_slot_ = nullptr;
  std::size_t capacity_ = 0;
};

Module compile(const char* text, Context& context, ErrorLog& log) {
  const int capability = state().card.compute_capability;
  try {
    ptx::Module module = ptx::parse(text);
    if (module.ptx_version > abi::kNewestPtxVersion) {
      log.refuse(abi::ERROR_UNSUPPORTED_PTX_VERSION, "the module's .version is newer than the driver");
    }
    if (module.target->exact ? capability != module.target->sm : capability < module.target->sm) {
      log.refuse(abi::ERROR_NO_BINARY_FOR_GPU,
                 fmt::format("{} does not run on sm_{}", module.target->name, capability));
    }
    ptx::verify(module);
    Module loaded{&context};
    for (const ptx::Table* table : tables_of(module)) {
      const auto bytes = std::as_bytes(std::span{table->words});
      state().memory.upload(loaded.tables[table->name] = state().memory.allocate(bytes.size()), bytes);
    }
    for (ptx::Entry& entry : module.entries) {
      loaded.functions.push_back(
          {decode(std::move(entry), capability, loaded.tables), &context, ++state().last_function_id});
    }
    return loaded;
  } catch (const ptx::InvalidPtx& error) {
    log.refuse(abi::ERROR_INVALID_PTX, error.what());
  }
}

LaunchShape checked_shape(const abi::LaunchConfig& config, const Function& function) {
  for (int axis = 0; axis < 3; ++axis) require(config.grid[axis] != 0 && config.grid[axis] <= Card::kLargestGrid[axis]);
  require(config.block == Coordinates{static_cast<unsigned>(function.program.entry.threads), 1, 1});
  require(config.shared_bytes <= static_cast<unsigned>(function.allowed_shared_bytes));
  require(config.attribute_count == 0 || config.attributes != nullptr);
  const int cluster_blocks = function.program.entry.cluster_blocks;
  require(config.grid[0] % cluster_blocks == 0, abi::ERROR_INVALID_CLUSTER_SIZE);
  LaunchShape shape{config.grid, config.shared_bytes};
  for (const abi::LaunchAttribute& attribute : std::span{config.attributes, config.attribute_count}) {
    if (attribute.id == abi::kLaunchAttributeIgnored) continue;
    if (attribute.id == abi::kLaunchAttributeCluster) {
      require(attribute.value[0] == cluster_blocks && attribute.value[1] == 1 && attribute.value[2] == 1,
              abi::ERROR_INVALID_CLUSTER_SIZE);
      continue;
    }
    require(attribute.id == abi::kLaunchAttributeProgrammatic, abi::ERROR_NOT_SUPPORTED);
    shape.programmatic = attribute.value[0] != 0;
  }
  return shape;
}

std::vector<std::uint64_t> read_parameters(const ptx::Entry& entry, void** pointers) {
  std::vector<std::uint64_t> words;
  for (std::size_t i = 0; i < entry.parameters.size(); ++i) {
    require(pointers != nullptr && pointers[i] != nullptr);
    const ptx::Parameter& parameter = entry.parameters[i];
    const std::size_t first = words.size();
    words.resize(first + launch_words(parameter));
    std::memcpy(&words[first], pointers[i], parameter.tensor_map ? ptx::kTensorMapBytes : bits(parameter.type) / 8);
  }
  return words;
}

[[noreturn]] void ruin(Context& context, abi::Result result, const std::string& text) {
  context.sticky_error = result;
  report_fault(result, text);
}

abi::Result result_of(Check failed) {
  if (failed == Check::Bounds) return abi::ERROR_ILLEGAL_ADDRESS;
  return failed == Check::Alignment ? abi::ERROR_MISALIGNED_ADDRESS : abi::ERROR_LAUNCH_FAILED;
}

/// In a graph, the work can outlive its function.
Work launch_work(const Function& function, const LaunchShape& shape, std::vector<std::uint64_t> parameters) {
  return [handle = &function, id = function.id, context = function.context, name = function.program.entry.name, shape,
          parameters = std::move(parameters)] {
    if (!state().functions.contains(handle) || handle->id != id) {
      ruin(*context, abi::ERROR_LAUNCH_FAILED,
           fmt::format("entry {}: a graph launched it after its module was unloaded", name));
    }
    try {
      launch(handle->program, shape, parameters, state().memory);
    } catch (const Fault& fault) {
      ruin(*context, result_of(fault.check), fault.what());
    }
  };
}

}  // namespace

void cuModuleLoadDataEx(Module** module, const char* text, unsigned count, const int* options, void** values) {
  Context& context = current_context();
  require(module != nullptr && text != nullptr);
  require_unsafe_calls_allowed();
  ErrorLog log{count, options, values};
  *module = adopt(state().modules, compile(text, context, log));
  for (const Function& function : (*module)->functions) state().functions.insert(&function);
}

void cuModuleLoadData(Module** module, const char* text) { cuModuleLoadDataEx(module, text, 0, nullptr, nullptr); }

void cuModuleUnload(Module* handle) {
  const Module& module = resolve(handle, state().modules);
  require_unsafe_calls_allowed();
  unload(module);
}

void cuModuleGetFunction(Function** function, Module* module, const char* name) {
  auto& functions = resolve(module, state().modules).functions;
  require(name != nullptr);
  const auto found = std::ranges::find_if(functions, [&](const Function& f) { return f.program.entry.name == name; });
  require(found != functions.end(), abi::ERROR_NOT_FOUND);
  out(function) = &*found;
}

void cuFuncGetAttribute(int* value, abi::FunctionAttribute attribute, Function* handle) {
  const Function& function = resolve(handle, state().functions);
  if (attribute == abi::FunctionAttribute::MaxThreadsPerBlock) {
    out(value) = function.program.entry.threads;
  } else if (attribute == abi::FunctionAttribute::MaxDynamicShared) {
    out(value) = function.allowed_shared_bytes;
  } else {
    require(attribute == abi::FunctionAttribute::StaticShared, abi::ERROR_NOT_SUPPORTED);
    out(value) = 0;
  }
}

void cuFuncSetAttribute(Function* handle, abi::FunctionAttribute attribute, int value) {
  Function& function = resolve(handle, state().functions);
  if (attribute == abi::FunctionAttribute::Carveout) return require(value >= -1 && value <= 100);
  require(attribute == abi::FunctionAttribute::MaxDynamicShared);
  require(value >= 0 && value <= state().card.largest_shared_bytes());
  function.allowed_shared_bytes = value;
}

void cuLaunchKernelEx(const abi::LaunchConfig* config, Function* handle, void** parameters, void** extra) {
  require(config != nullptr);
  Context& context = context_of_stream(config->stream);
  const Function& function = resolve(handle, state().functions);
  require(function.context == &context, abi::ERROR_INVALID_HANDLE);
  require(extra == nullptr, abi::ERROR_NOT_SUPPORTED);
  const LaunchShape shape = checked_shape(*config, function);
  submit(config->stream, launch_work(function, shape, read_parameters(function.program.entry, parameters)));
}

void cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                    unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** parameters,
                    void** extra) {
  const abi::LaunchConfig config{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream};
  cuLaunchKernelEx(&config, function, parameters, extra);
}

}  // namespace ptxgen::sim::api
