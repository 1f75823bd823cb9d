# The tutorial's page must show its whole program, which must stay under 50 lines. Run it from the repository's root.
file(READ docs/dsl.md page)
file(READ docs/examples/dsl/sampling.cpp program)

string(FIND "${page}" "```cpp\n${program}```" place)
if(place EQUAL -1)
  message(FATAL_ERROR "the listing in docs/dsl.md differs from docs/examples/dsl/sampling.cpp")
endif()

string(REGEX MATCHALL "\n" line_ends "${program}")
list(LENGTH line_ends lines)
if(lines GREATER_EQUAL 50)
  message(FATAL_ERROR "the tutorial has ${lines} lines, and promises fewer than 50")
endif()
