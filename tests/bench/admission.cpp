// How fast one core checks and fingerprints weights that do not fit its caches, in CPU time.
#include "runtime/model/admission.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <exception>
#include <limits>
#include <vector>

#include <fmt/format.h>

namespace ptxgen::model {
namespace {

constexpr std::int64_t kColumns = 8192;
constexpr std::int64_t kBytes = 256 << 20;
constexpr int kRepeats = 3;

struct Planes {
  std::vector<std::byte> codes;
  std::vector<std::byte> scales;
};

/// The largest codes under scales of 1. With `huge`, every other scale is 2^127 over zeros, so that no maximum clears a
/// row and each code has to be held against its own scale.
Planes make_planes(const WeightGeometry& geometry, bool huge) {
  const auto largest = std::byte(geometry.format.kind == WeightKind::BlockFp8 ? 0x7E : 0x77);
  Planes planes{std::vector(geometry.operand_bytes().front(), largest),
                std::vector<std::byte>((geometry.format.scales ? geometry.operand_bytes()[1] : 0))};
  const auto& plane = geometry.format.scales;
  if (!plane) return planes;

  const std::size_t width = info(plane->element).block_bytes;
  const int shift = plane->element == Element::UE8M0 ? 0 : plane->element == Element::BF16 ? 7 : 23;
  const std::size_t block_bytes = plane->columns / info(info(geometry.format.kind).codes).block_values;
  for (std::size_t i = 0; i < planes.scales.size() / width; ++i) {
    const std::uint32_t bits = (huge && i % 2 == 1 ? 254U : 127U) << shift;
    std::memcpy(&planes.scales[i * width], &bits, width);
  }
  for (std::size_t i = block_bytes; huge && i < planes.codes.size(); i += 2 * block_bytes) {
    std::memset(&planes.codes[i], 0, block_bytes);
  }
  return planes;
}

void measure(const WeightFormat& format, bool huge) {
  WeightGeometry geometry{format, 128, kColumns};
  geometry.n *=
      kBytes / (geometry.operand_bytes().front() + (geometry.format.scales ? geometry.operand_bytes()[1] : 0));
  const auto [codes, scales] = make_planes(geometry, huge);
  WeightPlanes operands{codes};
  if (format.scales) operands.emplace_back(scales);
  double seconds = std::numeric_limits<double>::infinity();
  std::uint64_t hash = 0;
  for (int i = 0; i < kRepeats; ++i) {
    const std::clock_t start = std::clock();
    check_weights(geometry, operands);
    hash = fingerprint(geometry.matrices, operands);
    seconds = std::min(seconds, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  fmt::print("{:5.1f} GB/s  {:016x}  {:8}  {}\n", static_cast<double>(codes.size() + scales.size()) / seconds / 1e9,
             hash, huge ? "huge" : "ordinary", geometry.text());
}

void measure_all() {
  fmt::print("{:>10}  {:16}  {:8}  {}\n", "speed", "fingerprint", "scales", "weights");
  measure({WeightKind::Q4_K}, false);
  for (const bool huge : {false, true}) {
    measure({WeightKind::Fp4Planar, ScalePlane{Element::UE8M0, 1, 32}}, huge);
    for (const Element scale : {Element::UE8M0, Element::BF16, Element::F32}) {
      for (const auto& [rows, columns] : {std::pair{128, 128}, {1, 32}, {1, 2}, {1, 1}}) {
        measure({WeightKind::BlockFp8, ScalePlane{scale, rows, columns}}, huge);
      }
    }
  }
}

}  // namespace
}  // namespace ptxgen::model

int main() {
  try {
    ptxgen::model::measure_all();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
