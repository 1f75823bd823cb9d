find_program(PTXGEN_PYTHON python3)
set(simulator $<TARGET_FILE_DIR:ptxgen_sim_libcuda>)

# example_test(<name> <argument>...) runs <name>.py.
function(example_test name)
  if(PTXGEN_PYTHON AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    add_test(NAME ${name} COMMAND ${PTXGEN_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  else()
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: needs python3, and libraries that are not sanitized")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  endif()
endfunction()

example_test(loader_test $<TARGET_FILE:ptxgen> --simulator ${simulator})
example_test(rust_test $<TARGET_FILE:ptxgen> $<TARGET_FILE:ptxgen_runtime> ${simulator})

if(PTXGEN_CUDA_INCLUDE_DIR)
  add_executable(decode ${PROJECT_SOURCE_DIR}/docs/examples/llm/decode.cpp)
  target_include_directories(decode SYSTEM PRIVATE ${PTXGEN_CUDA_INCLUDE_DIR})
  target_link_libraries(decode PRIVATE ptxgen_runtime ptxgen_sim_libcuda)
  # So that it finds a card's driver where there is one.
  set_target_properties(decode PROPERTIES SKIP_BUILD_RPATH ON)
endif()
if(TARGET decode AND EXISTS ${PTXGEN_MODEL_PYTHON})
  add_test(NAME llm_test COMMAND ${PTXGEN_MODEL_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/llm_test.py $<TARGET_FILE:ptxgen>
                                 $<TARGET_FILE:decode> ${simulator})
else()
  add_test(NAME llm_test COMMAND sh -c "echo 'skipped: needs cuda.h, and a Python with gguf'; exit 77")
endif()
set_tests_properties(llm_test PROPERTIES SKIP_RETURN_CODE 77)

# package_dsl_test builds the tutorial as its readers do. Here it gets the warnings, the sanitizers and the linter.
add_executable(sampling ${PROJECT_SOURCE_DIR}/docs/examples/dsl/sampling.cpp)
target_link_libraries(sampling PRIVATE ptxgen::dsl)
if(PTXGEN_CUDA_INCLUDE_DIR)
  ptxgen_add_kernels(tutorial_kernels PROGRAMS sampling)
  add_executable(min_p ${PROJECT_SOURCE_DIR}/docs/examples/dsl/main.c)
  target_link_libraries(min_p PRIVATE tutorial_kernels)
  add_test(NAME tutorial_test COMMAND min_p)
  set_tests_properties(tutorial_test PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${simulator})
endif()
add_test(NAME tutorial_listing_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
         COMMAND ${CMAKE_COMMAND} -P tests/examples/tutorial_listing.cmake)
