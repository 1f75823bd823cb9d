// The keys of attention and of rope, and the rules that join them.
#include <cmath>

#include <fmt/format.h>

#include "generator/spec/matrix_keys.hpp"
#include "generator/spec/operations.hpp"
#include "runtime/model/linear_search.hpp"
#include "runtime/model/plan.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::generator {
namespace {

using emitters::AttentionProblem;
using emitters::RopeProblem;
using model::Element;
using model::kMaxOperandBytes;
using Type = Key::Type;

constexpr int kMostHeads = 4096, kMostHeadDim = 512;
/// An f32 holds every position below this.
constexpr std::int64_t kMostCacheRows = 1 << 24;
/// The limit of a grid's last axis.
constexpr std::int64_t kMostSequences = 65535;
constexpr std::array kCacheTypes{Element::F16, Element::BF16};

Key float_key(std::string_view name, std::string_view meaning) {
  return {.name = name, .type = Type::PositiveFloat, .meaning = meaning};
}

std::vector<Key> with_head_keys(bool needs_cache, const std::vector<Key>& others) {
  std::vector<Key> keys{
      size_key("m", "the tokens"),
      {.name = "heads", .meaning = "the heads of queries", .required = true, .max = kMostHeads},
      {.name = "head_dim", .meaning = "the values in a head", .required = true, .max = kMostHeadDim},
      required_choice("input", "the type of q", names_of(kFloats)),
      choice_key("output", "the type of y", names_of(kFloats)),
      {.name = "q_stride", .meaning = "the values from one token of q to the next", .max = kMaxOperandBytes},
      {.name = "n",
       .type = Type::Extent,
       .meaning = "the rows of the cache",
       .required = needs_cache,
       .max = kMostCacheRows},
      {.name = "kv_heads", .meaning = "the heads of the cache", .max = kMostHeads},
      choice_key("cache", "the type of the cache", names_of(kCacheTypes)),
      {.name = "cache_strides",
       .type = Type::IntegerPair,
       .meaning = "the values between its rows, and between its heads",
       .max = kMaxOperandBytes}};
  keys.insert(keys.end(), others.begin(), others.end());
  return keys;
}

/// From one token's heads to the next one's.
std::int64_t read_token_stride(const Fields& fields, std::string_view key, const emitters::Queries& q,
                               std::int64_t heads) {
  const std::int64_t values = heads * q.head_dim, stride = read_stride(fields, key, {values}, q.input).value_or(values);
  check_operand_bytes(fields, fields.find(key) ? key : "m", "of tokens", Element::F32, q.m.max, values, stride);
  return stride;
}

emitters::Queries read_queries(const Fields& fields) {
  emitters::Queries q{*fields.extent("m"), static_cast<int>(*fields.integer("heads")),
                      static_cast<int>(*fields.integer("head_dim")), *read_element(fields, "input")};
  q.output = read_element(fields, "output").value_or(q.input);
  check_rows(fields, "heads", q.heads, "m", q.m);
  q.stride = read_token_stride(fields, "q_stride", q, q.heads);
  return q;
}

emitters::Cache read_cache(const Fields& fields, const emitters::Queries& q) {
  const auto heads = static_cast<int>(fields.integer("kv_heads").value_or(q.heads));
  emitters::Cache cache{*fields.extent("n"), heads, read_element(fields, "cache").value_or(Element::F16),
                        std::int64_t{heads} * q.head_dim, q.head_dim};
  const std::vector<std::int64_t> strides = fields.integers("cache_strides");
  if (strides.empty()) return cache;
  cache.row_stride = strides[0];
  cache.head_stride = strides[1];
  const auto span = [&](std::int64_t count, std::int64_t stride) {
    return static_cast<double>(count - 1) * static_cast<double>(stride);
  };
  const double of_rows = span(cache.n.max, cache.row_stride), of_heads = span(heads, cache.head_stride);
  const auto clears = [&](std::int64_t count, std::int64_t stride, double inner) {
    return count == 1 || static_cast<double>(stride) >= inner + q.head_dim;
  };
  if (!(clears(heads, cache.head_stride, 0) && clears(cache.n.max, cache.row_stride, of_heads)) &&
      !(clears(cache.n.max, cache.row_stride, 0) && clears(heads, cache.head_stride, of_rows)))
    fields.fail("cache_strides", "these would make heads or rows overlap; they count values, rows first");
  if (2 * (of_rows + of_heads + q.head_dim) > static_cast<double>(kMaxOperandBytes))
    fields.fail("cache_strides", "the cache is above the limit of 2^46 bytes; lower a size");
  return cache;
}

void read_sequences(const Fields& fields, AttentionProblem& attention) {
  refuse_without(fields, "sequence_rows", "sequences");
  if (!fields.find("sequences")) return;
  const emitters::Cache& cache = attention.cache;
  const std::int64_t count = (attention.sequences = *fields.extent("sequences")).max;
  if (count == 1) return;
  if (cache.heads > 1 && cache.head_stride > cache.row_stride)
    fields.fail("cache_strides", "with sequences, a row must hold all its heads; give rows the larger stride");
  attention.sequence_rows = fields.integer("sequence_rows").value_or(cache.n.max);
  check_rows(fields, "sequences", count * attention.q.heads, "m", attention.q.m);
  check_operand_bytes(fields, "sequences", "of tokens", Element::F32, count * attention.q.m.max, attention.q.stride);
  check_operand_bytes(fields, "sequences", "cache", cache.element, (count - 1) * attention.sequence_rows + cache.n.max,
                      cache.row_stride);
}

emitters::Operation read_attention(const Fields& fields) {
  using Mask = AttentionProblem::Mask;
  AttentionProblem attention{read_queries(fields)};
  const int head_dim = attention.q.head_dim;
  if (head_dim != 64 && head_dim != 128 && head_dim != 256)
    fields.fail("head_dim", fmt::format("found {}; the valid values are 64, 128, 256", head_dim));
  attention.cache = read_cache(fields, attention.q);
  if (attention.q.heads % attention.cache.heads != 0)
    fields.fail("kv_heads",
                fmt::format("{} does not divide the {} heads of queries", attention.cache.heads, attention.q.heads));
  attention.mask = read_choice<Mask>(fields, "mask", AttentionProblem::kMaskNames).value_or(Mask::Causal);
  read_sequences(fields, attention);
  if (attention.mask == Mask::Additive)
    check_operand_bytes(fields, "m", "mask", Element::F16, attention.q.m.max * attention.sequences.max,
                        attention.cache.n.max);
  attention.window = fields.integer("window");
  if (attention.window && attention.mask != Mask::Causal)
    fields.fail("window", "only a causal mask has a window; remove this key");
  attention.scale = fields.positive_float("scale").value_or(1 / std::sqrt(static_cast<float>(head_dim)));
  attention.soft_cap = fields.positive_float("soft_cap");
  attention.sinks = fields.flag("sinks");
  return attention;
}

void read_frequencies(const Fields& fields, RopeProblem& rope) {
  rope.theta = fields.positive_float("theta").value_or(rope.theta);
  if (rope.theta <= 1) fields.fail("theta", fmt::format("found {}; expected a base above 1", rope.theta));
  rope.factor = fields.positive_float("factor").value_or(1);
  if (rope.factor < 1)
    fields.fail("factor",
                fmt::format("found {}; give how many times longer the context is, which is 1 or more", rope.factor));
  rope.frequency_factors = fields.flag("frequency_factors");
  for (const std::string_view key : {"beta_fast", "beta_slow"}) refuse_without(fields, key, "yarn_length");
  if (const auto length = fields.integer("yarn_length")) {
    rope.yarn = {*length, fields.positive_float("beta_fast").value_or(32),
                 fields.positive_float("beta_slow").value_or(1)};
    if (rope.yarn->beta_fast < rope.yarn->beta_slow)
      fields.fail(fields.find("beta_fast") ? "beta_fast" : "beta_slow",
                  "beta_fast is below beta_slow; it counts more turns");
    rope.magnitude = static_cast<float>(1 + 0.1 * std::log(double{rope.factor}));
  }
  rope.magnitude = fields.positive_float("magnitude").value_or(rope.magnitude);
}

emitters::Operation read_rope(const Fields& fields) {
  RopeProblem rope{read_queries(fields),
                   *read_choice<RopeProblem::Pairing>(fields, "pairing", RopeProblem::kPairingNames)};
  rope.rotary_dim = static_cast<int>(fields.integer("rotary_dim").value_or(rope.q.head_dim));
  if (rope.q.head_dim % 2 != 0)
    fields.fail("head_dim", fmt::format("found {}; expected an even number", rope.q.head_dim));
  if (rope.rotary_dim % 2 != 0 || rope.rotary_dim > rope.q.head_dim)
    fields.fail("rotary_dim", fmt::format("found {}; expected an even number up to head_dim", rope.rotary_dim));
  read_frequencies(fields, rope);
  refuse_without(fields, "epsilon", "norm");
  if (fields.choice("norm")) rope.epsilon = fields.positive_float("epsilon").value_or(model::kDefaultEpsilon);

  for (const std::string_view key : {"kv_heads", "cache", "cache_strides", "kv_stride", "index", "v_slots"})
    refuse_without(fields, key, "n");
  if (fields.find("n")) {
    const emitters::Cache cache = read_cache(fields, rope.q);
    rope.store = {cache, read_element(fields, "index").value_or(Element::I32),
                  read_token_stride(fields, "kv_stride", rope.q, cache.heads), fields.flag("v_slots")};
  }
  return rope;
}

}  // namespace

OperationReader reader_of(std::type_identity<AttentionProblem> /*operation*/) {
  return {
      AttentionProblem::kName,
      with_head_keys(
          true, {choice_key("mask", "which keys a query sees", AttentionProblem::kMaskNames),
                 {.name = "window", .meaning = "the latest keys that a query sees", .max = model::kMaxLinearSize},
                 {.name = "sequences",
                  .type = Type::Extent,
                  .meaning = "how many have m tokens and n rows each",
                  .max = kMostSequences},
                 {.name = "sequence_rows",
                  .meaning = "the rows of the cache from one sequence to the next",
                  .max = model::kMaxLinearSize},
                 float_key("scale", "what multiplies the product of a query and a key"),
                 float_key("soft_cap", "what a score approaches at most"),
                 {.name = "sinks", .type = Type::Boolean, .meaning = "whether each head has a score with no value"}}),
      read_attention};
}

OperationReader reader_of(std::type_identity<RopeProblem> /*operation*/) {
  return {
      RopeProblem::kName,
      with_head_keys(
          false,
          {required_choice("pairing", "which values turn together",
                           {RopeProblem::kPairingNames.begin(), RopeProblem::kPairingNames.end()}),
           {.name = "rotary_dim", .meaning = "the values of a head that turn", .max = kMostHeadDim},
           float_key("theta", "the base of the frequencies"),
           float_key("factor", "how many times longer the context is made"),
           {.name = "frequency_factors", .type = Type::Boolean, .meaning = "whether an operand divides each frequency"},
           {.name = "yarn_length", .meaning = "the context that YaRN extends", .max = model::kMaxLinearSize},
           float_key("beta_fast", "the turns in that context from which YaRN leaves a pair as it is"),
           float_key("beta_slow", "the turns below which it slows a pair in full"),
           float_key("magnitude", "what multiplies the values that turn"),
           {.name = "norm",
            .type = Type::Choice,
            .meaning = "the norm that each head passes through",
            .choices = {"rms"}},
           float_key("epsilon", "what the norm adds to the mean square"),
           {.name = "kv_stride", .meaning = "the values from one token of k or v to the next", .max = kMaxOperandBytes},
           {.name = "v_slots", .type = Type::Boolean, .meaning = "whether values have slots of their own"},
           choice_key("index", "the type of slots", names_of(kIndexTypes))}),
      read_rope};
}

}  // namespace ptxgen::generator
