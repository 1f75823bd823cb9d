#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "generator/bench/read_probe.hpp"
#include "ir/ptx/printer.hpp"
#include "runtime/target_choice.hpp"
#include "tests/emitters/support.hpp"
#include "tests/scratch.hpp"
#include "tests/skip.hpp"

using namespace ptxgen;
using namespace test;

namespace {

void check_assembles(const emitters::Emitted& emitted) {
  if (!std::filesystem::exists(PTXGEN_PTXAS)) skip_program("ptxas is not installed");
  const std::string path = PTXGEN_SCRATCH "/assembled.ptx";
  std::ofstream{path} << print(emitted.module);
  const int status = std::system(
      fmt::format("'{0}' --warn-on-spills --warn-on-local-memory-usage -arch={1} '{2}' -o '{2}.cubin' >'{2}.log' 2>&1",
                  PTXGEN_PTXAS, emitted.module.target->name, path)
          .c_str());
  INFO(emitted.module.comment.back(), " on ", emitted.module.target->name, ": ", emitted.variants.back().schedule);
  CHECK(status == 0);
  const auto* const known =
      std::ranges::find(runtime::kKnownTargets, emitted.module.target->name, &runtime::KnownTarget::name);
  CHECK(emitted.module.ptx_version <= known->ptx_version);
  CHECK(contents_of_file(path + ".log") == "");
  // What a card lacks, ptxas turns into a call to the driver, which is slow and reserves gigabytes.
  if (status == 0) CHECK(contents_of_file(path + ".cubin").find("__cuda_syscall") == std::string::npos);
}

}  // namespace

TEST_CASE("every target assembles every bucket with no spill and no note") {
  const std::array shapes{std::pair{14336, 4096}, std::pair{4096, 11008}, std::pair{50257, 768}};
  std::size_t turn = 0;
  for (const ptx::Target& card : ptx::targets()) {
    for (const auto& [weight, input] : kPairings) {
      const auto [n, k] = shapes[turn++ % shapes.size()];
      const std::string keys = fmt::format(R"("weight": "{}", "input": "{}", "m": {{"max": 16}}, "n": {}, "k": {})",
                                           weight, input, rows_for(weight, n), k);
      check_assembles(emit(linear(keys), card));
    }
    check_assembles(emit(
        linear(
            R"("weight": "block_fp8", "block": [7, 5], "input": "f32", "m": 8, "n": {"max": 99999}, "k": {"max": 99999})"),
        card));
    check_assembles(
        emit(emitters::Problem{.name = "k", .operation = emitters::QuantizeProblem{{64, true}, {4096}}}, card));
    emitters::QuantizeProblem to_e4m3{{64, true}, {4096, true}, model::Element::BF16, model::Element::E4M3};
    check_assembles(emit(emitters::Problem{.name = "k", .operation = to_e4m3}, card));
    to_e4m3.scale = emitters::E4m3Scale::Given;
    check_assembles(emit(emitters::Problem{.name = "k", .operation = to_e4m3}, card));
    check_assembles(generator::emit_read_probe(1 << 20, card).emitted);
  }
}

TEST_CASE("the wide skeleton assembles with no spill and no note, such as of a serialised wgmma") {
  const std::array rows{24, 64, 200, 512, 2048};
  std::size_t turn = 0;
  for (const char* card : {"sm_80", "sm_90a", "sm_90a", "sm_120"}) {
    for (const auto& [weight, input] : kPairings) {
      const int k = turn % 2 == 0 ? 4096 : 11008;
      check_assembles(emit(linear(weight, input, rows[turn++ % rows.size()], 14336, k), target(card)));
    }
    ++turn;
    check_assembles(emit(linear("block_fp8", "bf16", 2048, 4097, 4097, R"(, "scale": "f32")"), target(card)));
  }
}

TEST_CASE("each card's 8-bit products assemble with no spill and no note") {
  for (const char* card : {"sm_75", "sm_80", "sm_86", "sm_89", "sm_120a"}) {
    for (const char* weight : {"q4_k", "q6_k", "iq4_xs", "q8_0"})
      check_assembles(emit(linear(weight, "bf16", 2048, 14336, 4096, R"(, "precision": "int8")"), target(card)));
    for (const char* weight : {"block_fp8", "fp4_planar"})
      check_assembles(emit(linear(weight, "e4m3", 2048, 14336, 4096), target(card)));
  }
}

TEST_CASE("experts, groups and gates assemble with no spill and no note") {
  for (const char* card : {"sm_80", "sm_90a"}) {
    for (const int m : {1, 2048}) {
      check_assembles(
          emit(linear("fp4_planar", "bf16", m, 2048, 4096, R"(, "experts": 256, "top_k": 6)"), target(card)));
      check_assembles(emit(linear("fp4_planar", "bf16", m, 2880, 2880, R"(, "experts": 128, "top_k": 4, "bias": true)"),
                           target(card)));
      check_assembles(emit(linear("block_fp8", "e4m3", m, 1024, 4096, R"(, "groups": 8)"), target(card)));
      check_assembles(emit(linear("q4_k", "bf16", m, 14336, 4096, R"(, "gate": "swiglu")"), target(card)));
    }
  }
}

TEST_CASE("every bucket of a model with tails, experts and biases assembles with no spill") {
  const std::string path = PTXGEN_SPECS "/models/gpt_oss_120b.json";
  for (const emitters::Problem& problem : generator::parse_spec(contents_of_file(path), path).problems)
    check_assembles(emit(problem, target("sm_90a")));
}

TEST_CASE("what lies between a decoder's linears assembles with no spill and no note") {
  const std::string rows = R"("m": {"max": 2048}, "input": "bf16")",
                    heads = rows + R"(, "heads": 32, "kv_heads": 8, "n": 8192)";
  for (const char* card : {"sm_75", "sm_80", "sm_90a", "sm_120"}) {
    for (const auto& [op, keys] : std::initializer_list<std::pair<const char*, std::string>>{
             {"rms_norm", rows + R"(, "k": 8192)"},
             {"softmax", rows + R"(, "k": {"max": 200000})"},
             {"top_k", rows + R"(, "k": 256, "top_k": 8, "softmax": "all")"},
             {"elementwise",
              R"("shapes": [["m", 4096], [4096]], "input": "bf16", "activation": "gelu", "operator": "divide")"},
             {"scatter", rows + R"(, "k": 1024, "n": 8192)"},
             {"gather", R"("weight": "iq2_s", "m": {"max": 2048}, "n": 128256, "k": 4096)"},
             {"rope", heads + R"(, "head_dim": 128, "pairing": "halves", "norm": "rms", "yarn_length": 4096)"},
             {"linears", R"("input": "bf16", "m": {"max": 8}, "k": 4096, "norm": "rms",
                           "parts": [{"weight": "q4_k", "n": 4096}, {"weight": "q6_k", "n": 1024, "bias": true}])"},
             {"attention", heads + R"(, "head_dim": 128)"},
             {"attention", heads + R"(, "head_dim": 64, "window": 128, "sinks": true)"},
             {"attention", heads + R"(, "head_dim": 128, "mask": "additive")"},
             {"attention", heads + R"(, "head_dim": 256, "soft_cap": 50, "cache": "bf16")"}})
      check_assembles(emit(problem_of(op, keys), target(card)));
  }
}

TEST_CASE("every target assembles einsums of every width with no spill and no note") {
  const std::array types{"bf16", "f64", "u8", "f16", "i64", "f32"};
  std::size_t turn = 0;
  for (const ptx::Target& card : ptx::targets()) {
    check_assembles(emit(einsum("ij->j", types[turn++ % types.size()], "[[16384, 4096]]"), card));
    check_assembles(emit(einsum("bi,bj->bij", types[turn++ % types.size()], "[[4096, 128], [4096, 128]]"), card));
    check_assembles(
        emit(einsum("ij,jk,kl->il", types[turn++ % types.size()], "[[300, 77], [77, 512], [512, 64]]"), card));
    check_assembles(emit(einsum("abc,cb->a", types[turn++ % types.size()], R"([["a", "b", 64], [64, "b"]])",
                                R"(, "strides": ["dynamic", null])"),
                         card));
    ++turn;
  }
}

TEST_CASE("small tiles of doubles leave their MMA the registers that it needs") {
  check_assembles(emit(einsum("ij,ejk->eik", "f64", "[[8, 8], [32768, 8, 64]]"), target("sm_90a"),
                       {{{0, 0}, {"gemm", "rows=128 columns=8"}}}));
}

TEST_CASE("tiled einsums assemble with no spill and no note") {
  for (const char* card : {"sm_80", "sm_90a", "sm_120"}) {
    for (const char* type : {"bf16", "f32", "f64", "i8"}) {
      check_assembles(emit(einsum("ij,jk->ik", type, "[[4096, 4096], [4096, 4096]]"), target(card)));
      check_assembles(emit(einsum("dabe,ec->dcba", type, "[[84, 96, 84, 96], [96, 24]]"), target(card)));
      check_assembles(emit(einsum("ijb,jkb->ikb", type, "[[12, 8, 200000], [8, 12, 200000]]"), target(card)));
      check_assembles(emit(einsum("nhwc->nchw", type, "[[64, 224, 224, 3]]"), target(card)));
    }
    check_assembles(emit(einsum("ijb,jkb->ikb", "c128", "[[20, 24, 20000], [24, 16, 20000]]"), target(card)));
    check_assembles(emit(einsum("shd,thd->hst", "f16", R"([["s", 16, 128], ["t", 16, 128]])"), target(card)));
  }
}
