ptxgen_library(ptxgen_rows
  SOURCES gather.cpp rms_norm.cpp scatter.cpp softmax.cpp top_k.cpp
  LINKS ptxgen_formats)
