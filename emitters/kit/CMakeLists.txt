ptxgen_library(ptxgen_kit
  SOURCES
    card.cpp entry.cpp module_builder.cpp row_norm.cpp scalars.cpp settings.cpp
  LINKS ptxgen_tile ptxgen_model)
