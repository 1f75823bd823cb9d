ptxgen_test(emitters_test SOURCES accuracy_test.cpp einsum_order_test.cpp einsum_test.cpp last_wave_test.cpp
  linear_test.cpp pins_test.cpp precision_test.cpp quantize_test.cpp sabotage_test.cpp schedule_test.cpp stack_test.cpp
  stages_test.cpp LINKS ptxgen_generator)
ptxgen_test(linear_property_test SOURCES linear_property_test.cpp random_linear.cpp LINKS ptxgen_generator)
ptxgen_test(decoder_property_test SOURCES decoder_property_test.cpp LINKS ptxgen_generator)
add_test(NAME awkward_shapes_verify COMMAND ptxgen verify ${CMAKE_CURRENT_SOURCE_DIR}/awkward_shapes.json)
ptxgen_test(emitters_ptxas_test SOURCES ptxas_test.cpp LINKS ptxgen_generator)
# The longest start first, so that no core idles at the end.
set_tests_properties(emitters_test emitters_ptxas_test PROPERTIES COST 500)
target_compile_definitions(emitters_ptxas_test PRIVATE
  PTXGEN_PTXAS="${PTXGEN_PTXAS}" PTXGEN_SCRATCH="${CMAKE_CURRENT_BINARY_DIR}" PTXGEN_SPECS="${PROJECT_SOURCE_DIR}/specs")
