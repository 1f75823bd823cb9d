ptxgen_library(ptxgen_dsl
  SOURCES arithmetic.cpp convert.cpp graph.cpp instruction.cpp kernel.cpp logic.cpp lowering.cpp memory.cpp value.cpp
          warp.cpp
  LINKS ptxgen_ptx)
