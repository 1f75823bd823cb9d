ptxgen_library(ptxgen_ptx
  SOURCES instructions.cpp lexer.cpp module.cpp parser.cpp printer.cpp target.cpp type.cpp verifier.cpp
  LINKS fmt::fmt-header-only)
target_include_directories(ptxgen_ptx PUBLIC ${PROJECT_SOURCE_DIR}/ir/include)
