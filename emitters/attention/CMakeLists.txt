ptxgen_library(ptxgen_attention
  SOURCES attention.cpp heads.cpp mask_tiles.cpp operands.cpp plain.cpp products.cpp rope.cpp softmax.cpp tiled.cpp
  LINKS ptxgen_kit)
