find_package(CLI11 REQUIRED)

ptxgen_library(ptxgen_generator
  SOURCES
    bundle.cpp files.cpp npy.cpp text.cpp work.cpp
    einsum/axes.cpp einsum/equation.cpp einsum/overlap.cpp
    spec/einsum.cpp spec/fields.cpp spec/json_document.cpp spec/operations.cpp spec/spec.cpp
    check/codec.cpp check/coverage.cpp check/device.cpp check/operands.cpp check/reference.cpp check/relay.cpp
    check/contraction.cpp check/einsum_coverage.cpp check/einsum_operands.cpp check/einsum_reference.cpp
    check/judge.cpp check/trial.cpp
    bench/dense_rate.cpp bench/fixture.cpp bench/replicas.cpp bench/timer.cpp
    cli/bench.cpp cli/explain.cpp cli/generate.cpp cli/run.cpp cli/selection.cpp cli/verify.cpp
  LINKS ptxgen_emitters ptxgen_runtime ptxgen_sim_driver nlohmann_json::nlohmann_json)

add_executable(ptxgen cli/main.cpp)
target_link_libraries(ptxgen PRIVATE ptxgen_generator CLI11::CLI11)
set_target_properties(ptxgen PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Parsing arguments takes no time, but optimising CLI11 does.
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
