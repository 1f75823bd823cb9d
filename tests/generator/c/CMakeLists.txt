ptxgen_test(c_text_test SOURCES text_test.cpp LINKS ptxgen_compiler)

if(NOT PTXGEN_CUDA_INCLUDE_DIR)
  add_test(NAME c_pair_test COMMAND ${CMAKE_COMMAND} -E echo "skipped: needs cuda.h")
  set_tests_properties(c_pair_test PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  return()
endif()

set(bundle ${CMAKE_CURRENT_BINARY_DIR}/pair-1.0)
add_custom_command(OUTPUT ${bundle}/pair-1.0.c ${bundle}/pair-1.0.h ${bundle}/as_cxx.cpp DEPENDS ptxgen pair-1.0.json
  COMMAND ptxgen generate ${CMAKE_CURRENT_SOURCE_DIR}/pair-1.0.json -o ${CMAKE_CURRENT_BINARY_DIR} --emit c
  COMMAND ${CMAKE_COMMAND} -E copy ${bundle}/pair-1.0.c ${bundle}/as_cxx.cpp
  COMMAND ${CMAKE_COMMAND} -E touch ${bundle}/pair-1.0.c ${bundle}/pair-1.0.h)
add_custom_target(c_pair DEPENDS ${bundle}/pair-1.0.h)

set(strict -Werror -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wcast-qual -Wmissing-declarations -Wundef)
set_source_files_properties(${bundle}/pair-1.0.c PROPERTIES
  COMPILE_OPTIONS "${strict};-Wstrict-prototypes;-include;${CMAKE_CURRENT_SOURCE_DIR}/report.h")
set_source_files_properties(${bundle}/as_cxx.cpp PROPERTIES COMPILE_OPTIONS "${strict}")

ptxgen_test(c_plan_test SOURCES plan_test.cpp recording_driver.cpp ${bundle}/pair-1.0.c LINKS ptxgen_runtime)
# No fresh memory is zero, so a PTX text that lacks its terminator shows.
set_tests_properties(c_plan_test PROPERTIES ENVIRONMENT MALLOC_PERTURB_=85)
ptxgen_test(c_run_test SOURCES run_test.cpp ${bundle}/as_cxx.cpp LINKS ptxgen_runtime ptxgen_sim_libcuda)
file(RELATIVE_PATH bundle_from_root ${PROJECT_SOURCE_DIR} ${bundle})
foreach(test c_plan_test c_run_test)
  add_dependencies(${test} c_pair)
  target_include_directories(${test} SYSTEM PRIVATE ${bundle} ${PTXGEN_CUDA_INCLUDE_DIR})
  target_compile_definitions(${test} PRIVATE PTXGEN_TEST_BUNDLE="${bundle_from_root}")
  set_target_properties(${test} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF DISABLE_PRECOMPILE_HEADERS ON)
endforeach()

# This compiles even the functions that no test's kernel calls, and gives clang-tidy a compile command.
add_library(c_support OBJECT ${PROJECT_SOURCE_DIR}/generator/c/support.c)
target_include_directories(c_support SYSTEM PRIVATE ${PTXGEN_CUDA_INCLUDE_DIR})
target_compile_definitions(c_support PRIVATE PTXGEN_CONSTANT_WEIGHTS=1u)
target_compile_options(c_support PRIVATE ${strict} -Wno-unused-function)
set_target_properties(c_support PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

# The example is built in a copy, as it stands and then after regenerating.
set(example ${PROJECT_SOURCE_DIR}/docs/examples/c)
add_test(NAME c_example_is_fresh COMMAND ptxgen generate ${example}/model.json -o ${example}/vendor --emit c --check)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME c_example_test COMMAND ${CMAKE_COMMAND} -E echo "skipped: needs a simulator that is not sanitized")
  set_tests_properties(c_example_test PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
else()
  add_test(NAME c_example_test COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/example_test.sh ${example} $<TARGET_FILE:ptxgen>
    ${PTXGEN_CUDA_INCLUDE_DIR} $<TARGET_FILE_DIR:ptxgen_sim_libcuda>)
endif()

# These give the examples this project's warnings, and clang-tidy their compile commands.
add_library(c_example OBJECT ${example}/main.c)
target_include_directories(c_example SYSTEM PRIVATE ${example}/vendor ${PTXGEN_CUDA_INCLUDE_DIR})
if(NOT CMAKE_CROSSCOMPILING)
  ptxgen_add_kernels(cmake_example_kernels SPECS ${example}/../cmake/model.json)
  add_library(cmake_example OBJECT ${example}/../cmake/main.c)
  target_link_libraries(cmake_example PRIVATE cmake_example_kernels)
  set_target_properties(cmake_example_kernels PROPERTIES SYSTEM ON)
endif()
