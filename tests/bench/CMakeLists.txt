find_package(CLI11 REQUIRED)

add_executable(sweep sweep.cpp)
target_link_libraries(sweep PRIVATE ptxgen_generator CLI11::CLI11)
set_target_properties(sweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
# The host's time goes into the libraries, and optimising CLI11 is slow.
target_compile_options(sweep PRIVATE -O0)
