// The rules that join the keys of the operations between the linears.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include "support.hpp"

namespace ptxgen::generator {
namespace {

std::string refusal(std::string_view common, std::string_view more) {
  return test::refusal_of([&] { test::problem_with(fmt::format(R"("input": "f16", {}, {})", common, more)); });
}

TEST_CASE("attention refuses heads, strides and windows that mean nothing") {
  const char* const keys = R"("op": "attention", "m": 1, "n": 9, "heads": 6)";
  CHECK_MENTIONS(refusal(keys, R"("head_dim": 80)"), "/head_dim: found 80; the valid values are 64, 128, 256");
  CHECK_MENTIONS(refusal(keys, R"("head_dim": 64, "kv_heads": 4)"), "/kv_heads: 4 does not divide the 6 heads");
  CHECK_MENTIONS(refusal(keys, R"("head_dim": 64, "cache_strides": [64, 128])"), "would make heads or rows overlap");
  CHECK_MENTIONS(refusal(keys, R"("head_dim": 64, "mask": "none", "window": 4)"), "/window: only a causal mask");
}

TEST_CASE("linears have two to four parts, each with the keys of its weights alone") {
  const char* const keys = R"("op": "linears", "m": 1, "k": 256)";
  const auto beside_one = [&](std::string_view part) {
    return refusal(keys, fmt::format(R"("parts": [{{"weight": "q4_k", "n": 8}}{}])", part));
  };
  CHECK_MENTIONS(beside_one(""), "found 1 parts; expected 2 to 4");
  CHECK_MENTIONS(beside_one(R"(, {"weight": "q4_k", "n": 8, "gate": "swiglu"})"), "/parts/1/gate: unknown key");
  CHECK_MENTIONS(beside_one(R"(, {"weight": "awq", "n": 8, "group": 96})"), "/parts/1/group: a group of 96");
  CHECK_MENTIONS(beside_one(R"(, {"weight": "bf16", "n": 8})"), "/input: a float weight takes only its own type");
}

TEST_CASE("rope refuses odd pairs, and a cache's keys with no cache") {
  const char* const keys = R"("op": "rope", "m": 1, "heads": 6, "head_dim": 64, "pairing": "halves")";
  CHECK_MENTIONS(refusal(keys, R"("rotary_dim": 33)"), "/rotary_dim: found 33");
  CHECK_MENTIONS(refusal(keys, R"("factor": 0.25)"), "how many times longer");
  CHECK_MENTIONS(refusal(keys, R"("kv_heads": 2)"), "/kv_heads:");
}

TEST_CASE("top_k needs as many entries, and elementwise an operator for two shapes that broadcast") {
  CHECK_MENTIONS(refusal(R"("op": "top_k", "m": 1, "k": 4)", R"("top_k": 5)"), "/top_k: found 5; expected at most k");
  const char* const keys = R"("op": "elementwise")";
  CHECK_MENTIONS(refusal(keys, R"("shapes": [[4], [4]])"), "give two shapes and an");
  CHECK_MENTIONS(refusal(keys, R"("shapes": [[4], [4], [4]], "operator": "add")"), "expected one or two");
  CHECK_MENTIONS(refusal(keys, R"("shapes": [[4], [5]], "operator": "add")"), "has extent 5 in in1 but 4 in in0");
}

}  // namespace
}  // namespace ptxgen::generator
