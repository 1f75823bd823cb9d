ptxgen_library(ptxgen_tile
  SOURCES cluster_sum.cpp copy.cpp layout.cpp mma.cpp panels.cpp prefetcher.cpp reduce.cpp ring.cpp tasks.cpp tile_loader.cpp warpgroup.cpp
  LINKS ptxgen_dsl)
