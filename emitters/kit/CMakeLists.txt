ptxgen_library(ptxgen_kit
  SOURCES
    activate.cpp card.cpp entry.cpp fitted_costs.cpp module_builder.cpp row_norm.cpp row_runs.cpp scalars.cpp settings.cpp
  LINKS ptxgen_tile ptxgen_model)
