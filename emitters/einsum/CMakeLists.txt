ptxgen_library(ptxgen_einsum
  SOURCES
    describe.cpp einsum.cpp elementwise.cpp
    kernels/box_copies.cpp kernels/box_store.cpp kernels/box_walk.cpp kernels/brick_kernel.cpp
    kernels/contraction_kernel.cpp kernels/index_kernel.cpp kernels/index_space.cpp kernels/numbers.cpp
    kernels/results.cpp kernels/tile_product.cpp kernels/tile_space.cpp kernels/transpose_kernel.cpp
    planning/arithmetic.cpp planning/axis_set.cpp planning/box.cpp planning/brick_cost.cpp planning/brick_schedule.cpp
    planning/brick_search.cpp planning/contraction.cpp planning/contraction_cost.cpp planning/contraction_schedule.cpp
    planning/contraction_search.cpp planning/fold.cpp planning/index_program.cpp planning/index_schedule.cpp
    planning/index_width.cpp planning/lowering.cpp planning/network.cpp planning/plan.cpp planning/problem_sizes.cpp
    planning/relayout.cpp planning/route.cpp planning/route_conditions.cpp planning/size.cpp planning/size_classes.cpp
    planning/slicer.cpp planning/split_sum.cpp planning/step_pins.cpp planning/steps.cpp planning/task_order.cpp
    planning/transpose_schedule.cpp planning/tree.cpp planning/tree_cost.cpp
    planning/search/pairs.cpp planning/search/search.cpp planning/search/subtrees.cpp
  LINKS ptxgen_kit)
