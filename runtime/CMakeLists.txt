add_subdirectory(model)

# The model's objects are archived too, so that users link one file.
ptxgen_library(ptxgen_runtime
  SOURCES bank.cpp binding.cpp bundle.cpp graph_resource.cpp launch_counters.cpp plan_cache.cpp reach.cpp
          c_api/boundary.cpp c_api/bundles.cpp c_api/capabilities.cpp c_api/counters.cpp c_api/descriptions.cpp
          c_api/launches.cpp c_api/linears.cpp c_api/weights.cpp code_cache.cpp context.cpp device_memory.cpp driver.cpp
          loaded_code.cpp module.cpp parallel.cpp prepared_kernel.cpp ptx_compiler.cpp ptx_entries.cpp read_file.cpp
          target_choice.cpp tensor_map.cpp $<TARGET_OBJECTS:ptxgen_model>
  LINKS Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(ptxgen_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_source_files_properties(c_api/capabilities.cpp PROPERTIES COMPILE_DEFINITIONS PTXGEN_VERSION="${PROJECT_VERSION}")

ptxgen_shared_library(ptxgen_runtime ptxgen_runtime ptxgen_model)
