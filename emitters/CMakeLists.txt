ptxgen_library(ptxgen_emitters
  SOURCES
    emit.cpp entry.cpp module_builder.cpp pins.cpp read_probe.cpp settings.cpp
    formats/activations.cpp formats/byte_codes.cpp formats/decoder.cpp formats/floats.cpp formats/fp4.cpp
    formats/fp8.cpp formats/k_header.cpp formats/q4_k.cpp formats/q5_k.cpp formats/q6_k.cpp formats/scalars.cpp
    formats/small_blocks.cpp
    einsum/einsum.cpp einsum/index_kernel.cpp einsum/index_program.cpp einsum/index_schedule.cpp einsum/index_space.cpp
    einsum/lowering.cpp einsum/plan.cpp einsum/problem_sizes.cpp einsum/size.cpp einsum/split_sum.cpp einsum/tree.cpp
    einsum/fold.cpp einsum/relayout.cpp einsum/route.cpp einsum/step_pins.cpp einsum/steps.cpp
    einsum/tiles/box.cpp einsum/tiles/box_copies.cpp einsum/tiles/box_store.cpp einsum/tiles/box_walk.cpp
    einsum/tiles/contraction.cpp einsum/tiles/contraction_cost.cpp einsum/tiles/contraction_kernel.cpp
    einsum/tiles/contraction_schedule.cpp einsum/tiles/contraction_search.cpp einsum/tiles/tile_product.cpp
    einsum/tiles/tile_space.cpp einsum/tiles/transpose_kernel.cpp einsum/tiles/transpose_schedule.cpp
    linear/buckets.cpp linear/linear.cpp linear/quantize.cpp linear/quantize_e4m3.cpp linear/quantize_q8_1.cpp
    linear/bucket_pins.cpp linear/routing_odds.cpp linear/skinny_candidates.cpp linear/skinny_cost.cpp
    linear/wide_candidates.cpp linear/wide_cost.cpp
    matmul/batch.cpp matmul/expert_lists.cpp
    matmul/operands.cpp matmul/partial_sums.cpp matmul/plain.cpp matmul/skinny.cpp matmul/skinny_schedule.cpp
    matmul/scale_stream.cpp matmul/step_product.cpp matmul/weight_stream.cpp matmul/x_fragments.cpp
    matmul/wide.cpp matmul/wide_decoded.cpp matmul/wide_stored.cpp matmul/wide_tasks.cpp
    matmul/wide_epilogue.cpp matmul/wide_product.cpp matmul/wide_schedule.cpp matmul/wide_weights.cpp
    matmul/wide_workspace.cpp matmul/wide_x.cpp
  LINKS ptxgen_tile ptxgen_model)
