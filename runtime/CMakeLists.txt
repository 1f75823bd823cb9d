add_subdirectory(model)

# The model's objects are archived too, so that users link one file.
ptxgen_library(ptxgen_runtime
  SOURCES bank.cpp binding.cpp bundle.cpp c_api.cpp context.cpp device_memory.cpp driver.cpp module.cpp
          prepared_kernel.cpp target_choice.cpp $<TARGET_OBJECTS:ptxgen_model>
  LINKS Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(ptxgen_runtime PRIVATE $<BUILD_INTERFACE:fmt::fmt-header-only>)
target_include_directories(ptxgen_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
