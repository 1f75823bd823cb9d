ptxgen_library(ptxgen_linear
  SOURCES
    around.cpp batch.cpp bucket_pins.cpp buckets.cpp linear.cpp linear_set.cpp operands.cpp plane_stream.cpp
    routing_odds.cpp staged_codebook.cpp stages.cpp
    plain/plain.cpp
    skinny/candidates.cpp skinny/cost.cpp skinny/kernel.cpp skinny/partial_sums.cpp skinny/schedule.cpp
    skinny/shares.cpp skinny/step_product.cpp skinny/weight_stream.cpp skinny/x_fragments.cpp
    wide/adding_parts.cpp wide/candidates.cpp wide/cost.cpp wide/epilogue.cpp wide/expert_lists.cpp wide/kernel.cpp
    wide/part_sums.cpp wide/plan.cpp wide/preparing.cpp wide/quantizing.cpp wide/refusal.cpp wide/row_decoder.cpp wide/work.cpp
    wide/product.cpp wide/product_decoded.cpp wide/product_stored.cpp wide/route.cpp wide/row_scales.cpp
    wide/schedule.cpp wide/tasks.cpp wide/weight_tiles.cpp wide/x_tiles.cpp
    wide/pipelined/byte_product.cpp wide/pipelined/candidates.cpp wide/pipelined/cost.cpp wide/pipelined/kernel.cpp
    wide/pipelined/product.cpp wide/pipelined/schedule.cpp wide/pipelined/x_feed.cpp
  LINKS ptxgen_formats)
