if(NOT TARGET ptxgen_python OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME python_tests COMMAND sh -c "echo 'skipped: needs PTXGEN_PYTHON_PACKAGE, and no sanitizer'; exit 77")
  set_tests_properties(python_tests PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)

# The tests import the very files of the wheel, from outside the source.
set(site ${CMAKE_CURRENT_BINARY_DIR}/site)
add_test(NAME python_install COMMAND sh -c "rm -rf \"$1\" && \"$0\" --install \"$2\" --component python --prefix \"$1\""
                                     ${CMAKE_COMMAND} ${site} ${PROJECT_BINARY_DIR})
set_tests_properties(python_install PROPERTIES FIXTURES_SETUP python_package)

# python_test(<name> <PTXGEN_DEVICE> <folder>...)
function(python_test name device)
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${ARGN})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED python_package SKIP_RETURN_CODE 77
                       ENVIRONMENT "PYTHONPATH=${site};PYTHONPYCACHEPREFIX=${CMAKE_CURRENT_BINARY_DIR}/bytecode;PTXGEN_DEVICE=${device}")
endfunction()

python_test(python_numpy_test sim with_numpy)
python_test(python_torch_test sim with_torch)
python_test(python_gpu_test gpu with_numpy with_torch on_gpu)
