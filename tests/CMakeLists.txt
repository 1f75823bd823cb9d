find_package(doctest REQUIRED)
find_program(PTXGEN_PTXAS ptxas HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
find_path(PTXGEN_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include)

ptxgen_library(ptxgen_test_main SOURCES main.cpp LINKS doctest::doctest)

# The tests' work is in the libraries, and optimising their assertions would only slow the build.
ptxgen_precompile(ptxgen_test_precompiled)
target_compile_options(ptxgen_test_precompiled PRIVATE -O0 -fPIC)

# ptxgen_test(<name> SOURCES <file>... [LINKS <target>...]) adds the program tests/bin/<name> and runs it under CTest.
function(ptxgen_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ptxgen_test_main ${arg_LINKS})
  target_compile_options(${name} PRIVATE -O0 -fPIC)
  ptxgen_reuse_precompiled(${name} ptxgen_test_precompiled)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# ptxgen_test_shared_library(<target> HEADERS <file>... [MAX_BYTES <limit for Release builds>])
function(ptxgen_test_shared_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" MAX_BYTES HEADERS)
  string(REGEX MATCH "-fsanitize" sanitized "${CMAKE_CXX_FLAGS}")
  add_test(NAME ${target}_is_self_contained WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:${target}> "-DHEADERS=${arg_HEADERS}"
                   -DMAX_BYTES=$<$<CONFIG:Release>:${arg_MAX_BYTES}> -DSANITIZED=${sanitized} -DNM=${CMAKE_NM}
                   -DREADELF=${CMAKE_READELF} -DSTRIP=${CMAKE_STRIP} -P tests/shared_library.cmake)
endfunction()

add_executable(skip_test skip_test.cpp)
target_link_libraries(skip_test PRIVATE ptxgen_test_main)
add_test(NAME skip_is_reported COMMAND sh -c "\"$0\" -tc=after_a_pass; test $? = 77" $<TARGET_FILE:skip_test>)
add_test(NAME skip_hides_no_failure COMMAND sh -c "\"$0\" -tc=after_a_failure; test $? = 1" $<TARGET_FILE:skip_test>)

foreach(folder ir/ptx ir/dsl ir/tile ir/sim runtime emitters generator fuzz bench examples ggml package)
  add_subdirectory(${folder})
endforeach()
# The build's tests/python is the Python that runs them.
add_subdirectory(python python_package)
