#pragma once

#include <string>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "emitters/linear/linear.hpp"
#include "emitters/operations.hpp"
#include "generator/spec/spec.hpp"

namespace ptxgen::test {

/// From the keys of its spec entry.
inline emitters::Problem problem_of(std::string_view op, const std::string& keys) {
  const std::string text = fmt::format(R"({{"kernels": [{{"name": "k", "op": "{}", {}}}]}})", op, keys);
  return generator::parse_spec(text, "test.json").problems.at(0);
}

inline emitters::Problem linear(const std::string& keys) { return problem_of("linear", keys); }

inline emitters::Problem linear(const std::string& weight, const std::string& input, int m, int n, int k,
                                const std::string& more = "") {
  return linear(
      fmt::format(R"("weight": "{}", "input": "{}", "m": {}, "n": {}, "k": {}{})", weight, input, m, n, k, more));
}

inline emitters::Problem einsum(const std::string& equation, const std::string& dtype, const std::string& shapes,
                                const std::string& more = "") {
  return problem_of("einsum",
                    fmt::format(R"("equation": "{}", "dtype": "{}", "shapes": {}{})", equation, dtype, shapes, more));
}

inline const emitters::LinearProblem& operation(const emitters::Problem& problem) {
  return std::get<emitters::LinearProblem>(problem.operation);
}

inline const ptx::Target& target(std::string_view name) { return *ptx::find_target(name); }

/// A linear with these schedules.
inline emitters::Emitted emit(const emitters::Problem& problem, const ptx::Target& card,
                              const std::vector<emitters::Bucket>& buckets) {
  return emit(operation(problem), job_of(problem, card), buckets);
}

/// The most rows, up to `most`, that a matrix of the format can have; or else the fewest.
inline int rows_for(std::string_view weight, int most) {
  const int multiple = info(*model::find_weight_kind(weight)).n_multiple;
  return std::max(most / multiple, 1) * multiple;
}

struct Pairing {
  const char* weight;
  const char* input;
};

inline constexpr Pairing kPairings[] = {
    {"block_fp8", "f32"},   {"block_fp8", "f16"},    {"block_fp8", "bf16"},  {"fp4_planar", "f32"},
    {"fp4_planar", "f16"},  {"fp4_planar", "bf16"},  {"q4_k", "f32"},        {"q4_k", "f16"},
    {"q4_k", "bf16"},       {"q4_k", "q8_1"},        {"q4_k", "q8_1_tail"},  {"fp8", "bf16"},
    {"fp8", "e4m3"},        {"block_fp8", "e4m3"},   {"fp4_planar", "e4m3"}, {"q5_k", "bf16"},
    {"q5_k", "q8_1"},       {"q6_k", "f32"},         {"q6_k", "bf16"},       {"q6_k", "q8_1"},
    {"q4_0", "f16"},        {"q4_0", "q8_1_tail"},   {"q5_0", "bf16"},       {"q5_1", "f32"},
    {"q5_1", "q8_1"},       {"q8_0", "bf16"},        {"q8_0", "q8_1"},       {"bf16", "bf16"},
    {"bf16", "f32"},        {"f16", "f16"},          {"f16", "f32"},         {"q4_1", "bf16"},
    {"q4_1", "q8_1"},       {"q2_k", "bf16"},        {"q3_k", "f32"},        {"iq4_nl", "f16"},
    {"iq4_xs", "bf16"},     {"iq3_s", "f32"},        {"iq3_xxs", "f16"},     {"iq2_s", "bf16"},
    {"iq2_xs", "f32"},      {"iq2_xxs", "f16"},      {"iq1_s", "bf16"},      {"iq1_m", "f32"},
    {"mxfp4", "f16"},       {"nvfp4", "bf16"},       {"tq1_0", "f32"},       {"tq2_0", "f16"},
    {"q1_0", "bf16"},       {"q2_0", "f32"},         {"q2_k", "q8_1"},       {"iq4_xs", "q8_1"},
    {"iq3_s", "q8_1"},      {"iq2_xs", "q8_1"},      {"iq1_m", "q8_1"},      {"mxfp4", "q8_1"},
    {"nvfp4", "q8_1"},      {"f32", "f32"},          {"f32", "f16"},         {"int4_planar", "bf16"},
    {"int8_planar", "f16"}, {"awq", "f16"},          {"awq", "bf16"},        {"gptq", "bf16"},
    {"gptq", "f32"},        {"nvfp4_planar", "bf16"}};

}  // namespace ptxgen::test
