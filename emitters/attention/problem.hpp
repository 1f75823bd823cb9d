// Attention, and the rotation that fills its cache.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "emitters/kit/extent.hpp"
#include "runtime/model/element.hpp"

namespace ptxgen::emitters {

/// [m, heads, head_dim] of floats, with `stride` values from one token to the next.
struct Queries {
  Extent m;
  int heads = 1;  ///< m.max * heads is below 2^31.
  int head_dim = 0;
  model::Element input = model::Element::F32, output = model::Element::F32;
  std::int64_t stride = 0;
};

/// Keys and values, each [n, heads, head_dim] of f16 or bf16. Strides count values.
struct Cache {
  Extent n;
  int heads = 1;
  model::Element element = model::Element::F16;
  std::int64_t row_stride = 0, head_stride = 0;
};

struct AttentionProblem {
  static constexpr std::string_view kName = "attention";
  static constexpr bool kIsUntuned = true;

  /// Which keys a query sees: those up to its entry of `positions`; those that the operand `mask` leaves; or all.
  enum class Mask : std::uint8_t { Causal, Additive, None };
  static constexpr auto kMaskNames = std::to_array<std::string_view>({"causal", "additive", "none"});

  Queries q;    ///< `head_dim` is 64, 128 or 256.
  Cache cache;  ///< Its heads divide the queries'.
  Mask mask = Mask::Causal;
  std::optional<std::int64_t> window;  ///< With a causal mask, only so many of the latest.
  float scale = 1;
  std::optional<float> soft_cap;
  bool sinks = false;
  /// Each has m tokens, which follow each other, and n rows of the cache. m.max * heads times them is below 2^31.
  Extent sequences{1};
  std::int64_t sequence_rows = 0;  ///< From one's first row of the cache to the next one's.

  /// The heads of queries that share one of the cache.
  int group() const { return q.heads / cache.heads; }
};

struct RopeProblem {
  static constexpr std::string_view kName = "rope";
  static constexpr bool kIsUntuned = true;

  /// Value 2i turns with 2i + 1, or i with i + `rotary_dim` / 2.
  enum class Pairing : std::uint8_t { Adjacent, Halves };
  static constexpr auto kPairingNames = std::to_array<std::string_view>({"adjacent", "halves"});

  struct Yarn {
    std::int64_t length;  ///< That the model was trained on.
    float beta_fast, beta_slow;
  };

  /// Keys are turned like the queries, and go to the cache with the values.
  struct Store {
    Cache cache;
    model::Element index;
    std::int64_t stride;   ///< From one token's keys, or values, to the next.
    bool v_slots = false;  ///< Values have a list of rows of their own.
  };

  Queries q;  ///< `head_dim` is even, as is `rotary_dim`.
  Pairing pairing = Pairing::Adjacent;
  int rotary_dim = 0;
  float theta = 10000, factor = 1, magnitude = 1;
  std::optional<Yarn> yarn;
  bool frequency_factors = false;
  std::optional<float> epsilon;  ///< With this, each head is normed first.
  std::optional<Store> store;
};

}  // namespace ptxgen::emitters
