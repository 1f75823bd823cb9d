ptxgen_library(ptxgen_ptx
  SOURCES instructions.cpp module.cpp printer.cpp target.cpp type.cpp
  LINKS fmt::fmt-header-only)
