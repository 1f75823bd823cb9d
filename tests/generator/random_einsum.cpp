#include "random_einsum.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace ptxgen::test {
namespace {

using Numbers = std::vector<std::int64_t>;

constexpr std::string_view kLabels = "ibAjZkqcMx";
constexpr std::int64_t kLongestDiagonal = 40;

/// Each statement draws at most once, since compilers differ in the order in which they evaluate arguments.
class Drawer {
 public:
  Drawer(const EinsumRecipe& recipe, generator::Random& random) : recipe_(recipe), random_(random) {}

  RandomEinsum draw() {
    const std::string_view dtype = pick<std::string_view>(
        {"f16", "bf16", "f32", "f64", "f16", "bf16", "f32", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"});
    add("op", "\"einsum\"");
    recipe_.mixes_types ? draw_types() : add("dtype", fmt::format("{:?}", dtype));
    draw_equation();
    draw_names();
    draw_inputs();
    if (recipe_.mixes_types && one_in(4)) {
      add("output_strides", give_at_launch("out", nested_strides(shape_of(output_))));
    } else if (std::ranges::none_of(output_, [&](char label) { return names_.contains(label); }) && one_in(4)) {
      add("output_strides", fmt::format("[{}]", fmt::join(nested_strides(shape_of(output_)), ", ")));
    }
    if (one_in(4)) add("align", fmt::to_string(pick({1, 4, 8, 256})));
    draw_route();
    // Sums over a stride of 0 grow with their length, and would leave the range of f16.
    const bool may_round = !recipe_.mixes_types && (dtype == "bf16" || (dtype == "f16" && !repeats_values_));
    if (may_round && one_in(3)) add("intermediates", "\"input\"");
    return {fmt::format("{}", fmt::join(keys_, ", ")), sizes_};
  }

 private:
  bool one_in(std::int64_t count) { return random_.below(count) == 0; }

  template <class Item>
  Item pick(std::initializer_list<Item> items) {
    return items.begin()[random_.below(std::ssize(items))];
  }

  template <class Items>
  void shuffle(Items& items) {
    for (std::int64_t i = 1; i < std::ssize(items); ++i) std::swap(items[i], items[random_.below(i + 1)]);
  }

  void add(std::string_view key, const std::string& value) { keys_.push_back(fmt::format("{:?}: {}", key, value)); }

  std::int64_t extent_of(char label) const { return recipe_.extents[kLabels.find(label)]; }

  Numbers shape_of(const std::string& term) const {
    Numbers shape;
    for (const char label : term) shape.push_back(extent_of(label));
    return shape;
  }

  void draw_types() {
    const bool integers = one_in(6), has_complex = !integers && one_in(2);
    const auto draw_type = [&](bool is_complex) -> std::string_view {
      if (integers) return pick({"i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"});
      return is_complex ? pick({"c64", "c64", "c128"}) : pick({"f16", "bf16", "f32", "f32", "f64"});
    };
    std::vector<std::string_view> types;
    std::vector<bool> conjugates;
    for (std::int64_t i = 0; i < recipe_.inputs; ++i) {
      types.push_back(draw_type(has_complex && !one_in(4)));
      conjugates.push_back(one_in(3));
    }
    add("dtype", fmt::format("[{:?}]", fmt::join(types, ", ")));
    add("output", fmt::format("{:?}", draw_type(has_complex)));
    add("conjugate", fmt::format("[{}]", fmt::join(conjugates, ", ")));
    if (!integers && one_in(2)) add("accumulate", "true");
  }

  void draw_path() {
    std::vector<std::string> steps;
    for (std::int64_t left = recipe_.inputs; left > 1;) {
      Numbers positions(left);
      std::iota(positions.begin(), positions.end(), 0);
      shuffle(positions);
      positions.resize(std::min<std::int64_t>(pick({1, 2, 2, 2, 3}), left));
      left -= std::ssize(positions) - 1;
      steps.push_back(fmt::format("[{}]", fmt::join(positions, ", ")));
    }
    add("path", fmt::format("[{}]", fmt::join(steps, ", ")));
  }

  void draw_product_role(char label) {
    enum Role : std::uint8_t { kRow, kColumn, kSum, kBatch };
    const auto index = static_cast<std::int64_t>(kLabels.find(label));
    const std::int64_t role = index < kBatch ? index : random_.below(4);
    owners_[label] = role == kColumn ? 1 : 0;
    if (role != kColumn) terms_[0] += label;
    if (role != kRow) terms_[1] += label;
    if (role == kSum) return;
    output_ += label;
    for (std::size_t i = 2; i < terms_.size(); ++i) terms_[i].append(one_in(3) ? 0 : 1, label);
  }

  void draw_equation() {
    terms_.resize(recipe_.inputs);
    for (const char label : kLabels.substr(0, recipe_.extents.size())) {
      if (recipe_.product) {
        draw_product_role(label);
        continue;
      }
      const std::int64_t owner = owners_[label] = random_.below(recipe_.inputs);
      for (std::int64_t i = 0; i < recipe_.inputs; ++i) {
        if (i != owner && random_.below(recipe_.inputs + 1) >= 2) continue;
        terms_[i].append(extent_of(label) <= kLongestDiagonal && one_in(10) ? 2 : 1, label);
      }
      const bool must_sum = recipe_.sum_first_label && label == kLabels[0];
      if (recipe_.keep_all_labels || (!must_sum && one_in(2))) output_ += label;
    }
    // Operands that agree on the order of their axes are the ones that get vector loads.
    const bool reversed = one_in(2);
    const auto reorder = [&](std::string& term) {
      if (reversed) std::ranges::reverse(term);
      if (one_in(3) || recipe_.product) shuffle(term);
    };
    std::ranges::for_each(terms_, reorder);
    reorder(output_);
    add("equation", fmt::format("\"{}->{}\"", fmt::join(terms_, ","), output_));
  }

  void draw_names() {
    if (!one_in(3)) return;
    std::vector<std::string> ranges;
    for (const auto& [label, owner] : owners_) {
      if (one_in(3)) continue;
      const std::string& name = names_[label] = fmt::format("size_{}", label);
      const std::int64_t value = sizes_[name] = extent_of(label);
      // A tree is refused if its typical extents would take too many slices.
      if (!recipe_.tight_workspace && one_in(3)) continue;
      const std::int64_t step = one_in(2) ? std::gcd(value, 16) : 1;
      const std::int64_t max = std::max(value, step) * pick({1, 2, 64});
      const std::int64_t typical =
          recipe_.tight_workspace || one_in(2) ? std::max(value, step) : 1 + random_.below(max);
      ranges.push_back(
          fmt::format(R"("{}": {{"max": {}, "multiple_of": {}, "typical": {}}})", name, max, step, typical));
    }
    add("extents", fmt::format("{{{}}}", fmt::join(ranges, ", ")));
  }

  /// Positive and without overlap: some order of the axes, with some padding.
  Numbers nested_strides(const Numbers& shape) {
    Numbers order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (one_in(2)) shuffle(order);
    Numbers strides(shape.size());
    std::int64_t next = one_in(6) ? 2 : 1;
    for (const std::int64_t axis : order) {
      strides[axis] = next;
      next = next * std::max<std::int64_t>(shape[axis], 1) + pick({0, 0, 0, 1, 16});
    }
    return strides;
  }

  Numbers input_strides(const Numbers& shape) {
    Numbers strides = nested_strides(shape);
    for (std::int64_t& stride : strides) {
      if (one_in(8)) {
        stride = random_.below(3);
        repeats_values_ = true;
      }
      if (one_in(4)) stride = -stride;
    }
    return strides;
  }

  void draw_inputs() {
    std::vector<std::string> shapes;
    std::vector<std::string> strides;
    for (std::int64_t i = 0; i < recipe_.inputs; ++i) {
      const std::string& term = terms_[i];
      const char broadcast = !term.empty() && one_in(5) ? term[random_.below(std::ssize(term))] : ' ';
      Numbers shape;
      std::vector<std::string> texts;
      for (const char label : term) {
        const bool is_unit = label == broadcast && owners_.at(label) != i;
        shape.push_back(is_unit ? 1 : extent_of(label));
        texts.push_back(!is_unit && names_.contains(label) ? fmt::format("{:?}", names_.at(label))
                                                           : fmt::to_string(shape.back()));
      }
      shapes.push_back(fmt::format("[{}]", fmt::join(texts, ", ")));
      strides.push_back(draw_strides(i, shape));
    }
    add("shapes", fmt::format("[{}]", fmt::join(shapes, ", ")));
    add("strides", fmt::format("[{}]", fmt::join(strides, ", ")));
  }

  std::string draw_strides(std::int64_t input, const Numbers& shape) {
    if (!one_in(3)) return "null";
    const Numbers strides = input_strides(shape);
    if (one_in(2)) return fmt::format("[{}]", fmt::join(strides, ", "));
    return give_at_launch(fmt::format("in{}", input), strides);
  }

  std::string give_at_launch(const std::string& operand, const Numbers& strides) {
    for (std::size_t i = 0; i < strides.size(); ++i) sizes_[fmt::format("{}.strides[{}]", operand, i)] = strides[i];
    return "\"dynamic\"";
  }

  void draw_route() {
    const auto is_contracted = [&](char label) {
      return terms_[1].find(label) != std::string::npos && output_.find(label) == std::string::npos;
    };
    const bool may_be_gemm = terms_.size() == 2 && std::ranges::any_of(terms_[0], is_contracted);
    const std::string_view route =
        recipe_.tight_workspace ? "tree" : pick({"auto", "generic", "tree", may_be_gemm ? "gemm" : "auto"});
    add("route", fmt::format("\"{}\"", route));
    if (recipe_.mixes_types && route == "tree" && !recipe_.tight_workspace && !recipe_.product && one_in(2))
      draw_path();
    if (recipe_.tight_workspace) {
      add("workspace_limit", fmt::to_string(pick({1024, 2048, 4096})));
    } else if (route != "tree" && names_.empty() && one_in(6)) {
      add("workspace_limit", fmt::to_string(pick({0, 1024})));
    }
  }

  const EinsumRecipe& recipe_;
  generator::Random& random_;
  std::vector<std::string> keys_;
  generator::Sizes sizes_;
  std::vector<std::string> terms_;
  std::string output_;
  std::map<char, std::int64_t> owners_;  ///< For each label, an input that has it at full length.
  std::map<char, std::string> names_;
  bool repeats_values_ = false;
};

}  // namespace

RandomEinsum random_einsum(const EinsumRecipe& recipe, generator::Random& random) {
  return Drawer{recipe, random}.draw();
}

}  // namespace ptxgen::test
