ptxgen_library(fuzzed_parsers SOURCES parsers.cpp fuzzer.cpp LINKS ptxgen_generator ptxgen_test_main)
ptxgen_test(fuzz_inputs_test SOURCES inputs_test.cpp LINKS fuzzed_parsers)

# `run` builds this.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzzer $<TARGET_OBJECTS:fuzzed_parsers>)
  target_link_libraries(fuzzer PRIVATE ptxgen_generator)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
