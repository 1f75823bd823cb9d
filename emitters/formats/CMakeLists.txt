ptxgen_library(ptxgen_formats
  SOURCES
    activations.cpp byte_codes.cpp decoder.cpp decoders.cpp floats.cpp fp4.cpp fp8.cpp k_header.cpp planar_scales.cpp
    q4_k.cpp q5_k.cpp q6_k.cpp small_blocks.cpp
  LINKS ptxgen_kit)
