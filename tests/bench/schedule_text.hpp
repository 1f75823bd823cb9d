#pragma once

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "emitters/linear/buckets.hpp"

namespace ptxgen::test {

/// Reads what `to_string` gives for a skinny or a wide schedule.
inline emitters::LinearSchedule parse_schedule(const std::string& text) {
  std::string digits = text;
  std::ranges::replace_if(digits, [](char c) { return c < '0' || c > '9'; }, ' ');
  std::istringstream numbers{digits};
  const auto read = [&](const auto& schedule, auto&... fields) {
    if (!(numbers >> ... >> fields)) throw std::runtime_error("this is no schedule: " + text);
    return emitters::LinearSchedule{schedule};
  };
  if (emitters::WideSchedule s; text.find("groups=") != std::string::npos) {
    return read(s, s.columns, s.groups, s.row_tiles, s.splits, s.w_stages, s.x_stages, s.x_boxes, s.store_rows,
                s.cluster, s.residents, s.cluster_sums, s.swapped, s.teams, s.shuffled);
  }
  emitters::SkinnySchedule s;
  return read(s, s.x_rows, s.k_warps, s.row_warps, s.producers, s.stages, s.in_flight, s.panel_bands, s.prefetch_x);
}

}  // namespace ptxgen::test
