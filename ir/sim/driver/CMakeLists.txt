ptxgen_library(ptxgen_sim_driver
  SOURCES api_capture.cpp api_devices.cpp api_graphs.cpp api_kernels.cpp api_memory.cpp api_tensor_maps.cpp
          driver.cpp state.cpp
  LINKS ptxgen_sim Threads::Threads)

# sim/libcuda.so.1, for programs that open the driver themselves.
add_library(ptxgen_sim_libcuda SHARED drop_in.cpp)
target_link_libraries(ptxgen_sim_libcuda PRIVATE ptxgen_sim_driver)
target_link_options(ptxgen_sim_libcuda PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ptxgen_sim_libcuda PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
