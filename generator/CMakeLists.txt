if(NOT TARGET CLI11::CLI11)
  find_package(CLI11 REQUIRED)
endif()

# Nearly every file here includes the list of operations, whose variants take long to instantiate.
ptxgen_precompile(ptxgen_operations_precompiled [["emitters/operations.hpp"]])
target_link_libraries(ptxgen_operations_precompiled PRIVATE ptxgen_emitters)

# From spec text to a bundle's files.
ptxgen_library(ptxgen_compiler
  SOURCES
    bundle.cpp bundle_cache.cpp bundle_folder.cpp files.cpp text.cpp
    c/c_pair.cpp c/interface.cpp c/launcher.cpp c/loader.cpp c/support.cpp
    einsum/axes.cpp einsum/equation.cpp
    spec/attention.cpp spec/einsum.cpp spec/einsum_types.cpp spec/elementwise.cpp spec/fields.cpp spec/json_document.cpp spec/json_syntax.cpp
    spec/layout_keys.cpp spec/linear.cpp spec/matrix_keys.cpp spec/operations.cpp spec/quantize.cpp
    spec/rows.cpp spec/spec.cpp spec/spec_keys.cpp spec/tuning.cpp spec/weight_keys.cpp
  LINKS ptxgen_emitters ptxgen_runtime nlohmann_json::nlohmann_json
  PRECOMPILED ptxgen_operations_precompiled)

# c/support.cpp includes the text of c/support.c as a string.
file(READ c/support.c support)
file(CONFIGURE OUTPUT embedded/support.c.inc CONTENT [[R"c(@support@)c"]] @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS c/support.c)
target_include_directories(ptxgen_compiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)

# bundle_cache.cpp includes a hash of the sources.
set(patterns ir/*pp emitters/*pp generator/*pp runtime/*pp)
string(REGEX REPLACE "[][*?]" "[\\0]" literal_root ${PROJECT_SOURCE_DIR})
list(TRANSFORM patterns PREPEND ${literal_root}/)
file(GLOB_RECURSE hashed CONFIGURE_DEPENDS ${patterns})
file(CONFIGURE OUTPUT hashed.txt CONTENT "@hashed@" @ONLY)
add_custom_command(OUTPUT embedded/source_hash.inc DEPENDS ${hashed} ${CMAKE_CURRENT_BINARY_DIR}/hashed.txt VERBATIM
  COMMAND ${CMAKE_COMMAND} -DLIST=hashed.txt -DOUTPUT=embedded/source_hash.inc -P ${CMAKE_CURRENT_SOURCE_DIR}/cmake/hash_sources.cmake)
target_sources(ptxgen_compiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded/source_hash.inc)

# The runtime and ptxgen_compile. It holds the objects of its parts, so that users link one file.
set(parts ptxgen_compiler ptxgen_emitters ptxgen_linear ptxgen_quantize ptxgen_einsum ptxgen_attention ptxgen_rows
          ptxgen_formats ptxgen_kit
          ptxgen_tile ptxgen_dsl ptxgen_ptx ptxgen_runtime ptxgen_model)
add_library(libptxgen STATIC c_api.cpp)
foreach(part ${parts})
  target_sources(libptxgen PRIVATE $<TARGET_OBJECTS:${part}>)
  target_include_directories(libptxgen PRIVATE $<TARGET_PROPERTY:${part},INTERFACE_INCLUDE_DIRECTORIES>)
endforeach()
target_link_libraries(libptxgen PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
ptxgen_reuse_precompiled(libptxgen ptxgen_precompiled)
target_include_directories(libptxgen PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
set_target_properties(libptxgen PROPERTIES OUTPUT_NAME ptxgen)

ptxgen_shared_library(libptxgen ptxgen ${parts})
target_include_directories(libptxgen_shared INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# `generate`, for ptxgen and for programs that use the DSL.
ptxgen_library(ptxgen_command
  SOURCES ptxas.cpp cli/command_line.cpp cli/depfile.cpp cli/generate.cpp cli/outputs.cpp cli/progress.cpp dsl/program.cpp
  LINKS ptxgen_compiler CLI11::CLI11
  PRECOMPILED ptxgen_operations_precompiled)
target_include_directories(ptxgen_command PUBLIC include)

add_library(libptxgen_dsl STATIC $<TARGET_OBJECTS:ptxgen_command>)
target_link_libraries(libptxgen_dsl PUBLIC libptxgen)
target_include_directories(libptxgen_dsl INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/ir/include>)
target_compile_features(libptxgen_dsl INTERFACE cxx_std_20)
set_target_properties(libptxgen_dsl PROPERTIES OUTPUT_NAME ptxgen_dsl LINKER_LANGUAGE CXX)

ptxgen_library(ptxgen_generator
  SOURCES
    npy.cpp
    check/array_checker.cpp check/attention.cpp check/rope.cpp check/rows.cpp check/weights.cpp
    check/checker.cpp check/codec.cpp check/coverage.cpp check/device.cpp check/gguf_blocks.cpp
    check/matrix_checker.cpp check/operands.cpp
    check/quantize.cpp check/random_values.cpp check/reference.cpp check/relay.cpp check/trial.cpp check/verdict.cpp
    check/einsum/checker.cpp check/einsum/contraction.cpp check/einsum/coverage.cpp check/einsum/elementwise.cpp
    check/einsum/operands.cpp
    check/einsum/reference.cpp check/linear/checker.cpp check/linear/expectations.cpp check/linear/set_checker.cpp
    check/stage_bounds.cpp
    bench/bench.cpp bench/cublas.cpp bench/fixture.cpp bench/read_probe.cpp bench/replicas.cpp bench/routings.cpp bench/timer.cpp
    cli/bench.cpp cli/explain.cpp cli/run.cpp
    cli/import.cpp cli/import_report.cpp cli/run_arguments.cpp cli/schema.cpp cli/selection.cpp cli/tune.cpp
    cli/report.cpp cli/verify.cpp
    import/checkpoint.cpp import/config.cpp import/config_json.cpp import/format_reading.cpp import/gguf.cpp
    import/heads.cpp import/json_file.cpp import/kernel_keys.cpp import/layers.cpp import/model_file.cpp
    import/model_spec.cpp check/model_weights.cpp import/name_text.cpp import/naming.cpp import/orientation.cpp
    import/planes.cpp import/quantisers.cpp import/ranks.cpp import/safetensors.cpp import/scale_blocks.cpp
    import/shard_names.cpp import/storage.cpp import/stored_tensor.cpp import/stored_weight.cpp import/weight_reader.cpp
    tune/contest.cpp tune/search.cpp tune/tasks.cpp tune/tuning_writer.cpp
  LINKS ptxgen_command ptxgen_sim_driver
  PRECOMPILED ptxgen_operations_precompiled)

set_source_files_properties(cli/report.cpp PROPERTIES COMPILE_DEFINITIONS PTXGEN_VERSION="${PROJECT_VERSION}"
                            SKIP_PRECOMPILE_HEADERS ON)
add_executable(ptxgen cli/main.cpp)
target_link_libraries(ptxgen PRIVATE ptxgen_generator)
set_target_properties(ptxgen PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Parsing arguments takes no time, but optimising CLI11 does. Yet the linker gives the whole program this file's copies of
# std::string's functions, so with -O0 generate would be a quarter slower.
set_source_files_properties(cli/main.cpp cli/command_line.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_DEFINITIONS PTXGEN_VERSION="${PROJECT_VERSION}")
