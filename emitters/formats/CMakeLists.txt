ptxgen_library(ptxgen_formats
  SOURCES
    activations.cpp bits.cpp byte_codes.cpp codebook_decoder.cpp codebook_formats.cpp codebooks.cpp decoder.cpp decoders.cpp
    e2m1.cpp floats.cpp fp4.cpp fp4_blocks.cpp fp8.cpp integers.cpp iq4.cpp k_header.cpp planar_scales.cpp q4_k.cpp
    q5_k.cpp q6_k.cpp small_blocks.cpp tiny_codes.cpp stored_weights.cpp two_bit_fields.cpp weight_recipe.cpp whole_weights.cpp
  LINKS ptxgen_kit)
