// How an attention layer's rows or columns fall into heads, and how ranks share those.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "generator/import/layers.hpp"

namespace ptxgen::generator {

struct HeadRun {
  enum class Of : std::uint8_t { Queries, KeysOrValues, Groups };

  Of of = Of::Queries;
  std::int64_t heads = 0;
  std::int64_t size = 0;  ///< Of each.
};

/// One run, or three for a fused projection of queries, keys and values.
using HeadLayout = std::vector<HeadRun>;

/// Each way in which the counts and sizes of heads in the config give just `size`. Layers of one model may differ in
/// both, so a count that does not give it is another layer's.
std::vector<HeadLayout> head_layouts(const Layer& layer, std::int64_t size);

struct HeadShare {
  std::int64_t size = 0;
  std::string obstacle;  ///< Why there is none, if so.
};

/// Every rank gets as many heads, in whole blocks. Of keys and values with fewer heads than there are ranks, it gets a
/// copy of one.
HeadShare share_of(const HeadLayout& layout, std::int64_t ranks, std::int64_t block);

}  // namespace ptxgen::generator
