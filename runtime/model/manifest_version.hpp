#pragma once

#include <algorithm>

#include "runtime/model/manifest.hpp"

namespace ptxgen::model {

inline constexpr int kNewestManifestVersion = 3;

/// The version that a manifest is written as: 2 if that can hold it, so that older runtimes open it.
inline int version_for(const Manifest& manifest) {
  const auto is_new = [](const Kernel& kernel) {
    const auto& weights = kernel.weights;
    return weights && (weights->format.kind > WeightKind::Fp8 || weights->matrices != 1 || weights->gated);
  };
  return std::ranges::any_of(manifest.kernels, is_new) ? 3 : 2;
}

}  // namespace ptxgen::model
