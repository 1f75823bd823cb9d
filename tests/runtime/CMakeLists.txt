ptxgen_test(runtime_model_test
  SOURCES admission_test.cpp bundle_test.cpp expression_test.cpp loops_and_views_test.cpp manifest_test.cpp
  LINKS ptxgen_runtime)

ptxgen_test(runtime_cuda_api_test SOURCES cuda_api_test.cpp LINKS ptxgen_runtime)
find_path(PTXGEN_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include)
if(PTXGEN_CUDA_INCLUDE_DIR)
  target_include_directories(runtime_cuda_api_test SYSTEM PRIVATE ${PTXGEN_CUDA_INCLUDE_DIR})
endif()

ptxgen_test(runtime_launch_test SOURCES launch_test.cpp spy_driver.cpp LINKS ptxgen_runtime ptxgen_sim_driver)
ptxgen_test(runtime_gpu_test SOURCES gpu_test.cpp LINKS ptxgen_runtime)

# It has a main of its own, so doctest's is not linked.
ptxgen_test(runtime_c_api_test SOURCES c_api_test.c LINKS ptxgen_runtime ptxgen_sim_libcuda)
set_target_properties(runtime_c_api_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(runtime_c_api_test PRIVATE -Wpedantic)
