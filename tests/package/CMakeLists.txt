# This gives the program this project's warnings, and clang-tidy its compile command.
add_library(open_bundle OBJECT open_bundle.c)
target_link_libraries(open_bundle PRIVATE ptxgen_runtime)

# These use ptxgen as other projects do, from temporary folders.
find_program(PTXGEN_PYTHON python3)
if(NOT PTXGEN_PYTHON OR NOT PTXGEN_INSTALL OR NOT PROJECT_IS_TOP_LEVEL OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME package_test COMMAND ${CMAKE_COMMAND} -E echo "skipped: needs python3, and an archive with no sanitizer")
  set_tests_properties(package_test PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  return()
endif()

add_test(NAME package_archive WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
         COMMAND ${CMAKE_CPACK_COMMAND} -C $<CONFIG> -B ${CMAKE_CURRENT_BINARY_DIR} -D CPACK_PACKAGE_FILE_NAME=ptxgen)
set_tests_properties(package_archive PROPERTIES FIXTURES_SETUP archive)

# A launcher may have arguments.
string(REPLACE ";" "\\;" launcher "${CMAKE_CXX_COMPILER_LAUNCHER}")
set(environment
  PTXGEN_ARCHIVE=${CMAKE_CURRENT_BINARY_DIR}/ptxgen.tar.gz PTXGEN_CMAKE=${CMAKE_COMMAND}
  PTXGEN_CUDA_INCLUDE_DIR=${PTXGEN_CUDA_INCLUDE_DIR}
  CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER})

foreach(test archive driver dsl rebuild subproject runtime_alone git)
  add_test(NAME package_${test}_test COMMAND ${PTXGEN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${test}_test.py)
  set_tests_properties(package_${test}_test PROPERTIES
    ENVIRONMENT "${environment};CMAKE_CXX_COMPILER_LAUNCHER=${launcher}" FIXTURES_REQUIRED archive SKIP_RETURN_CODE 77)
endforeach()

# These compile ptxgen's own sources.
set_tests_properties(package_runtime_alone_test package_git_test PROPERTIES PROCESSORS 2 COST 1000)
