cmake_path(ABSOLUTE_PATH PTXGEN_GGML_SOURCE BASE_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE ggml)
if(NOT TARGET ggml-ptxgen OR NOT EXISTS ${ggml}/../include/llama.h OR NOT EXISTS ${PTXGEN_MODEL_PYTHON})
  add_test(NAME ggml_tests COMMAND sh -c "echo 'skipped: needs PTXGEN_GGML_SOURCE in llama.cpp, and a Python with gguf'; exit 77")
  set_tests_properties(ggml_tests PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

# Unmodified, and with no optimiser, which would take longer than all the tests.
include(ExternalProject)
set(llama ${CMAKE_CURRENT_BINARY_DIR}/llama)
set(libraries ${llama}/bin/libllama.so ${llama}/bin/libggml.so ${llama}/bin/libggml-base.so)
ExternalProject_Add(llama_cpp SOURCE_DIR ${ggml}/.. BINARY_DIR ${llama}
  CMAKE_ARGS --log-level=ERROR -DCMAKE_BUILD_TYPE=None -DBUILD_SHARED_LIBS=ON -DGGML_BACKEND_DL=ON -DGGML_NATIVE=OFF
             -DGGML_OPENMP=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_TOOLS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_APP=OFF
  BUILD_COMMAND ${CMAKE_COMMAND} --build . --parallel 2 --target llama ggml-cpu test-backend-ops
  BUILD_BYPRODUCTS ${libraries} INSTALL_COMMAND "")

add_executable(llama_logits llama_logits.cpp)
target_link_libraries(llama_logits PRIVATE ${libraries})
ptxgen_test(ggml_graph_test SOURCES graph_test.cpp LINKS ${libraries})
target_compile_definitions(ggml_graph_test PRIVATE PTXGEN_GGML_BACKEND="$<TARGET_FILE:ggml-ptxgen>"
                                                   PTXGEN_GGML_CPU="${llama}/bin/libggml-cpu.so")
set_tests_properties(ggml_graph_test PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:ptxgen_sim_libcuda>)
foreach(program llama_logits ggml_graph_test)
  add_dependencies(${program} llama_cpp ggml-ptxgen ptxgen_sim_libcuda)
  target_include_directories(${program} SYSTEM PRIVATE ${ggml}/include ${ggml}/../include)
endforeach()

foreach(test operations_test models_test)
  add_test(NAME ggml_${test} COMMAND ${PTXGEN_MODEL_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${test}.py ${llama}/bin
                                     $<TARGET_FILE:llama_logits>)
  set_tests_properties(ggml_${test} PROPERTIES ENVIRONMENT
    "GGML_BACKEND_PATH=$<TARGET_FILE:ggml-ptxgen>;LD_LIBRARY_PATH=$<TARGET_FILE_DIR:ptxgen_sim_libcuda>;PTXGEN_SIM_SM_COUNT=8")
endforeach()
