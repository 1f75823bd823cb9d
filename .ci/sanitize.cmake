# Given to clang as CMAKE_PROJECT_ptxgen_INCLUDE, this adds ASan and UBSan. Each side of the driver API has its own types
# for the opaque handles, which -fsanitize=function would take for a fault.
foreach(language C CXX)
  string(APPEND CMAKE_${language}_FLAGS " -g1 -fsanitize=address,undefined -fno-sanitize=function -fno-sanitize-recover=all")
endforeach()

# Elsewhere, optimising the checks takes longer than it saves. Optimised files cannot use the precompiled header.
cmake_language(DEFER CALL target_compile_options ptxgen_sim PRIVATE -O2)
cmake_language(DEFER CALL target_compile_options ptxgen_ptx PRIVATE -O1)
cmake_language(DEFER CALL target_compile_options ptxgen_dsl PRIVATE -O1)
cmake_language(DEFER CALL set_target_properties ptxgen_sim ptxgen_ptx ptxgen_dsl PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
cmake_language(DEFER CALL set_source_files_properties generator/check/codec.cpp generator/check/einsum/contraction.cpp
               generator/check/einsum/reference.cpp generator/check/linear/expectations.cpp
               generator/check/gguf_blocks.cpp generator/check/weights.cpp
               TARGET_DIRECTORY ptxgen_generator PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
cmake_language(DEFER CALL set_source_files_properties runtime/model/element.cpp runtime/model/weight_table.cpp
               TARGET_DIRECTORY ptxgen_model PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
# The searches for an einsum's schedules rate thousands of candidates.
set(searches *_search.cpp *_schedule.cpp box.cpp contraction_cost.cpp index_program.cpp size.cpp)
list(TRANSFORM searches PREPEND emitters/einsum/planning/)
file(GLOB searches ${searches})
cmake_language(DEFER CALL set_source_files_properties ${searches} TARGET_DIRECTORY ptxgen_einsum
               PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

# The system's compiled fmt spares those files the making of their own.
find_library(PTXGEN_FMT_LIBRARY fmt REQUIRED)
add_library(fmt::fmt-header-only INTERFACE IMPORTED)
target_link_libraries(fmt::fmt-header-only INTERFACE ${PTXGEN_FMT_LIBRARY})
link_libraries(${PTXGEN_FMT_LIBRARY})

# Linked statically, the sanitizers' own calls of dlsym would go to the tests that wrap it.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET library PARENT_PATH folder)
add_link_options(-fuse-ld=lld-19 -shared-libsan LINKER:-rpath,${folder})
