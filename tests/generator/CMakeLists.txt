ptxgen_test(generator_test
  SOURCES bundle_test.cpp cli_test.cpp coverage_test.cpp einsum_cli_test.cpp einsum_reference_test.cpp
          decoder_spec_test.cpp dsl_program_test.cpp einsum_spec_test.cpp generate_test.cpp npy_test.cpp reference_test.cpp spec_test.cpp timer_test.cpp
          trial_test.cpp tuning_test.cpp
  LINKS ptxgen_generator)
# Alone, since it sends itself signals.
ptxgen_test(tune_test SOURCES tune_test.cpp LINKS ptxgen_generator)
ptxgen_test(bench_gpu_test SOURCES bench_gpu_test.cpp LINKS ptxgen_generator)
ptxgen_test(einsum_property_test SOURCES einsum_property_test.cpp einsum_tiles_test.cpp einsum_types_test.cpp
  random_einsum.cpp LINKS ptxgen_generator)
ptxgen_test(large_gpu_test SOURCES large_gpu_test.cpp LINKS ptxgen_generator)

foreach(test generator_test bench_gpu_test einsum_property_test large_gpu_test tune_test)
  target_compile_definitions(${test} PRIVATE PTXGEN_PROGRAM="$<TARGET_FILE:ptxgen>")
  add_dependencies(${test} ptxgen)
endforeach()
set_source_files_properties(cli_test.cpp PROPERTIES COMPILE_DEFINITIONS PTXGEN_VERSION="${PROJECT_VERSION}")

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/specs/*.json)
add_test(NAME generated_is_fresh COMMAND ptxgen generate ${examples} -o ${PROJECT_SOURCE_DIR}/generated --check)
add_test(NAME examples_verify COMMAND ptxgen verify ${examples})

find_program(PTXGEN_PYTHON python3)
if(PTXGEN_PYTHON)
  add_test(NAME schema_test COMMAND ${PTXGEN_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/schema_test.py $<TARGET_FILE:ptxgen>)
else()
  add_test(NAME schema_test COMMAND sh -c "echo 'skipped: needs python3'; exit 77")
endif()
set_tests_properties(schema_test PROPERTIES SKIP_RETURN_CODE 77)

# A sanitized program is slow, and cannot run under a cap on memory.
set(environment PTXGEN=$<TARGET_FILE:ptxgen>)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  list(APPEND environment PTXGEN_SANITIZED=1)
endif()
set_tests_properties(einsum_property_test PROPERTIES ENVIRONMENT "${environment}")

# `./dev test` puts one here.
set(PTXGEN_MODEL_PYTHON ${PROJECT_BINARY_DIR}/tests/python/bin/python CACHE FILEPATH "A Python with gguf and safetensors")
set(python ${PTXGEN_MODEL_PYTHON})
if(NOT EXISTS ${python})
  set(python ${PTXGEN_PYTHON})
endif()
foreach(test import config damaged_model formats quantisers real_models shapes spec_file verify_model)
  if(python)
    add_test(NAME ${test}_test COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/import/${test}_test.py)
  else()
    add_test(NAME ${test}_test COMMAND sh -c "echo 'skipped: needs python3'; exit 77")
  endif()
  set_tests_properties(${test}_test PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
endforeach()

# One test, linked to each form of libptxgen.
add_library(compile_test OBJECT compile_test.cpp)
target_link_libraries(compile_test PRIVATE ptxgen_test_main libptxgen)
target_compile_options(compile_test PRIVATE -O0)
target_compile_definitions(compile_test PRIVATE PTXGEN_PROGRAM="$<TARGET_FILE:ptxgen>")
foreach(library libptxgen libptxgen_shared)
  ptxgen_test(${library}_test SOURCES $<TARGET_OBJECTS:compile_test> LINKS ${library} ptxgen_sim_libcuda)
endforeach()
ptxgen_test_shared_library(libptxgen_shared HEADERS runtime/include/ptxgen.h generator/include/ptxgen_compile.h)

add_subdirectory(c)
add_subdirectory(robustness)
