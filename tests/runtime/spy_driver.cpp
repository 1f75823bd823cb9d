#include "spy_driver.hpp"

#include <map>
#include <tuple>

namespace ptxgen::test {

namespace cu = runtime::cu;

namespace {

std::string& text_of(void* compiler) { return *static_cast<std::string*>(compiler); }

}  // namespace

template <class... Parameters>
cu::Result Spy::call(std::string_view name, Parameters... parameters) {
  Spy& spy = *instance;
  const std::lock_guard lock(spy.mutex_);
  spy.calls.push_back(name);
  if (const cu::Result result = spy.interfere ? spy.interfere(name) : cu::kSuccess; result != cu::kSuccess)
    return result;
  const auto real = reinterpret_cast<cu::Result (*)(Parameters...)>(sim::driver_symbol(std::string(name).c_str()));
  if (const cu::Result result = real(parameters...); result != cu::kSuccess) return result;

  if (name == "cuMemAlloc_v2" || name == "cuModuleLoadDataEx" || name == "cuDevicePrimaryCtxRetain") ++spy.resources;
  if (name == "cuMemFree_v2" || name == "cuModuleUnload" || name == "cuDevicePrimaryCtxRelease_v2") --spy.resources;
  const std::tuple arguments{parameters...};
  if constexpr ((std::is_same_v<Parameters, int*> || ...)) {
    if (name == "cuDriverGetVersion" && spy.version != 0) *std::get<int*>(arguments) = spy.version;
  }
  if constexpr ((std::is_same_v<Parameters, const cu::LaunchConfig*> || ...)) {
    const cu::LaunchConfig& config = *std::get<0>(arguments);
    spy.dependent_launches.push_back(config.attribute_count == 1 &&
                                     config.attributes->id == cu::kLaunchProgrammaticSerialization &&
                                     config.attributes->value[0] == 1);
  }
  return cu::kSuccess;
}

void* Spy::resolve_in_compiler(std::string_view name) {
  const std::map<std::string_view, void*> functions{
      {"nvPTXCompilerCreate", reinterpret_cast<void*>(+[](void** compiler, std::size_t bytes, const char* ptx) {
         *compiler = new std::string(ptx, bytes);
         return 0;
       })},
      {"nvPTXCompilerCompile", reinterpret_cast<void*>(+[](void* /*compiler*/, int count, const char* const* options) {
         const std::lock_guard lock(instance->mutex_);
         instance->compiled_for.insert(instance->compiled_for.end(), options, options + count);
         return instance->interfere ? instance->interfere("nvPTXCompilerCompile") : 0;
       })},
      {"nvPTXCompilerGetCompiledProgramSize", reinterpret_cast<void*>(+[](void* compiler, std::size_t* bytes) {
         *bytes = text_of(compiler).size();
         return 0;
       })},
      {"nvPTXCompilerGetCompiledProgram", reinterpret_cast<void*>(+[](void* compiler, void* cubin) {
         text_of(compiler).copy(static_cast<char*>(cubin), std::string::npos);
         return 0;
       })},
      {"nvPTXCompilerDestroy", reinterpret_cast<void*>(+[](void** compiler) {
         delete &text_of(*compiler);
         return 0;
       })}};
  return functions.at(name);
}

void* Spy::resolve(const char* name) {
  if (name == instance->missing_symbol) return nullptr;
  if (instance->has_compiler && std::string_view{name}.starts_with("nvPTX")) return resolve_in_compiler(name);
#define PTXGEN_WRAP(entry, ...)                                                                        \
  if (std::string_view(name) == #entry) {                                                              \
    cu::Result (*const wrapper)(__VA_ARGS__) = [](auto... values) { return call(#entry, values...); }; \
    return reinterpret_cast<void*>(wrapper);                                                           \
  }
  PTXGEN_DRIVER_ENTRY_POINTS(PTXGEN_WRAP)
  PTXGEN_OPTIONAL_DRIVER_ENTRY_POINTS(PTXGEN_WRAP)
#undef PTXGEN_WRAP
  return sim::driver_symbol(name);
}

}  // namespace ptxgen::test
