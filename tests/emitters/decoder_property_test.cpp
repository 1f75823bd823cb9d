// Random problems for each operation between a decoder's linears, against the reference: on the GPU if there is one,
// else in the simulator. --rand-seed=S gives the first case's seed, and PTXGEN_CASES their number.
#include <cstdlib>

#include <fmt/ranges.h>

#include "generator/check/trial.hpp"
#include "tests/devices.hpp"
#include "tests/emitters/spec_dice.hpp"
#include "tests/emitters/support.hpp"
#include "tests/fenced_memory.hpp"

using namespace ptxgen;
using namespace test;
using generator::Device;

namespace {

constexpr unsigned kUsualCases = 100;

void check_any(std::string_view op, void (&draw)(SpecDice&)) {
  const char* asked = std::getenv("PTXGEN_CASES");
  const unsigned first = doctest::getContextOptions()->rand_seed, cases = asked ? std::stoul(asked) : kUsualCases;
  const Device card{generator::DeviceKind::Auto};
  std::optional<FencedMemory> fenced;
  if (!card.is_simulated()) fenced.emplace(card.context());

  for (unsigned seed = first; seed < first + cases; ++seed) {
    SpecDice dice{seed};
    const ptx::Target* chosen = nullptr;
    while (!chosen || (!card.is_simulated() && chosen->sm > card.context().device().capability))
      chosen = &ptx::targets()[dice.below(ptx::targets().size())];
    draw(dice);
    if (dice.one_in(5)) dice.add("align", dice.one_of({1, 4, 8}));
    INFO("seed ", seed, " on ", chosen->name, ": ", dice.keys);

    const emitters::Problem problem = problem_of(op, dice.keys);
    const Device device = device_for(*chosen, dice.one_of({1, 2, 5}));
    const generator::Verdict verdict = generator::Trial{problem, dice.sizes, seed}.check(
        device, device.load(describe(problem), emit(problem, *chosen)),
        device.is_simulated() ? runtime::Allocator{} : fenced->allocator());
    CHECK(verdict.failure == "");
    CHECK(verdict.compared > 0);
  }
}

void add_float(SpecDice& dice, const char* key) { dice.add(key, dice.one_of({"f32", "f16", "bf16"})); }
void add_index(SpecDice& dice) { dice.add("index", dice.one_of({"i32", "i64"})); }

void add_size(SpecDice& dice, const char* key, int most, int multiple = 1, int least = 0) {
  dice.add_size(key, most, multiple, dice.one_in(3), least);
}

void add_rows(SpecDice& dice, int least_k = 1) {
  const int k = std::max(dice.one_of({1, 8, 128, 576, 4096, 9000, 1 + dice.below(700)}), least_k);
  add_size(dice, "m", dice.one_of({1, 2, 7}));
  add_size(dice, "k", k, 1, least_k);
  add_float(dice, "input");
  if (dice.one_in(3)) dice.add("x_stride", k + dice.one_of({3, 16}));
}

void draw_rms_norm(SpecDice& dice) {
  add_rows(dice);
  add_float(dice, "output");
  if (dice.one_in(2)) dice.add("epsilon", dice.one_of({1e-5, 0.5}));
}

void draw_softmax(SpecDice& dice) {
  add_rows(dice);
  add_float(dice, "output");
}

void draw_top_k(SpecDice& dice) {
  const int count = dice.one_of({1, 2, 4, 8, 8, 40});
  add_rows(dice, count);
  dice.add("top_k", count);
  dice.add("softmax", dice.one_of({"none", "all", "chosen"}));
}

void draw_scatter(SpecDice& dice) {
  add_rows(dice);
  add_size(dice, "n", dice.one_of({1, 5, 12}));
  add_index(dice);
  add_float(dice, "output");
}

void draw_gather(SpecDice& dice) {
  const char* const weight = kPairings[dice.below(std::size(kPairings))].weight;
  const model::WeightInfo& row = info(*model::find_weight_kind(weight));
  const int group = row.scale_key == model::ScaleKey::Group ? dice.one_of({0, 32, 96, 128}) : 0;
  const int k_multiple = std::max(row.k_multiple, group);
  dice.add("weight", weight);
  dice.add_format_choices(row, group);
  add_size(dice, "m", dice.one_of({1, 3, 20}));
  add_size(dice, "n", row.n_multiple * (1 + dice.below(200 / row.n_multiple)), row.n_multiple);
  add_size(dice, "k", k_multiple * (1 + dice.below(1500 / k_multiple)), k_multiple);
  add_index(dice);
  add_float(dice, "output");
}

void add_queries(SpecDice& dice, int tokens, int heads, int head_dim) {
  add_size(dice, "m", tokens);
  dice.add("heads", heads);
  dice.add("head_dim", head_dim);
  add_float(dice, "input");
  add_float(dice, "output");
  if (dice.one_in(3)) dice.add("q_stride", heads * head_dim + dice.one_of({1, 64}));
}

void add_cache(SpecDice& dice, int rows, int heads, int head_dim, bool rows_are_outermost = false) {
  add_size(dice, "n", rows);
  dice.add("kv_heads", heads);
  dice.add("cache", dice.one_of({"f16", "bf16"}));
  if (dice.one_in(2)) return;
  const int head = head_dim + dice.one_of({0, 0, 8, 8, 3});
  dice.add("cache_strides", rows_are_outermost || dice.one_in(2) ? fmt::format("[{}, {}]", heads * head, head)
                                                                 : fmt::format("[{}, {}]", head, rows * head));
}

// Many rows of queries have a kernel of their own.
void draw_attention(SpecDice& dice) {
  const bool many = dice.one_in(8), has_sequences = dice.one_in(3);
  const int head_dim = dice.one_of({64, 64, 128, 256}), kv_heads = many ? 2 : dice.one_of({1, 2, 3});
  const int group = many ? dice.one_of({16, 21}) : dice.one_of({1, 3, 4, 8});
  add_queries(dice, many ? 140 : dice.one_of({1, 1, 2, 5, 19}), kv_heads * group, head_dim);
  add_cache(dice, many ? 1 + dice.below(200) : dice.one_of({1, 64, 256, 1 + dice.below(900)}), kv_heads, head_dim,
            has_sequences);
  const char* const mask = dice.one_of({"causal", "causal", "additive", "additive", "none"});
  dice.add("mask", mask);
  if (mask == std::string_view{"causal"} && dice.one_in(2)) dice.add("window", dice.one_of({1, 50, 128, 300}));
  // The seeded queries make up for the scale, and so leave the range of f16.
  if (dice.one_in(3)) dice.add("scale", dice.one_of({0.7, 1e-9, 1e9}));
  if (dice.one_in(4)) dice.add("soft_cap", dice.one_of({2, 50, 1000000}));
  if (dice.one_in(4)) dice.add("sinks", true);
  if (!has_sequences) return;
  add_size(dice, "sequences", many ? 2 : dice.one_of({1, 2, 5}));
  if (dice.one_in(2)) dice.add("sequence_rows", dice.one_of({7, 1000}));
}

void draw_rope(SpecDice& dice) {
  const int head_dim = dice.one_of({2, 64, 80, 128, 256, 512});
  const int tokens = dice.one_of({1, 2, 9});
  add_queries(dice, tokens, dice.one_of({1, 4, 9}), head_dim);
  dice.add("pairing", dice.one_of({"adjacent", "halves"}));
  if (dice.one_in(3)) dice.add("rotary_dim", 2 + 2 * dice.below(head_dim / 2));
  if (dice.one_in(2)) dice.add("theta", dice.one_of({500000, 1000000}));
  if (dice.one_in(3)) dice.add("factor", dice.one_of({4, 32}));
  if (dice.one_in(3)) dice.add("frequency_factors", true);
  if (dice.one_in(3)) dice.add("yarn_length", dice.one_of({4096, 32768}));
  if (dice.one_in(5)) dice.add("magnitude", 1.25);
  if (dice.one_in(3)) dice.add("norm", dice.one_of({"rms"}));
  if (dice.one_in(3)) return;
  const int kv_heads = dice.one_of({1, 3});
  add_cache(dice, dice.one_of({1, 12, 40}), kv_heads, head_dim);
  add_index(dice);
  if (dice.one_in(3)) dice.add("v_slots", true);
  if (dice.one_in(3)) dice.add("kv_stride", kv_heads * head_dim + dice.one_of({1, 64}));
}

void draw_elementwise(SpecDice& dice) {
  std::vector<std::string> extents;
  for (int axis = dice.below(4); axis > 0; --axis) {
    const int extent = dice.one_of({1, 3, 16, 40});
    const std::string name = fmt::format("e{}", axis);
    extents.push_back(dice.one_in(3) ? '"' + name + '"' : std::to_string(extent));
    if (extents.back().front() == '"') dice.sizes[name] = extent;
  }
  std::vector<std::string> shapes{fmt::format("[{}]", fmt::join(extents, ", "))}, strides;
  if (!dice.one_in(4)) {
    extents.erase(extents.begin(), extents.begin() + dice.below(extents.size() + 1));
    if (!extents.empty() && dice.one_in(2)) extents[dice.below(extents.size())] = "1";
    shapes.insert(shapes.begin() + dice.below(2), fmt::format("[{}]", fmt::join(extents, ", ")));
    dice.add("operator", dice.one_of({"add", "subtract", "multiply", "divide"}));
    add_float(dice, "second_input");
  }
  for (const std::string& shape : shapes) {
    const auto rank = shape == "[]" ? 0 : std::ranges::count(shape, ',') + 1;
    std::vector<int> fixed(rank);
    for (int& stride : fixed) stride = dice.one_of({-7, 0, 1, 48});
    strides.push_back(
        dice.one_of<std::string>({"null", "null", R"("dynamic")", fmt::format("[{}]", fmt::join(fixed, ", "))}));
  }
  dice.add("shapes", fmt::format("[{}]", fmt::join(shapes, ", ")));
  dice.add("strides", fmt::format("[{}]", fmt::join(strides, ", ")));
  add_float(dice, "input");
  add_float(dice, "output");
  if (dice.one_in(4)) dice.add("min", dice.one_of({-0.5, 0.0}));
  if (dice.one_in(4)) dice.add("max", dice.one_of({0.0, 0.25}));
  if (dice.one_in(4)) dice.add("factor", dice.one_of({-3.0, 0.1}));
  if (dice.one_in(4)) dice.add("offset", dice.one_of({-1.0, 0.3}));
  if (dice.one_in(2)) dice.add("activation", dice.one_of({"silu", "gelu", "gelu_tanh", "relu", "relu2"}));
}

// Parts of any formats that take the same input.
void draw_linears(SpecDice& dice) {
  const char* const input = dice.one_of({"f32", "f16", "bf16", "bf16", "q8_1"});
  add_size(dice, "m", dice.one_of({1, 1, 1, 3, 8, 20}));
  dice.add("k", dice.one_of({256, 768, 1280}));
  dice.add("input", input);
  add_float(dice, "output");
  if (dice.one_in(4)) dice.add("precision", dice.one_of({"exact", "half"}));
  if (dice.one_in(2) && input != std::string_view{"q8_1"}) dice.add("norm", dice.one_of({"rms"}));
  if (dice.one_in(4)) dice.add("x_stride", 1536);

  const std::string shared = dice.keys;
  std::vector<std::string> parts;
  for (const int count = dice.one_of({2, 3, 3, 4}); std::ssize(parts) < count;) {
    const Pairing& pairing = kPairings[dice.below(std::size(kPairings))];
    if (pairing.input != std::string_view{input}) continue;
    const model::WeightInfo& row = info(*model::find_weight_kind(pairing.weight));
    dice.keys.clear();
    dice.add("weight", pairing.weight);
    dice.add_format_choices(row, dice.one_of({0, 32, 128}));
    dice.add("n", row.n_multiple * (1 + dice.below(150 / row.n_multiple)));
    if (dice.one_in(3)) dice.add("bias", true);
    if (dice.one_in(4)) dice.add("y_stride", 152);
    parts.push_back('{' + dice.keys + '}');
  }
  dice.keys = shared;
  dice.add("parts", fmt::format("[{}]", fmt::join(parts, ", ")));
}

}  // namespace

TEST_CASE("any set of linears is right") { check_any("linears", draw_linears); }
TEST_CASE("any elementwise is right") { check_any("elementwise", draw_elementwise); }
TEST_CASE("any rms_norm is right") { check_any("rms_norm", draw_rms_norm); }
TEST_CASE("any softmax is right") { check_any("softmax", draw_softmax); }
TEST_CASE("any top_k is right") { check_any("top_k", draw_top_k); }
TEST_CASE("any gather is right") { check_any("gather", draw_gather); }
TEST_CASE("any scatter is right") { check_any("scatter", draw_scatter); }
TEST_CASE("any attention is right") { check_any("attention", draw_attention); }
TEST_CASE("any rope is right") { check_any("rope", draw_rope); }
