ptxgen_test(tile_test SOURCES tile_test.cpp LINKS ptxgen_tile ptxgen_sim)
