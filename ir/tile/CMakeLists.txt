ptxgen_library(ptxgen_tile
  SOURCES cluster_sum.cpp copy.cpp layout.cpp mma.cpp accumulator.cpp product.cpp shared_tile.cpp tile_store.cpp prefetcher.cpp reduce.cpp ring.cpp tasks.cpp tile_loader.cpp
  LINKS ptxgen_dsl)
