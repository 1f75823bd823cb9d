ptxgen_library(ptxgen_sim_driver
  SOURCES api_capture.cpp api_devices.cpp api_events.cpp api_graphs.cpp api_green_contexts.cpp api_kernels.cpp
          api_memory.cpp api_tensor_maps.cpp driver.cpp state.cpp
  LINKS ptxgen_sim Threads::Threads)

# sim/libcuda.so.1, for programs that open the driver themselves.
set(PTXGEN_SIMULATOR_DIR ${PROJECT_BINARY_DIR}/sim CACHE INTERNAL "The folder of the simulated libcuda.so.1")
add_library(ptxgen_sim_libcuda SHARED drop_in.cpp)
target_link_libraries(ptxgen_sim_libcuda PRIVATE ptxgen_sim_driver)
target_link_options(ptxgen_sim_libcuda PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ptxgen_sim_libcuda PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PTXGEN_SIMULATOR_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# No setting of a parent may rename it, or move it among libraries that are on an RPATH.
foreach(config IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
  string(TOUPPER ${config} config)
  set_target_properties(ptxgen_sim_libcuda PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY_${config} ${PTXGEN_SIMULATOR_DIR} ${config}_POSTFIX "")
endforeach()
