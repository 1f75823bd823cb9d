# The target ptxgen::driver: cuda.h, and a stand-in for libcuda.so.1 to link with, since a build machine may have no
# driver. The stand-in is named libcuda.stub. CMake puts the folder of a *.so on the RPATH, and the program would then
# load it in place of the driver.

function(_ptxgen_add_c_source target source)
  target_sources(${target} PRIVATE ${source})
  # The sources are C++ too, so a project need not enable C for them.
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_source_files_properties(${source} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()

function(_ptxgen_find_cuda_header)
  find_path(PTXGEN_CUDA_INCLUDE_DIR cuda.h DOC "The folder of cuda.h"
    HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${CUDAToolkit_ROOT}
          ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH
    PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include CMAKE_FIND_ROOT_PATH_BOTH)
  set(header ${PTXGEN_CUDA_INCLUDE_DIR}/cuda.h)
  if(NOT EXISTS ${header})
    set(problem "found none")
  else()
    file(STRINGS ${header} version REGEX "^#define +CUDA_VERSION +[0-9]+")
    string(REGEX MATCH "[0-9]+" version "${version}")
    if(version GREATER_EQUAL 12000)
      return()
    endif()
    set(problem "${header} is older")
  endif()
  message(FATAL_ERROR
    "ptxgen_add_kernels needs the cuda.h of CUDA 12.0 or later, and ${problem}. Install the CUDA toolkit, or only its "
    "headers (pip install nvidia-cuda-runtime-cu12), and pass -DPTXGEN_CUDA_INCLUDE_DIR=<folder of cuda.h>. "
    "If you launch through ptxgen::runtime, add BUNDLES_ONLY to the call, which needs no cuda.h.")
endfunction()

# Builds the stand-in from the names in cuda.h. Its functions are never called, so their types do not matter.
function(_ptxgen_build_stub folder)
  file(STRINGS ${PTXGEN_CUDA_INCLUDE_DIR}/cuda.h lines REGEX "CUDAAPI|# *define +cu[A-Z]")
  string(REGEX MATCHALL "cu[A-Z][A-Za-z0-9_]*" names "${lines}")
  # With a default stream for each thread, cuda.h appends one of these.
  list(TRANSFORM names REPLACE ".+" "\\0;\\0_ptds;\\0_ptsz")
  list(REMOVE_DUPLICATES names)
  list(TRANSFORM names REPLACE ".+" "STUB(\\0)")
  list(JOIN names "\n" stubs)
  file(CONFIGURE OUTPUT ${folder}/stub.c @ONLY CONTENT [[
#define STUB(name) \
  __attribute__((visibility("default"))) void stub_##name(void) __asm__(#name); \
  void stub_##name(void) {}
@stubs@
]])

  add_library(ptxgen_driver_stub MODULE EXCLUDE_FROM_ALL)
  _ptxgen_add_c_source(ptxgen_driver_stub ${folder}/stub.c)
  target_link_options(ptxgen_driver_stub PRIVATE LINKER:-soname,libcuda.so.1)
  set_target_properties(ptxgen_driver_stub PROPERTIES OUTPUT_NAME cuda SUFFIX .stub LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

function(_ptxgen_add_driver)
  if(TARGET ptxgen::driver)
    return()
  endif()
  _ptxgen_find_cuda_header()
  add_library(ptxgen::driver INTERFACE IMPORTED GLOBAL)
  target_include_directories(ptxgen::driver INTERFACE ${PTXGEN_CUDA_INCLUDE_DIR})

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/ptxgen_driver)
  find_file(_ptxgen_toolkit_stub libcuda.so PATHS ${PTXGEN_CUDA_INCLUDE_DIR}/..
    PATH_SUFFIXES lib64/stubs lib/stubs lib/${CMAKE_LIBRARY_ARCHITECTURE}/stubs
    NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  # In a cross build, the toolkit may be the host's.
  if(_ptxgen_toolkit_stub AND NOT CMAKE_CROSSCOMPILING)
    configure_file(${_ptxgen_toolkit_stub} ${folder}/toolkit/libcuda.stub COPYONLY)
    target_link_libraries(ptxgen::driver INTERFACE ${folder}/toolkit/libcuda.stub)
  else()
    _ptxgen_build_stub(${folder})
    add_dependencies(ptxgen::driver ptxgen_driver_stub)
    target_link_libraries(ptxgen::driver INTERFACE $<TARGET_FILE:ptxgen_driver_stub>)
  endif()
endfunction()
