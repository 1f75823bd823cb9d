# The tutorial of docs/dsl.md, which is part of ptxgen's own build.
add_executable(min_p EXCLUDE_FROM_ALL min_p.cpp)
target_link_libraries(min_p PRIVATE ptxgen_generator)
set_target_properties(min_p PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
