ptxgen_library(ptxgen_model
  SOURCES admission.cpp element.cpp expression.cpp fail.cpp linear_search.cpp manifest.cpp manifest_reader.cpp manifest_rules.cpp
          manifest_writer.cpp overlap.cpp plan.cpp requirements.cpp scaled_floats.cpp tensor_search.cpp weight_format.cpp
          weight_rules.cpp weight_table.cpp)
target_include_directories(ptxgen_model PUBLIC ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(ptxgen_model PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

find_path(PTXGEN_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(ptxgen_model SYSTEM PRIVATE ${PTXGEN_XXHASH_INCLUDE_DIR})

# These run once for a bundle, and are most of the runtime's size.
set_source_files_properties(linear_search.cpp manifest_reader.cpp manifest_rules.cpp tensor_search.cpp weight_table.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os> SKIP_PRECOMPILE_HEADERS ON)
# These read every byte of the weights, and -O2 alone does not make g++ vectorise their loops.
set_source_files_properties(scaled_floats.cpp weight_rules.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-ftree-vectorize> SKIP_PRECOMPILE_HEADERS ON)
