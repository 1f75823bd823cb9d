ptxgen_test(runtime_model_test
  SOURCES admission_test.cpp bundle_test.cpp expression_test.cpp loops_and_views_test.cpp manifest_test.cpp
          tensor_map_test.cpp
  LINKS ptxgen_runtime)

ptxgen_test(runtime_cuda_api_test SOURCES cuda_api_test.cpp LINKS ptxgen_runtime)
if(PTXGEN_CUDA_INCLUDE_DIR)
  target_include_directories(runtime_cuda_api_test SYSTEM PRIVATE ${PTXGEN_CUDA_INCLUDE_DIR})
endif()

ptxgen_test(runtime_launch_test SOURCES launch_test.cpp spy_driver.cpp LINKS ptxgen_runtime ptxgen_sim_driver)
ptxgen_test(runtime_gpu_test SOURCES gpu_test.cpp LINKS ptxgen_runtime)

# It has a main of its own, so doctest's is not linked.
ptxgen_test(runtime_c_api_test SOURCES c_api_test.c LINKS ptxgen_runtime ptxgen_sim_libcuda)
set_target_properties(runtime_c_api_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(runtime_c_api_test PRIVATE -Wpedantic)

ptxgen_test(runtime_cpp_api_test SOURCES cpp_api_test.cpp LINKS ptxgen_runtime_shared ptxgen_sim_libcuda)
set_target_properties(runtime_cpp_api_test PROPERTIES CXX_STANDARD 17 DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(runtime_cpp_api_test PRIVATE -Wpedantic -Wshadow -Wconversion)

add_library(runtime_sealed_bank_test OBJECT sealed_bank_test.cpp)
target_link_libraries(runtime_sealed_bank_test PRIVATE ptxgen_runtime)

ptxgen_test_shared_library(ptxgen_runtime_shared HEADERS runtime/include/ptxgen.h MAX_BYTES 500000)

foreach(spec linears formats)
  set(${spec} ${CMAKE_CURRENT_BINARY_DIR}/${spec})
  add_custom_command(OUTPUT ${${spec}}/manifest.json DEPENDS ptxgen ${spec}.json
    COMMAND ptxgen generate ${CMAKE_CURRENT_SOURCE_DIR}/${spec}.json -o ${CMAKE_CURRENT_BINARY_DIR}
    COMMAND ${CMAKE_COMMAND} -E touch ${${spec}}/manifest.json)
endforeach()
add_custom_target(runtime_test_bundle DEPENDS ${linears}/manifest.json ${formats}/manifest.json)

ptxgen_test(runtime_gpu_graph_test SOURCES gpu_graph_test.cpp LINKS ptxgen_runtime)
ptxgen_test(runtime_gpu_streams_test SOURCES gpu_streams_test.cpp LINKS ptxgen_runtime)

ptxgen_test(runtime_simulated_test
  SOURCES experts_test.cpp failure_test.cpp formats_test.cpp loading_test.cpp lookup_test.cpp ownership_test.cpp
          plan_cache_test.cpp released_test.cpp scalar_test.cpp simulated.cpp spy_driver.cpp streams_test.cpp
  LINKS ptxgen_runtime ptxgen_sim_driver)
target_link_options(runtime_simulated_test PRIVATE LINKER:--wrap=dlopen,--wrap=dlsym)
add_test(NAME runtime_first_contact_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
         COMMAND runtime_simulated_test --no-skip "--test-case=first contact*")
add_test(NAME runtime_cache_off_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
         COMMAND runtime_simulated_test --no-skip "--test-case=the environment turns the cache off")
set_tests_properties(runtime_cache_off_test PROPERTIES ENVIRONMENT PTXGEN_PLAN_CACHE=0)
set_tests_properties(runtime_first_contact_test runtime_cache_off_test PROPERTIES FAIL_REGULAR_EXPRESSION "cases: +0 ")

file(RELATIVE_PATH linears_from_root ${PROJECT_SOURCE_DIR} ${linears})
foreach(program runtime_gpu_graph_test runtime_simulated_test)
  add_dependencies(${program} runtime_test_bundle)
  target_compile_definitions(${program} PRIVATE PTXGEN_TEST_BUNDLE="${linears_from_root}")
endforeach()
file(RELATIVE_PATH formats_from_root ${PROJECT_SOURCE_DIR} ${formats})
set_property(SOURCE formats_test.cpp PROPERTY COMPILE_DEFINITIONS
  PTXGEN_FORMATS_BUNDLE="${formats_from_root}" PTXGEN_VERSION="${PROJECT_VERSION}")

# It finds the simulator at run time, so a sanitized build of it need not compile one.
ptxgen_test(runtime_hot_path_test SOURCES hot_path_test.cpp opaque_driver.cpp LINKS ptxgen_runtime)
target_link_options(runtime_hot_path_test PRIVATE LINKER:--wrap=dlsym)
set_tests_properties(runtime_hot_path_test PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/sim)
