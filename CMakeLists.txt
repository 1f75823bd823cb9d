cmake_minimum_required(VERSION 3.25)

set(parent_version "${CMAKE_PROJECT_VERSION}")
project(ptxgen VERSION 0.1.0 LANGUAGES C CXX)
# project() lends its version to a parent that has none.
if(NOT PROJECT_IS_TOP_LEVEL AND parent_version STREQUAL "")
  foreach(part "" _MAJOR _MINOR _PATCH _TWEAK)
    unset(CMAKE_PROJECT_VERSION${part} CACHE)
  endforeach()
endif()

include(CMakeDependentOption)
option(PTXGEN_GENERATOR "Build the ptxgen program, libptxgen and the simulator, besides the runtime" ON)
cmake_dependent_option(PTXGEN_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL} PTXGEN_GENERATOR OFF)
option(PTXGEN_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(PTXGEN_WERROR "Treat compiler warnings as errors" OFF)
option(PTXGEN_UNITY "Compile each library as one file, which is faster from scratch on few cores" OFF)
option(PTXGEN_PYTHON_PACKAGE "Build the Python package, with the nanobind of Python_EXECUTABLE" OFF)
set(PTXGEN_GGML_SOURCE "" CACHE PATH "The folder ggml of llama.cpp's source, to build libggml-ptxgen.so against")

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
elseif(NOT PTXGEN_INSTALL AND NOT PTXGEN_TESTS)
  # A parent builds only the targets that it uses.
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Only the libraries keep their files' private names apart, and PTXGEN_UNITY is for them.
set(CMAKE_UNITY_BUILD OFF)
# A plug-in that links a static library exports the C API from it, and none of the C++ behind it.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# A parent may have its own copies.
if(NOT TARGET fmt::fmt-header-only)
  find_package(fmt REQUIRED)
endif()
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json 3.11 REQUIRED)
endif()
find_package(Threads REQUIRED)

# Contraction is off because the cost model, the simulator and the reference must round alike on every host.
# g++ 12 gives false -Wrestrict warnings for std::string.
# A switch that lacks an enumerator is always an error, so that no new format or stage falls through.
add_compile_options(-Wall -Wextra -Werror=switch -Wno-missing-field-initializers -ffp-contract=off
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<BOOL:${PTXGEN_WERROR}>:-Werror>)
# -O3 takes half as long again to compile, and little runs faster. Sections let the linker drop what the C API does not reach.
add_compile_options($<$<CONFIG:Release>:-O2> -ffunction-sections -fdata-sections)

# ptxgen_precompile(<target> [<more headers>...]) makes a precompiled header, for other targets with the same options to reuse.
function(ptxgen_precompile target)
  set(stem ${PROJECT_SOURCE_DIR}/generator/cmake/precompiled)
  add_library(${target} OBJECT ${stem}.cpp)
  target_precompile_headers(${target} PRIVATE ${stem}.hpp ${ARGN})
  target_link_libraries(${target} PRIVATE fmt::fmt-header-only)
endfunction()

function(ptxgen_reuse_precompiled target precompiled)
  target_precompile_headers(${target} REUSE_FROM ${precompiled})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${precompiled}>)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:fmt::fmt-header-only>)
endfunction()

ptxgen_precompile(ptxgen_precompiled)

# Lets `target` and its users include the current folder by its path from the root, as in "ir/ptx/module.hpp".
# The root itself is on no include path, so including a folder that a target does not link fails to compile.
function(ptxgen_expose_folder target)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(root ${PROJECT_BINARY_DIR}/include/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${root}>)
endfunction()

# ptxgen_library(<target> SOURCES <file>... [LINKS <target>...] [PRECOMPILED <target>]) makes the current folder a static
# library.
function(ptxgen_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" PRECOMPILED "SOURCES;LINKS")
  if(NOT arg_PRECOMPILED)
    set(arg_PRECOMPILED ptxgen_precompiled)
  endif()
  add_library(${target} STATIC ${arg_SOURCES})
  target_link_libraries(${target} PUBLIC ${arg_LINKS})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PTXGEN_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  ptxgen_reuse_precompiled(${target} ${arg_PRECOMPILED})
  ptxgen_expose_folder(${target})
endfunction()

# ptxgen_shared_library(<static target> <file name> <target>...) links the objects of all these targets into
# <static target>_shared, which exports only the C API. It is never unloaded, since CUDA graphs hold callbacks into it.
function(ptxgen_shared_library static name)
  set(target ${static}_shared)
  set(exports ${PROJECT_SOURCE_DIR}/runtime/exports.map)
  add_library(${target} SHARED)
  foreach(part ${static} ${ARGN} ptxgen_precompiled)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${part}>)
  endforeach()
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports},--gc-sections,-z,nodelete)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1 LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
endfunction()

add_subdirectory(runtime)
if(PTXGEN_GENERATOR)
  add_subdirectory(ir)
  add_subdirectory(emitters)
  add_subdirectory(generator)
  if(PTXGEN_GGML_SOURCE)
    add_subdirectory(integrations/ggml)
  endif()
  if(PTXGEN_PYTHON_PACKAGE)
    add_subdirectory(integrations/python)
  endif()
endif()

include(generator/cmake/public_targets.cmake)
include(generator/cmake/add_kernels.cmake)
if(PTXGEN_INSTALL)
  include(generator/cmake/install.cmake)
endif()

if(PTXGEN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
