# The Python package, as the install component `python`, of which scikit-build-core makes the wheel.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(ptxgen_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ptxgen
                    core/cuda.cpp core/launch.cpp core/module.cpp core/plans.cpp core/view.cpp)
ptxgen_expose_folder(ptxgen_python)
target_link_libraries(ptxgen_python PRIVATE libptxgen)
# Its ptxgen is its own, whatever other copy the process has. It is never unloaded, since CUDA graphs call back into it.
target_link_options(ptxgen_python PRIVATE LINKER:--exclude-libs,ALL,--gc-sections,-z,nodelete)
set_target_properties(ptxgen_python PROPERTIES OUTPUT_NAME _core)

# The simulator under a name of its own. As libcuda.so.1 it would become PyTorch's driver too.
add_library(ptxgen_simulated_driver MODULE $<TARGET_OBJECTS:ptxgen_sim_libcuda>)
target_link_libraries(ptxgen_simulated_driver PRIVATE ptxgen_sim_driver)
target_link_options(ptxgen_simulated_driver PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/ir/sim/driver/exports.map)
add_dependencies(ptxgen_python ptxgen_simulated_driver ptxgen)

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY ptxgen DESTINATION . ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(TARGETS ptxgen_python DESTINATION ptxgen ${in_wheel})
install(TARGETS ptxgen ptxgen_simulated_driver DESTINATION ptxgen/native ${in_wheel})
