foreach(folder kit formats linear quantize einsum attention rows)
  add_subdirectory(${folder})
endforeach()

ptxgen_library(ptxgen_emitters SOURCES operations.cpp
  LINKS ptxgen_linear ptxgen_quantize ptxgen_einsum ptxgen_attention ptxgen_rows)
