# libggml-ptxgen.so. It takes only headers from ggml's source; the program that loads it has the functions.
cmake_path(ABSOLUTE_PATH PTXGEN_GGML_SOURCE BASE_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE ggml)
if(NOT EXISTS ${ggml}/src/ggml-backend-impl.h)
  message(FATAL_ERROR "PTXGEN_GGML_SOURCE: ${ggml} has no src/ggml-backend-impl.h; name the folder ggml of llama.cpp's source")
endif()

file(STRINGS ${ggml}/CMakeLists.txt numbers REGEX "^set\\(GGML_VERSION_(MAJOR|MINOR) [0-9]+\\)")
list(TRANSFORM numbers REPLACE "[^0-9]" "")
list(JOIN numbers . version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ggml}/CMakeLists.txt)
if(NOT version MATCHES "^1\\.")
  message(FATAL_ERROR "PTXGEN_GGML_SOURCE: ${ggml} is ggml '${version}', but the back end is written for 1.0")
endif()

add_library(ggml-ptxgen MODULE
  backend.cpp buffers.cpp cuda.cpp device.cpp executor.cpp kernels.cpp program.cpp registry.cpp
  translate/array.cpp translate/attention.cpp translate/copies.cpp translate/elementwise.cpp translate/graph.cpp
  translate/limits.cpp translate/linear.cpp translate/nodes.cpp translate/rope.cpp translate/router.cpp translate/rows.cpp
  translate/step.cpp)
ptxgen_expose_folder(ggml-ptxgen)
target_include_directories(ggml-ptxgen SYSTEM PRIVATE ${ggml}/include ${ggml}/src ${PTXGEN_XXHASH_INCLUDE_DIR})
target_compile_definitions(ggml-ptxgen PRIVATE PTXGEN_GGML_VERSION="${version}" XXH_INLINE_ALL)
target_link_libraries(ggml-ptxgen PRIVATE libptxgen fmt::fmt-header-only)
# It is never unloaded, since CUDA graphs hold callbacks into it.
target_link_options(ggml-ptxgen PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--gc-sections,-z,nodelete)
set_target_properties(ggml-ptxgen PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
