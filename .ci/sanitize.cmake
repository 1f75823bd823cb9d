# Given as CMAKE_PROJECT_ptxgen_INCLUDE, this adds ASan and UBSan. Optimising their checks takes longer than it saves,
# except in the simulator.
foreach(language C CXX)
  string(APPEND CMAKE_${language}_FLAGS " -g1 -fsanitize=address,undefined -fno-sanitize-recover=all")
endforeach()
cmake_language(DEFER CALL target_compile_options ptxgen_sim PRIVATE -O2)
