find_package(CLI11 REQUIRED)

foreach(program fit sweep)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE ptxgen_generator)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()

add_executable(admission admission.cpp)
target_link_libraries(admission PRIVATE ptxgen_model fmt::fmt-header-only)
set_target_properties(admission PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

target_link_libraries(sweep PRIVATE CLI11::CLI11)
# Its time goes into the libraries, and optimising CLI11 is slow.
target_compile_options(sweep PRIVATE -O0)

add_executable(launch_cost launch_cost.cpp)
target_link_libraries(launch_cost PRIVATE ptxgen_runtime ptxgen_test_main)
set_target_properties(launch_cost PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

find_program(PTXGEN_PYTHON python3)
if(PTXGEN_PYTHON)
  add_test(NAME compare_test COMMAND ${PTXGEN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/compare_test.py)
else()
  add_test(NAME compare_test COMMAND sh -c "echo 'skipped: needs python3'; exit 77")
endif()
set_tests_properties(compare_test PROPERTIES SKIP_RETURN_CODE 77)
