#include "integrations/ggml/translate/copies.hpp"

#include <ranges>
#include <utility>

namespace ptxgen::ggml {
namespace {

constexpr std::string_view kAxisNames = "dcba";

/// Specs list the outermost axis first.
std::string list_of(const Array::Extents& numbers) {
  return fmt::format("[{}]", fmt::join(numbers | std::views::reverse, ", "));
}

Array::Extents strides_of(const Array& array) {
  return {array.stride(0), array.stride(1), array.stride(2), array.stride(3)};
}

std::string list_of_copies(std::size_t count, const std::string& item) {
  return fmt::format("[{}]", fmt::join(std::vector(count, item), ", "));
}

void bind_inputs(Call& call, const std::vector<Array>& inputs) {
  call.add("strides", list_of_copies(inputs.size(), R"("dynamic")"));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    call.reads(fmt::format("in{}", i), inputs[i]);
    // An unused stride must not keep a launch from loading vectors.
    for (int axis = 0; axis < GGML_MAX_DIMS; ++axis)
      call.values[fmt::format("in{}.strides[{}]", i, 3 - axis)] =
          inputs[i].extents[axis] > 1 ? inputs[i].stride(axis) : 0;
  }
}

/// An output's strides cannot be given at launch, so with gaps its shape is fixed too.
void launch_on(Step& step, Call call, const Array& to, const std::vector<Array>& inputs) {
  if (to.is_dense()) {
    add_inputs(call, inputs);
  } else {
    call.add("shapes", list_of_copies(inputs.size(), list_of(to.extents)))
        .add("output_strides", list_of(strides_of(to)));
    bind_inputs(call, inputs);
  }
  step.launch(call.writes("out", to));
}

}  // namespace

void add_inputs(Call& call, const std::vector<Array>& inputs) {
  call.add("shapes", list_of_copies(inputs.size(), R"(["a", "b", "c", "d"])"));
  // A few tokens, for which the schedule matters most.
  call.add("extents", R"({"a": {"typical": 1}, "b": {"typical": 1}, "c": {"typical": 16}, "d": {"typical": 4096}})");
  for (int axis = 0; axis < GGML_MAX_DIMS; ++axis) call.values[{kAxisNames[axis]}] = inputs[0].extents[axis];
  bind_inputs(call, inputs);
}

void apply(Step& step, Call call, const Array& to, const std::vector<Array>& inputs) {
  call.choose("input", inputs[0].type).choose("output", to.type);
  if (inputs.size() == 2) call.choose("second_input", inputs[1].type);
  launch_on(step, std::move(call), to, inputs);
}

void copy(Step& step, const Array& to, const Array& from) {
  if (is_float(from.type)) return apply(step, Call{"elementwise"}, to, {from});
  Call call{"einsum"};
  call.choose("equation", "abcd->abcd").choose("dtype", from.type);
  launch_on(step, call, to, {from});
}

Array dense(Step& step, const Array& array) {
  if (array.is_dense()) return array.reshaped(array.extents);
  const Array packed = step.temporary(array.type, array.extents);
  copy(step, packed, array);
  return packed;
}

Array with_row_stride(Step& step, const Array& array) { return array.row_stride() ? array : dense(step, array); }

bool has_whole_tokens(const Array& heads) {
  const auto [head_dim, count, tokens, sequences] = heads.extents;
  return heads.sliced(2, 0).sliced(3, 0).is_dense() && heads.stride(2) >= count * head_dim &&
         (sequences == 1 || heads.stride(3) == tokens * heads.stride(2));
}

Array by_whole_tokens(Step& step, const Array& heads) { return has_whole_tokens(heads) ? heads : dense(step, heads); }

}  // namespace ptxgen::ggml
