# Given to clang as CMAKE_PROJECT_ptxgen_INCLUDE, this adds ASan and UBSan. Each side of the driver API has its own types
# for the opaque handles, which -fsanitize=function would take for a fault.
foreach(language C CXX)
  string(APPEND CMAKE_${language}_FLAGS " -O1 -g1 -fsanitize=address,undefined -fno-sanitize=function -fno-sanitize-recover=all")
endforeach()

# The tests spend most of their time in the simulator.
cmake_language(DEFER CALL target_compile_options ptxgen_sim PRIVATE -O2)

# The system's compiled fmt spares the files without a precompiled header the making of their own.
find_library(PTXGEN_FMT_LIBRARY fmt REQUIRED)
add_library(fmt::fmt-header-only INTERFACE IMPORTED)
target_link_libraries(fmt::fmt-header-only INTERFACE ${PTXGEN_FMT_LIBRARY})
link_libraries(${PTXGEN_FMT_LIBRARY})

# Linked statically, the sanitizers' own calls of dlsym would go to the tests that wrap it.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET library PARENT_PATH folder)
add_link_options(-fuse-ld=lld-19 -shared-libsan LINKER:-rpath,${folder})
