ptxgen_library(ptxgen_ptx
  SOURCES instructions.cpp lexer.cpp module.cpp parser.cpp printer.cpp target.cpp type.cpp verifier.cpp
  LINKS fmt::fmt-header-only)
