ptxgen_test(dsl_test SOURCES kernel_test.cpp value_test.cpp LINKS ptxgen_dsl ptxgen_sim)
