ptxgen_library(ptxgen_quantize
  SOURCES
    e4m3.cpp q8_1.cpp quantize.cpp
  LINKS ptxgen_formats)
