#include "generator/cli/import_report.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "generator/import/name_text.hpp"
#include "generator/import/ranks.hpp"

namespace ptxgen::generator {

const LeftOut* ImportReport::first_unserved() const {
  const auto found =
      std::ranges::find(survey_.left_out, Omission::Kind::Unserved, [](const LeftOut& left) { return left.why.kind; });
  return found == survey_.left_out.end() ? nullptr : &*found;
}

void ImportReport::print_left_out() const {
  struct Line {
    const LeftOut* first;
    std::size_t more_experts = 0;
  };
  std::vector<Line> lines;
  std::map<std::pair<std::string, std::string_view>, std::size_t> line_of_stack;
  std::vector<const StoredTensor*> no_linears;
  for (const LeftOut& left : survey_.left_out) {
    if (left.why.kind == Omission::Kind::NoLinear) {
      no_linears.push_back(left.codes);
    } else if (const auto expert = expert_name(left.codes->name)) {
      // Reasons of one kind differ only from the first name that they quote.
      const std::string_view kind = std::string_view{left.why.reason}.substr(0, left.why.reason.find('"'));
      const auto [line, is_new] = line_of_stack.try_emplace({expert->stack(), kind}, lines.size());
      if (is_new) {
        lines.push_back({&left});
      } else {
        ++lines[line->second].more_experts;
      }
    } else {
      lines.push_back({&left});
    }
  }
  if (!no_linears.empty()) {
    fmt::print(stream_, "skipped {} tensors that are no linears, such as norms and embeddings; the largest is {}\n",
               no_linears.size(), std::ranges::max(no_linears, {}, &StoredTensor::bytes)->text());
  }
  for (const auto& [left, more_experts] : lines) {
    fmt::print(stream_, "skipped {}{}: {}\n", left->codes->text(),
               more_experts == 0 ? "" : fmt::format(" and {} more experts", more_experts), left->why.reason);
  }
}

void ImportReport::print_kernels(const ModelSpec& spec) const {
  for (const ImportedKernel& kernel : spec.kernels) {
    if (kernel.tensors.empty()) {
      fmt::print(stream_, "kernel {}: prepares x\n", kernel.name);
      continue;
    }
    const std::size_t others = kernel.tensors.size() - 1;
    fmt::print(stream_, "kernel {}: {}{}\n", kernel.name, shown(kernel.tensors[0]->name),
               others == 0 ? "" : fmt::format(" and {} more", others));
  }
}

/// A router belongs here, but a layer that is merely not understood no longer fits its partners, which are cut.
void ImportReport::print_whole_layers(std::int64_t ranks) const {
  const Ranks cuts{checkpoint_, survey_.layers};
  bool any = false;
  for (const Layer& layer : survey_.layers) {
    if (!cuts.is_left_whole(layer, ranks)) continue;
    fmt::print(stream_, "whole {}: {}{}\n", layer.shown_name(), layer.text(),
               cut_axis(layer) ? ", since the config does not settle its heads" : "");
    any = true;
  }
  if (any) print_note("--tp has no rule for the layers listed as whole; if your engine cuts them, edit their kernels");
}

void ImportReport::print_note(std::string_view note) const { fmt::print(stream_, "note: {}\n", note); }

void ImportReport::print_totals(std::string_view output, const ModelSpec& spec) const {
  std::size_t used = 0;
  for (const Layer& layer : survey_.layers) {
    for (const Layer::Part& part : layer.parts) used += part.tensors().size();
  }
  fmt::print(stream_, "{}: {} kernels for {} tensors, {} skipped\n", output, spec.kernels.size(), used,
             checkpoint_.tensors().size() - used);
}

void ImportReport::print_share() const {
  double served = 0, missed = 0;
  for (const Layer& layer : survey_.layers) {
    for (const Layer::Part& part : layer.parts) served += static_cast<double>(part.codes->bytes);
  }
  for (const LeftOut& left : survey_.left_out) {
    if (left.why.kind != Omission::Kind::NoLinear) missed += static_cast<double>(left.codes->bytes);
  }
  // Rounded down, so that 100% means all.
  const double thousandths = served == 0 ? 0 : std::floor(1000 * served / (served + missed));
  fmt::print(stream_, "served {:.1f}% of the linears' bytes\n", thousandths / 10);
}

}  // namespace ptxgen::generator
