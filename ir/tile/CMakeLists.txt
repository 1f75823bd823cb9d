ptxgen_library(ptxgen_tile
  SOURCES
    accumulator.cpp cluster_sum.cpp copy.cpp lane_copy.cpp layout.cpp mma.cpp pipeline.cpp prefetcher.cpp product.cpp
    reduce.cpp ring.cpp shared_tile.cpp tasks.cpp tile_loader.cpp tile_store.cpp
  LINKS ptxgen_dsl)
