add_library(ptxgen_form_kernel STATIC form_kernel.cpp)
target_link_libraries(ptxgen_form_kernel PUBLIC ptxgen_ptx)
ptxgen_reuse_precompiled(ptxgen_form_kernel ptxgen_precompiled)
target_include_directories(ptxgen_form_kernel INTERFACE .)

ptxgen_test(ptx_test SOURCES parser_test.cpp LINKS ptxgen_form_kernel)

ptxgen_test(ptx_ptxas_test SOURCES ptxas_test.cpp LINKS ptxgen_form_kernel)
target_compile_definitions(ptx_ptxas_test PRIVATE
  PTXGEN_PTXAS="${PTXGEN_PTXAS}" PTXGEN_SCRATCH="${CMAKE_CURRENT_BINARY_DIR}")
