ptxgen_test(runtime_model_test
  SOURCES admission_test.cpp bundle_test.cpp expression_test.cpp manifest_test.cpp
  LINKS ptxgen_runtime)

ptxgen_test(runtime_cuda_api_test SOURCES cuda_api_test.cpp LINKS ptxgen_runtime)
find_path(PTXGEN_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include)
if(PTXGEN_CUDA_INCLUDE_DIR)
  target_include_directories(runtime_cuda_api_test SYSTEM PRIVATE ${PTXGEN_CUDA_INCLUDE_DIR})
endif()
