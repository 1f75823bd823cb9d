ptxgen_library(ptxgen_model
  SOURCES admission.cpp element.cpp expression.cpp fail.cpp linear_search.cpp manifest.cpp manifest_reader.cpp manifest_rules.cpp
          manifest_writer.cpp plan.cpp requirements.cpp weight_format.cpp weight_rules.cpp)
target_link_libraries(ptxgen_model PRIVATE
  $<BUILD_INTERFACE:fmt::fmt-header-only> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# Reading a manifest takes little time and much code.
set_source_files_properties(manifest_reader.cpp manifest_rules.cpp manifest_writer.cpp PROPERTIES COMPILE_OPTIONS -Os)

find_path(PTXGEN_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(ptxgen_model SYSTEM PRIVATE ${PTXGEN_XXHASH_INCLUDE_DIR})
