ptxgen_library(ptxgen_emitters
  SOURCES
    emit.cpp entry.cpp module_builder.cpp pins.cpp read_probe.cpp settings.cpp
    formats/activations.cpp formats/byte_codes.cpp formats/decoder.cpp formats/floats.cpp formats/fp4.cpp
    formats/fp8.cpp formats/k_header.cpp formats/q4_k.cpp formats/q5_k.cpp formats/q6_k.cpp formats/scalars.cpp
    formats/planar_scales.cpp formats/small_blocks.cpp
    einsum/einsum.cpp einsum/index_kernel.cpp einsum/index_program.cpp einsum/index_schedule.cpp einsum/index_space.cpp
    einsum/lowering.cpp einsum/plan.cpp einsum/problem_sizes.cpp einsum/size.cpp einsum/split_sum.cpp einsum/tree.cpp
    einsum/describe.cpp einsum/fold.cpp einsum/relayout.cpp einsum/route.cpp einsum/step_pins.cpp einsum/steps.cpp
    einsum/tiles/box.cpp einsum/tiles/box_copies.cpp einsum/tiles/box_store.cpp einsum/tiles/box_walk.cpp
    einsum/tiles/contraction.cpp einsum/tiles/contraction_cost.cpp einsum/tiles/contraction_kernel.cpp
    einsum/tiles/contraction_schedule.cpp einsum/tiles/contraction_search.cpp einsum/tiles/tile_product.cpp
    einsum/tiles/tile_space.cpp einsum/tiles/transpose_kernel.cpp einsum/tiles/transpose_schedule.cpp
    linear/buckets.cpp linear/linear.cpp linear/quantize.cpp linear/quantize_e4m3.cpp linear/quantize_q8_1.cpp
    linear/bucket_pins.cpp linear/routing_odds.cpp linear/skinny_candidates.cpp linear/skinny_cost.cpp
    linear/wide_candidates.cpp linear/wide_cost.cpp
    matmul/batch.cpp matmul/operands.cpp matmul/plain.cpp matmul/scale_stream.cpp
    matmul/skinny/kernel.cpp matmul/skinny/partial_sums.cpp matmul/skinny/schedule.cpp matmul/skinny/step_product.cpp
    matmul/skinny/weight_stream.cpp matmul/skinny/x_fragments.cpp
    matmul/wide/epilogue.cpp matmul/wide/expert_lists.cpp matmul/wide/kernel.cpp matmul/wide/plan.cpp
    matmul/wide/product.cpp matmul/wide/product_decoded.cpp matmul/wide/product_stored.cpp matmul/wide/route.cpp
    matmul/wide/row_scales.cpp matmul/wide/schedule.cpp matmul/wide/side_steps.cpp matmul/wide/tasks.cpp
    matmul/wide/weight_tiles.cpp matmul/wide/x_tiles.cpp
  LINKS ptxgen_tile ptxgen_model)
