// The operations that treat each row by itself.
#include "integrations/ggml/translate/rows.hpp"

#include <algorithm>
#include <limits>

#include "integrations/ggml/translate/copies.hpp"
#include "integrations/ggml/translate/limits.hpp"
#include "integrations/ggml/translate/operations.hpp"

namespace ptxgen::ggml {
namespace {

/// With an epsilon of 0 a row of zeros then gives zeros, where ggml's CPU gives NaNs.
float epsilon_of(Node norm) { return std::max(ggml_get_op_params_f32(norm, 0), std::numeric_limits<float>::min()); }

bool maps_f32s(Node node) {
  return node->type == GGML_TYPE_F32 && node->src[0]->type == GGML_TYPE_F32 && ggml_is_contiguous(node);
}

void gather(Step& step, const Array& to, const Array& table, const Array& ids) {
  Call call{"gather"};
  const std::int64_t k = table.extents[0];
  call.range("m", to.rows(), most_rows(k)).range("n", table.rows(), most_rows(k));
  call.add("k", k).choose("weight", table.type);
  step.launch(call.reads("ids", dense(step, ids)).reads("w", table).writes("y", to));
}

}  // namespace

Call call_on_rows(Step& step, std::string_view op, const Array& rows) {
  const Array x = with_row_stride(step, rows);
  Call call{op};
  call.range("m", x.rows(), most_rows(*x.row_stride())).reads("x", x);
  call.add("k", x.extents[0]).choose("input", x.type).add("x_stride", *x.row_stride());
  return call;
}

std::optional<Norm> take_norm(Nodes& nodes) {
  Nodes ahead = nodes;
  if (!ahead.peek(GGML_OP_RMS_NORM)) return std::nullopt;
  const Node norm = ahead.take(), product = ahead.peek(GGML_OP_MUL);
  if (!product || !maps_f32s(norm) || !maps_f32s(product) || !ggml_are_same_shape(norm, product)) return std::nullopt;
  const Node weight = operand_beside(product, norm);
  if (!weight || !is_f32_list(weight, norm->ne[0])) return std::nullopt;
  ahead.take();
  nodes = ahead;
  return Norm{norm->src[0], weight, product, epsilon_of(norm)};
}

Translation translate_rms_norm(Nodes& nodes) {
  Step step;
  std::optional<Norm> norm = take_norm(nodes);
  if (!norm) {
    const Node node = nodes.take();
    if (!maps_f32s(node)) return std::nullopt;
    norm = {node->src[0], nullptr, node, epsilon_of(node)};
  }
  const Array weight = norm->weight ? norm->weight : step.temporary(GGML_TYPE_F32, {norm->x->ne[0], 1, 1, 1});
  if (!norm->weight) step.actions.emplace_back(Fill{weight, 1});
  Call call = call_on_rows(step, "rms_norm", norm->x);
  call.add("epsilon", norm->epsilon);
  step.launch(call.reads("norm_weight", weight).writes("y", Array{norm->result}));
  nodes.compute(norm->result);
  return step;
}

Translation translate_softmax(Nodes& nodes) {
  const Node node = nodes.take(), mask = node->src[1], sinks = node->src[2];
  const float scale = ggml_get_op_params_f32(node, 0), slope = ggml_get_op_params_f32(node, 1);
  if (!maps_f32s(node) || sinks || slope != 0 || !std::isfinite(scale)) return std::nullopt;
  Step step;
  Array scores = node->src[0];
  if (mask || scale != 1) {
    Call call{"elementwise"};
    call.add("factor", scale);
    std::vector inputs{scores};
    if (mask) {
      const std::optional<Array> spread = Array{mask}.sliced(1, 0, node->ne[1]).broadcast(scores.extents);
      if (!spread) return std::nullopt;
      inputs.push_back(*spread);
      call.choose("operator", "add");
    }
    scores = step.temporary(GGML_TYPE_F32, scores.extents);
    apply(step, call, scores, inputs);
  }
  step.launch(call_on_rows(step, "softmax", scores).writes("y", Array{node}));
  nodes.compute(node);
  return step;
}

Translation translate_sum_rows(Nodes& nodes) {
  const Node node = nodes.take();
  if (!maps_f32s(node)) return std::nullopt;
  Call call{"einsum"};
  call.choose("equation", "abcd->abc").choose("dtype", "f32");
  add_inputs(call, {node->src[0]});
  Step step;
  step.launch(call.writes("out", Array{node}));
  nodes.compute(node);
  return step;
}

// Each matrix of the table has a list of ids, and a launch.
Translation translate_get_rows(Nodes& nodes) {
  const Node node = nodes.take();
  const Array to = node, table = node->src[0], ids = node->src[1];
  if (to.type != GGML_TYPE_F32 || !to.is_dense() || !is_weight_format(table.type, table.extents[0]))
    return std::nullopt;
  const bool has_gaps = !table.sliced(2, 0).sliced(3, 0).is_dense();
  if (has_gaps && !is_float(table.type)) return std::nullopt;
  Step step;
  const Array matrices = has_gaps ? dense(step, table) : table;
  for (std::int64_t outer = 0; outer < to.extents[3]; ++outer) {
    for (std::int64_t inner = 0; inner < to.extents[2]; ++inner) {
      gather(step, to.sliced(2, inner).sliced(3, outer), matrices.sliced(2, inner).sliced(3, outer),
             ids.sliced(1, inner).sliced(2, outer));
    }
  }
  nodes.compute(node);
  return step;
}

Translation translate_set_rows(Nodes& nodes) {
  const Node node = nodes.take();
  const Array to = node, rows = node->src[0], ids = node->src[1];
  if (!is_float(to.type) || !to.sliced(2, 0).sliced(3, 0).is_dense()) return std::nullopt;
  Step step;
  for (std::int64_t outer = 0; outer < to.extents[3] && rows.extents[1] > 0; ++outer) {
    for (std::int64_t inner = 0; inner < to.extents[2]; ++inner) {
      Call call = call_on_rows(step, "scatter", rows.sliced(2, inner).sliced(3, outer));
      call.range("n", to.extents[1], most_rows(to.extents[0])).choose("index", ids.type).choose("output", to.type);
      call.reads("ids", dense(step, ids.sliced(1, inner % ids.extents[1]).sliced(2, outer % ids.extents[2])));
      step.launch(call.writes("y", to.sliced(2, inner).sliced(3, outer)));
    }
  }
  nodes.compute(node);
  return step;
}

Translation translate_add_id(Nodes& nodes) {
  const Node node = nodes.take();
  const Array to = node, biases = node->src[1];
  if (!maps_f32s(node) || !is_float(biases.type) || to.extents[3] != 1) return std::nullopt;
  Step step;
  const Array chosen = step.temporary(GGML_TYPE_F32, to.extents);
  gather(step, chosen, dense(step, biases), node->src[2]);
  Call call{"elementwise"};
  call.choose("operator", "add");
  apply(step, call, to, {node->src[0], chosen});
  nodes.compute(node);
  return step;
}

}  // namespace ptxgen::ggml
