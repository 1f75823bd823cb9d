add_subdirectory(ptx)
add_subdirectory(dsl)
add_subdirectory(tile)
add_subdirectory(sim)
