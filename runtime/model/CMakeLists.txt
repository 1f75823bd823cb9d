ptxgen_library(ptxgen_model
  SOURCES admission.cpp element.cpp expression.cpp fail.cpp manifest.cpp manifest_reader.cpp manifest_rules.cpp
          manifest_writer.cpp plan.cpp weight_format.cpp)
target_link_libraries(ptxgen_model PRIVATE
  $<BUILD_INTERFACE:fmt::fmt-header-only> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
