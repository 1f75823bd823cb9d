cmake_minimum_required(VERSION 3.25)
project(min_p LANGUAGES C CXX)
find_package(ptxgen 0.1 REQUIRED)

# This program writes the kernel, and the build runs it.
add_executable(sampling sampling.cpp)
target_link_libraries(sampling PRIVATE ptxgen::dsl)
ptxgen_add_kernels(kernels PROGRAMS sampling)

# This one launches it, and needs only the driver.
add_executable(min_p main.c)
target_link_libraries(min_p PRIVATE kernels)

enable_testing()
add_test(NAME min_p COMMAND min_p)
set_tests_properties(min_p PROPERTIES ENVIRONMENT "LD_LIBRARY_PATH=${PTXGEN_SIMULATOR_DIR}")
