// The kernels of pair-1.0.json, called through their C functions by lists of arguments.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "pair-1.0.h"

namespace ptxgen::test {

using Sizes = std::vector<std::int64_t>;

inline constexpr float kAlpha = 0.375F;

struct Call {
  std::vector<CUdeviceptr> operands;
  Sizes sizes;
  CUdeviceptr workspace = 0;
  std::size_t workspace_bytes = 0;
  unsigned flags = 0;
  CUstream stream = nullptr;
};

struct Subject {
  std::string name;
  std::vector<Sizes> samples;  ///< Small enough to simulate.
  std::function<CUresult()> load;
  std::function<CUresult()> unload;
  std::function<CUresult(const Sizes&, std::size_t*)> workspace;
  std::function<CUresult(const Call&)> launch;
};

template <class Kernel, class Workspace, class Launch, std::size_t... kOperand, std::size_t... kSize, class... Scalars>
Subject subject(std::string name, std::vector<Sizes> samples, CUresult (*load)(Kernel*), CUresult (*unload)(Kernel*),
                Workspace workspace, Launch launch, std::index_sequence<kOperand...> /*operands*/,
                std::index_sequence<kSize...> /*sizes*/, Scalars... scalars) {
  const auto kernel = std::make_shared<Kernel>();
  return {std::move(name),
          std::move(samples),
          [=] { return load(kernel.get()); },
          [=] { return unload(kernel.get()); },
          [=]([[maybe_unused]] const Sizes& sizes, std::size_t* bytes) { return workspace(sizes.at(kSize)..., bytes); },
          [=](const Call& call) {
            return launch(kernel.get(), call.operands.at(kOperand)..., call.sizes.at(kSize)..., scalars...,
                          call.workspace, call.workspace_bytes, call.flags, call.stream);
          }};
}

#define PTXGEN_FUNCTIONS(name, operands, sizes)                                                            \
  pair_1_0_##name##_load, pair_1_0_##name##_unload, pair_1_0_##name##_workspace, pair_1_0_##name##_launch, \
      std::make_index_sequence<operands>{}, std::make_index_sequence<sizes> {}

inline std::vector<Subject> subjects() {
  return {subject("ranged", {{1}, {0}, {5}, {16}, {17}, {100}}, PTXGEN_FUNCTIONS(ranged, 3, 1)),
          subject("scaled", {{}}, PTXGEN_FUNCTIONS(scaled, 3, 0), kAlpha),
          subject("routed", {{1}, {0}, {40}}, PTXGEN_FUNCTIONS(routed, 7, 1)),
          subject("grouped", {{}}, PTXGEN_FUNCTIONS(grouped, 4, 0)),
          subject("strided", {{3, 4, 4, 1}, {5, 6, -1, -5}, {2, 0, 0, 0}}, PTXGEN_FUNCTIONS(strided, 3, 4)),
          subject("sliced", {{30, 9}, {1, 1}, {0, 4}}, PTXGEN_FUNCTIONS(sliced, 4, 2)),
          subject("empty", {{}}, PTXGEN_FUNCTIONS(empty, 2, 0))};
}

#undef PTXGEN_FUNCTIONS

}  // namespace ptxgen::test
