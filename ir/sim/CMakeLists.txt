ptxgen_library(ptxgen_sim
  SOURCES arithmetic.cpp block.cpp block_bulk.cpp block_memory.cpp block_sync.cpp block_warpgroup.cpp cluster.cpp
          collectives.cpp fault.cpp global_memory.cpp launch.cpp mbarrier.cpp mma_queue.cpp ordering.cpp program.cpp
          shared_memory.cpp warp_mma.cpp warpgroup_mma.cpp
  LINKS ptxgen_ptx)

add_subdirectory(driver)
