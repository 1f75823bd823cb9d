ptxgen_library(ptxgen_tile
  SOURCES cluster_sum.cpp copy.cpp layout.cpp mma.cpp prefetcher.cpp reduce.cpp ring.cpp tile_loader.cpp warpgroup.cpp
  LINKS ptxgen_dsl)
