# cmake -S . -B build -DCMAKE_PREFIX_PATH=<the unpacked archive>     or     -DPTXGEN_URL=<a git URL>
# cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(scores LANGUAGES C)

if(PTXGEN_URL)
  include(FetchContent)
  set(PTXGEN_TAG main CACHE STRING "The commit, tag or branch of ptxgen")
  FetchContent_Declare(ptxgen GIT_REPOSITORY ${PTXGEN_URL} GIT_TAG ${PTXGEN_TAG})
  FetchContent_MakeAvailable(ptxgen)
else()
  find_package(ptxgen 0.1 REQUIRED)
endif()

ptxgen_add_kernels(kernels SPECS model.json)

add_executable(scores main.c)
target_link_libraries(scores PRIVATE kernels)

# build/scores runs on the GPU. The test runs the same program on the simulated driver.
enable_testing()
add_dependencies(scores ptxgen::simulator)
add_test(NAME scores COMMAND scores)
set_tests_properties(scores PROPERTIES ENVIRONMENT "LD_LIBRARY_PATH=${PTXGEN_SIMULATOR_DIR}")
