find_program(PTXGEN_PYTHON python3)
if(PTXGEN_PYTHON AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME loader_test COMMAND ${PTXGEN_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/loader_test.py $<TARGET_FILE:ptxgen>
    --simulator $<TARGET_FILE_DIR:ptxgen_sim_libcuda>)
else()
  add_test(NAME loader_test COMMAND ${CMAKE_COMMAND} -E echo "skipped: needs python3, which cannot load a sanitized library")
  set_tests_properties(loader_test PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endif()
