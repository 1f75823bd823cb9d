add_library(ptxgen_sim_test_support STATIC device.cpp form_inputs.cpp kernels.cpp tensor_kernels.cpp
            warpgroup_kernels.cpp)
target_link_libraries(ptxgen_sim_test_support PUBLIC ptxgen_form_kernel ptxgen_sim_driver ${CMAKE_DL_LIBS})
ptxgen_reuse_precompiled(ptxgen_sim_test_support ptxgen_precompiled)

ptxgen_test(sim_test
  SOURCES checks_test.cpp driver_test.cpp graph_test.cpp hopper_checks_test.cpp instructions_test.cpp
          services_test.cpp
  LINKS ptxgen_sim_test_support)
target_compile_definitions(sim_test PRIVATE PTXGEN_DROP_IN="$<TARGET_FILE:ptxgen_sim_libcuda>")
add_dependencies(sim_test ptxgen_sim_libcuda)

ptxgen_test(sim_gpu_test SOURCES gpu_test.cpp LINKS ptxgen_sim_test_support)

ptxgen_test(sim_abi_test SOURCES abi_test.cpp LINKS ptxgen_sim_driver)
if(PTXGEN_CUDA_INCLUDE_DIR)
  target_include_directories(sim_abi_test SYSTEM PRIVATE ${PTXGEN_CUDA_INCLUDE_DIR})
endif()
