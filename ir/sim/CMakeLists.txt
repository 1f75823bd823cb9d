ptxgen_library(ptxgen_sim
  SOURCES arithmetic.cpp block.cpp block_memory.cpp block_sync.cpp collectives.cpp fault.cpp global_memory.cpp
          launch.cpp mbarrier.cpp ordering.cpp program.cpp shared_memory.cpp
  LINKS ptxgen_ptx)

add_subdirectory(driver)
