// Finding a linear by its shape.
#include <algorithm>
#include <bit>
#include <limits>

#include "runtime/c_api/boundary.hpp"
#include "runtime/c_api/handles.hpp"
#include "runtime/model/linear_search.hpp"

using namespace ptxgen;
using namespace ptxgen::c_api;

namespace {

model::Element read_element(const char* name, std::string_view field) {
  const auto element = model::find_element(&required(name, field));
  if (!element)
    fail(Status::InvalidArgument, "'{}' is '{}', which is no element type; spell it as a manifest does", field, name);
  return *element;
}

void read_group(const ptxgen_linear_shape& shape, model::WeightFormat& format) {
  if (info(format.kind).scale_key != model::ScaleKey::Group)
    fail(Status::InvalidArgument, "{} takes no 'group'", shape.weight);
  const bool is_regular = shape.group % model::kGroupMultiple == 0;
  if (shape.group < 0 || (!is_regular && shape.group != shape.k)) {
    fail(Status::InvalidArgument, "'group' is {}, which is neither k nor a positive multiple of {}", shape.group,
         model::kGroupMultiple);
  }
  format.scales->columns = is_regular ? shape.group : model::kWholeAxis;
}

void read_flags(const ptxgen_linear_shape& shape, model::WeightFormat& format) {
  const model::WeightInfo& row = info(format.kind);
  const auto is_set = [&](std::int64_t flag, std::string_view field, bool is_taken) {
    if (flag != 0 && !is_taken) fail(Status::InvalidArgument, "{} takes no '{}'", row.name, field);
    return flag != 0;
  };
  format.has_optional_plane |= is_set(shape.zeros, "zeros", row.optional_plane == model::PlaneRole::Zeros);
  format.has_optional_plane |=
      is_set(shape.tensor_scale, "tensor_scale", row.optional_plane == model::PlaneRole::TensorScale);
  format.tensor_scale_divides = is_set(shape.tensor_scale_divides, "tensor_scale_divides", row.may_divide);
  if (is_set(shape.no_zero_offset, "no_zero_offset", row.zero_offset.has_value())) format.zero_offset = 0;
}

model::WeightFormat read_format(const ptxgen_linear_shape& shape) {
  const auto kind = model::find_weight_kind(&required(shape.weight, "shape->weight"));
  if (!kind) {
    fail(Status::InvalidArgument, "'shape->weight' is '{}', which is no weight format; spell it as a manifest does",
         shape.weight);
  }
  model::WeightFormat format = model::default_format(*kind);
  if (shape.scale || shape.block[0] != 0 || shape.block[1] != 0) {
    model::ScalePlane plane = format.scales.value_or(model::ScalePlane{});
    if (shape.scale) plane.element = read_element(shape.scale, "shape->scale");
    if (shape.block[0] != 0) plane.rows = shape.block[0];
    if (shape.block[1] != 0) plane.columns = shape.block[1];
    format.scales = plane;
  }
  const bool has_block = shape.block[0] != 0 || shape.block[1] != 0;
  if (!model::is_valid(format) || (has_block && info(*kind).scale_key == model::ScaleKey::Group))
    fail(Status::InvalidArgument, "{} takes no such 'block' or 'scale'", shape.weight);
  if (shape.group != 0) read_group(shape, format);
  read_flags(shape, format);
  return format;
}

/// Empty for the word that a spec means by default.
std::string_view read_word(const char* word, std::string_view field, std::string_view usual = "") {
  if (word && !model::is_identifier(word))
    fail(Status::InvalidArgument, "'{}' is '{}'; spell it as a spec does", field, word);
  return word && word != usual ? word : "";
}

std::optional<float> read_parameter(double value, std::string_view field, bool applies, std::string_view needed) {
  if (value == 0) return std::nullopt;
  using Limits = std::numeric_limits<float>;
  const bool is_positive_float = value >= Limits::denorm_min() && value <= Limits::max();
  if (!applies || !is_positive_float)
    fail(Status::InvalidArgument, "'{}' needs {}, and must be a positive, finite float", field, needed);
  return static_cast<float>(value);
}

void read_stages(const ptxgen_linear_shape& given, model::LinearShape& shape) {
  shape.bias = given.bias != 0;
  shape.combine = given.combine != 0;
  shape.residual = given.residual != 0;
  shape.activation = read_word(given.activation, "shape->activation");
  shape.gate = read_word(given.gate, "shape->gate");
  shape.gate_layout = read_word(given.gate_layout, "shape->gate_layout", "apart");
  shape.norm = read_word(given.norm, "shape->norm");
  if (is_linear_float(shape.input)) shape.precision = read_word(given.precision, "shape->precision", "default");
  shape.limit = read_parameter(given.limit, "limit", given.gate != nullptr, "a 'gate'");
  shape.gate_alpha = read_parameter(given.gate_alpha, "gate_alpha", shape.gate == "swiglu_oai", "the gate swiglu_oai");
  shape.epsilon = read_parameter(given.epsilon, "epsilon", given.norm != nullptr, "a 'norm'");
  if (given.gate && given.activation) fail(Status::InvalidArgument, "a 'gate' does not go with an 'activation'");
  if (!given.gate && !shape.gate_layout.empty()) fail(Status::InvalidArgument, "'gate_layout' needs a 'gate'");
  if (shape.combine && given.experts == 0) fail(Status::InvalidArgument, "'combine' needs 'experts'");
  if (given.norm && !is_linear_float(shape.input)) fail(Status::InvalidArgument, "a 'norm' needs a float 'input'");
  const model::WeightInfo& format = info(shape.weights.format.kind);
  if (given.gate && !format.scalar.empty()) {
    fail(Status::InvalidArgument, "{} has one {}, so it takes no 'gate'", format.name, format.scalar);
  }
}

void check_stack(const ptxgen_linear_shape& given, const model::WeightGeometry& weights) {
  const model::WeightInfo& format = info(weights.format.kind);
  const bool routed = given.experts != 0 || given.top_k != 0 || given.input_per_expert != 0;
  if (routed && (given.top_k < 1 || given.top_k > given.experts)) {
    fail(Status::InvalidArgument, "a linear with experts needs a 'top_k' from 1 to 'experts'");
  }
  if (given.groups < 0 || (routed && given.groups != 0)) {
    fail(Status::InvalidArgument, "'groups' must not be negative, and does not go with 'experts'");
  }
  if ((routed || given.groups != 0) && !format.scalar.empty()) {
    fail(Status::InvalidArgument, "{} has one {}, so it takes neither 'experts' nor 'groups'", format.name,
         format.scalar);
  }
  if (weights.matrices > model::kMaxLinearSize / given.n ||
      given.m > model::kMaxLinearSize / (routed ? given.top_k : weights.matrices)) {
    fail(Status::InvalidArgument, "a linear's w and y have at most {} rows each", model::kMaxLinearSize);
  }
}

model::LinearShape read_shape(const ptxgen_linear_shape& given) {
  const model::Element input = read_element(given.input, "shape->input");
  model::LinearShape shape{
      .weights = {read_format(given), given.n, given.k, std::max<std::int64_t>({given.experts, given.groups, 1})},
      .m = given.m,
      .input = input,
      .output = given.output ? read_element(given.output, "shape->output") : model::default_output(input),
      .x_stride = given.x_stride != 0 ? given.x_stride : given.k,
      .y_stride = given.y_stride != 0 ? given.y_stride : given.n,
      .align = given.align != 0 ? given.align : model::kDefaultAlignment,
      .top_k = given.top_k,
      .input_per_expert = given.input_per_expert != 0,
      .grouped = given.groups != 0};
  read_stages(given, shape);
  if (!takes_input(shape.weights.format.kind, input) || !is_linear_float(shape.output)) {
    fail(Status::InvalidArgument, "no linear takes {} times {} to {}", given.input, given.weight,
         info(shape.output).name);
  }
  if (std::max({given.m, given.n, given.k}) > model::kMaxLinearSize) {
    fail(Status::InvalidArgument, "a linear's m, n and k are at most {}", model::kMaxLinearSize);
  }
  const std::int64_t block = shape.weights.format.k_multiple();
  if (shape.m < 0 || given.n < 1 || given.k < 1 || given.k % block != 0) {
    fail(Status::InvalidArgument,
         "no linear has m = {}, n = {}, k = {}: n must be positive, k a positive multiple of {}, "
         "and m not negative",
         shape.m, given.n, given.k, block);
  }
  if (const int multiple = info(shape.weights.format.kind).n_multiple; given.n % multiple != 0) {
    fail(Status::InvalidArgument, "n is {}, but {} needs a multiple of {}", given.n, given.weight, multiple);
  }
  if (shape.x_stride < given.k || shape.y_stride < given.n || shape.align < 0 ||
      !std::has_single_bit(static_cast<std::uint64_t>(shape.align))) {
    fail(Status::InvalidArgument, "a stride must be at least its row's length, and 'align' a power of two");
  }
  check_stack(given, shape.weights);
  return shape;
}

}  // namespace

ptxgen_status ptxgen_bundle_find_linear(ptxgen_bundle* bundle, const ptxgen_linear_shape* shape,
                                        ptxgen_linear_match* match) {
  return guarded([&] {
    write_struct(match, "match", {});
    ptxgen_bundle& owner = required(bundle, "bundle");
    const auto [kernel, values] = model::find_linear(owner.bundle.manifest(), read_shape(read_struct(shape, "shape")));
    ptxgen_linear_match found{.kernel = &owner.handle_of(*kernel), .value_count = values.size()};
    std::ranges::copy(values, found.values);
    write_struct(match, "match", found);
  });
}
