// The lines that `import` prints.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string_view>

#include "generator/import/model_spec.hpp"

namespace ptxgen::generator {

class ImportReport {
 public:
  ImportReport(const Checkpoint& checkpoint, const Survey& survey, std::FILE* stream)
      : checkpoint_(checkpoint), survey_(survey), stream_(stream) {}

  /// The first weight of a linear that no kernel takes as it is stored, if any.
  const LeftOut* first_unserved() const;

  /// A line for each weight or stack of experts, and one for all the tensors that are no linears.
  void print_left_out() const;
  void print_kernels(const ModelSpec& spec) const;
  void print_whole_layers(std::int64_t ranks) const;
  void print_note(std::string_view note) const;
  void print_totals(std::string_view output, const ModelSpec& spec) const;
  void print_share() const;

 private:
  const Checkpoint& checkpoint_;
  const Survey& survey_;
  std::FILE* stream_;
};

}  // namespace ptxgen::generator
