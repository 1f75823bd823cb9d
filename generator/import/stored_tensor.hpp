// A tensor as a header describes it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

class ModelFile;

/// A type as the file's format names it: "Q4_K", "F8_E4M3".
struct StoredType {
  std::string name;
  std::int64_t block_values = 1;
  std::int64_t block_bytes = 0;  ///< 0 for a type that is newer than this program.

  bool is_known() const { return block_bytes > 0; }
};

struct StoredTensor {
  std::string name;  ///< UTF-8.
  StoredType type;
  int file = 0;
  std::vector<std::int64_t> shape;  ///< Outermost first.
  std::uint64_t offset = 0;         ///< In the file, which holds all of the tensor.
  std::uint64_t bytes = 0;

  /// For people: "blk.0.attn_q.weight" (Q4_K [4096, 4096]).
  std::string text() const;
};

/// Refuses a shape, given outermost first, whose bytes overflow or fill no whole blocks.
StoredTensor make_tensor(const ModelFile& file, std::string_view name, const StoredType& type,
                         std::span<const std::uint64_t> shape, std::uint64_t offset);

/// F16, BF16, F32 or F64.
bool is_plain_float(const StoredTensor& tensor);

bool has_one_value(const StoredTensor& tensor);

}  // namespace ptxgen::generator
