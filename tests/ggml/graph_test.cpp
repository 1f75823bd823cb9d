// Graphs that llama.cpp's models do not make, and failures.
#include <cfloat>
#include <cmath>
#include <fstream>
#include <functional>
#include <random>
#include <sys/resource.h>
#include <unistd.h>
#include <vector>

#include <doctest/doctest.h>

#include "ggml-cpp.h"

namespace {

using Floats = std::vector<float>;
using Tensors = std::vector<ggml_tensor*>;
/// Gives the tensors to compare.
using Build = std::function<Tensors(ggml_context*)>;

ggml_backend_ptr start(const char* library) {
  ggml_backend_reg_t registry = ggml_backend_load(library);
  REQUIRE(registry);
  return ggml_backend_ptr{ggml_backend_dev_init(ggml_backend_reg_dev_get(registry, 0), nullptr)};
}

ggml_backend_t ours() {
  static ggml_backend* const backend = start(PTXGEN_GGML_BACKEND).release();
  return backend;
}

ggml_backend_t cpu() {
  static ggml_backend* const backend = start(PTXGEN_GGML_CPU).release();
  return backend;
}

ggml_tensor* matrix(ggml_context* context, int columns, int rows, ggml_type type = GGML_TYPE_F32) {
  return ggml_new_tensor_2d(context, type, columns, rows);
}

class Graph {
 public:
  Graph(ggml_backend_t backend, const Build& build)
      : backend_(backend), context_(ggml_init({.mem_size = 1 << 20, .no_alloc = true})) {
    graph_ = ggml_new_graph(context_.get());
    results_ = build(context_.get());
    for (ggml_tensor* const result : results_) {
      ggml_set_output(result);
      ggml_build_forward_expand(graph_, result);
    }
    memory_.reset(ggml_backend_alloc_ctx_tensors(context_.get(), backend));
  }

  ggml_status compute() { return ggml_backend_graph_compute(backend_, graph_); }

  /// With new inputs, which are f32s or f16s.
  Floats run(unsigned seed) {
    std::mt19937 random{seed};
    for (ggml_tensor* each = ggml_get_first_tensor(context_.get()); each;
         each = ggml_get_next_tensor(context_.get(), each)) {
      if (each->op != GGML_OP_NONE) continue;
      Floats values(ggml_nelements(each));
      for (float& value : values) value = std::uniform_real_distribution<float>{-1, 1}(random);
      Floats stored(values.size());
      ggml_quantize_chunk(each->type, values.data(), stored.data(), 0, ggml_nrows(each), each->ne[0], nullptr);
      ggml_backend_tensor_set(each, stored.data(), 0, ggml_nbytes(each));
    }
    REQUIRE(compute() == GGML_STATUS_SUCCESS);
    Floats all;
    for (ggml_tensor* const result : results_) {
      all.resize(all.size() + ggml_nelements(result));
      ggml_backend_tensor_get(result, &all[all.size() - ggml_nelements(result)], 0, ggml_nbytes(result));
    }
    return all;
  }

 private:
  ggml_backend_t backend_;
  ggml_context_ptr context_;
  ggml_backend_buffer_ptr memory_;
  ggml_cgraph* graph_;
  Tensors results_;
};

void check_close(const Floats& found, const Floats& expected) {
  double errors = 0, squares = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    errors += std::pow(found[i] - expected[i], 2);
    squares += std::pow(expected[i], 2);
  }
  CHECK(std::sqrt(errors) < 0.01 * std::sqrt(squares));
}

/// The second run captures it, and the third replays that.
void check_against_cpu(const Build& build) {
  Graph graph{ours(), build}, reference{cpu(), build};
  for (const unsigned seed : {1, 2, 3}) check_close(graph.run(seed), reference.run(seed));
}

/// A norm, a gate and a residual: all the values on the way.
Tensors feed_forward(ggml_context* context, int tokens) {
  ggml_tensor* const x = matrix(context, 64, tokens);
  Tensors all{ggml_rms_norm(context, x, 1e-5F)};
  all.push_back(ggml_mul(context, all[0], matrix(context, 64, 1)));
  for (int branch = 0; branch < 2; ++branch)
    all.push_back(ggml_mul_mat(context, matrix(context, 64, 64, GGML_TYPE_F16), all[1]));
  all.push_back(ggml_swiglu_split(context, all[2], all[3]));
  all.push_back(ggml_add(context, x, all[4]));
  return all;
}

}  // namespace

TEST_CASE("a value that is an output, or that another node reads, is not fused away") {
  for (int kept = 0; kept < 6; ++kept) {
    for (const bool is_read : {false, true}) {
      CAPTURE(kept);
      check_against_cpu([&](ggml_context* context) {
        const Tensors all = feed_forward(context, 3);
        return Tensors{all.back(),
                       is_read ? ggml_scale(context, ggml_reshape_1d(context, all[kept], 192), 2) : all[kept]};
      });
    }
  }
}

TEST_CASE("a fused kernel does not read what it computes itself") {
  SUBCASE("a residual") {
    for (const int kept : {1, 3}) {
      check_against_cpu([&](ggml_context* context) {
        const Tensors all = feed_forward(context, 3);
        return Tensors{ggml_add(context, all[4], all[kept])};
      });
    }
  }
  SUBCASE("weights") {
    check_against_cpu([](ggml_context* context) {
      ggml_tensor* const x = matrix(context, 32, 32);
      return Tensors{ggml_mul_mat(context, ggml_mul_mat(context, matrix(context, 32, 32), x), x)};
    });
  }
}

TEST_CASE("a clamp may be as wide as an f32") {
  check_against_cpu(
      [](ggml_context* context) { return Tensors{ggml_clamp(context, matrix(context, 8, 2), -FLT_MAX, FLT_MAX)}; });
}

TEST_CASE("nodes may work in place") {
  check_against_cpu([](ggml_context* context) {
    ggml_tensor* const x = ggml_scale(context, matrix(context, 64, 3), 2);
    ggml_tensor* const normed = ggml_mul(context, ggml_rms_norm_inplace(context, x, 1e-5F), matrix(context, 64, 1));
    return Tensors{ggml_add_inplace(context, normed, x), x};
  });
}

TEST_CASE("a captured graph outlives the scratch memory that it had") {
  const auto of = [](int tokens) -> Build {
    return [=](ggml_context* context) {
      return Tensors{ggml_relu(context, ggml_silu_inplace(context, feed_forward(context, tokens).back()))};
    };
  };
  Graph small{ours(), of(2)}, reference{cpu(), of(2)};
  for (const unsigned seed : {1, 2}) small.run(seed);
  Graph{ours(), of(300)}.run(1);
  check_close(small.run(3), reference.run(3));
}

TEST_CASE("failures are reported, and the back end goes on") {
  CHECK_FALSE(ggml_backend_alloc_buffer(ours(), std::size_t{1} << 50));
  Graph unsupported{ours(), [](ggml_context* context) { return Tensors{ggml_cos(context, matrix(context, 4, 4))}; }};
  CHECK(unsupported.compute() == GGML_STATUS_FAILED);
  check_against_cpu([](ggml_context* context) { return Tensors{feed_forward(context, 1).back()}; });
}

TEST_CASE("a graph that finds no memory for its scratch says so, and the back end goes on") {
  const auto product = [](int tokens) -> Build {
    return [=](ggml_context* context) {
      return Tensors{ggml_mul_mat(context, matrix(context, 8192, 16, GGML_TYPE_Q8_0), matrix(context, 8192, tokens))};
    };
  };
  check_against_cpu(product(1));
  Graph large{ours(), product(4096)};

  // The simulator's memory is the host's. x in 16 bits takes 64 MiB.
  rlim_t pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages;
  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_AS, &usual) == 0);
  const rlimit tight{pages * sysconf(_SC_PAGESIZE) + (16 << 20), usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_AS, &tight) == 0);
  const ggml_status status = large.compute();
  REQUIRE(setrlimit(RLIMIT_AS, &usual) == 0);
  CHECK(status == GGML_STATUS_ALLOC_FAILED);
  check_against_cpu(product(1));
}
