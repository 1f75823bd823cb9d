ptxgen_library(ptxgen_attention
  SOURCES attention.cpp heads.cpp key_tiles.cpp mask_tiles.cpp merge.cpp operands.cpp plain.cpp products.cpp rope.cpp softmax.cpp tiled.cpp
  LINKS ptxgen_kit)
