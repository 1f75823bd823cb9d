#include "ir/ptx/parser.hpp"

#include <algorithm>

#include <doctest/doctest.h>

#include "form_kernel.hpp"
#include "ir/ptx/printer.hpp"

namespace ptxgen::ptx {
namespace {

using test::replaced;

const std::string kSample = R"(// About the module.

.version 7.0
.target sm_80
.address_size 64

.extern .shared .align 16 .b8 $shared[];

// About the entry.
.visible .entry sample(
  .param .u64 x,
  .param .u32 n)
.reqntid 64
.minnctapersm 2
{
  .reg .pred %p<1>;
  .reg .b32 %r<3>;
  .reg .b64 %rd<1>;
  ld.param.b64 %rd0, [x];
  ld.param.b32 %r0, [n];
  mov.b32 %r1, $shared;

  // A loop.
  again:
    .pragma "nounroll";
    ld.global.b32 %r2, [%rd0+-4];
    add.rn.f32 %r2, %r2, 0f3F800000;
    st.shared.b32 [%r1+8], %r2;
    add.s32 %r0, %r0, 0xFFFFFFFF;
    setp.eq.u32 %p0, %r0, 0;
    @!%p0 bra again;
  ret;
}
)";

const std::string kHopperSample = R"(.version 8.0
.target sm_90a
.address_size 64

.extern .shared .align 1024 .b8 $shared[];

.visible .entry sample(
  .param .u64 x,
  .param .align 64 .b8 map[128])
.reqntid 128
.reqnctapercluster 2,1,1
{
  .reg .b32 %r<5>;
  .reg .b64 %rd<1>;
  mov.u64 %rd0, map;
  mov.b32 %r0, $shared;
  prefetch.tensormap [%rd0];
  cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group [%rd0, {%r0, %r0}], [%r0+128];
  ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r1, %r2, %r3, %r4}, [%r0];
  wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {%r1, %r2, %r3, %r4}, %rd0, %rd0, 0, 1, 1;
  setmaxnreg.dec.sync.aligned.u32 40;
  bar.sync %r0, 128;
}
)";

std::string without_zero_offsets(std::string text) {
  while (text.find("+0]") != std::string::npos) text = replaced(text, "+0]", "]");
  return text;
}

doctest::String refusal(const std::string& text) {
  try {
    verify(parse(text));
  } catch (const InvalidPtx& error) {
    return error.what();
  }
  return "accepted";
}

struct Mistake {
  const char* from;
  const char* to;
  const char* message;
};

void check_refusals(std::initializer_list<Mistake> mistakes, const std::string& sample = kSample) {
  for (const Mistake& mistake : mistakes) {
    CHECK(refusal(replaced(sample, mistake.from, mistake.to)) == doctest::Contains(mistake.message));
  }
}

Instruction& first_instruction(Module& module) { return std::get<Instruction>(module.entries[0].body[0].content); }

TEST_CASE("printed text survives a round trip, comments and indentation included") {
  CHECK(print(parse(kSample)) == kSample);
  CHECK(refusal(kSample) == "accepted");
}

TEST_CASE("tensor maps, clusters and alignment survive a round trip") {
  Module module = parse(kHopperSample);
  CHECK(print(module) == kHopperSample);
  CHECK(refusal(kHopperSample) == "accepted");
  module.entries.insert(module.entries.begin(), {.name = "first", .threads = 1});
  CHECK(print(module).find(".align 1024") != std::string::npos);
  module.target = find_target("sm_90");
  module.entries[1].body.clear();
  CHECK(lowest_ptx_version(module) == 80);
}

TEST_CASE("the verifier refuses what breaks a rule of Hopper's") {
  check_refusals({{"sm_90a", "sm_90", "needs sm_90a, but the target is sm_90"},
                  {"8.0\n.target sm_90a", "8.7\n.target sm_120", "needs sm_90a"},
                  {"8.0\n.target sm_90a", "7.8\n.target sm_90", "the tensor map 'map' needs"},
                  {"sm_90a", "sm_89", "a cluster needs sm_90"},
                  {"2,1,1", "9,1,1", "1 to 8 blocks"},
                  {"align 1024", "align 48", "power of two"},
                  {"%rd0, map", "%rd0, x", "a parameter that is a tensor map"},
                  {"mov.u64 %rd0, map", "ld.param.b64 %rd0, [map]", "a parameter of 64 bits"},
                  {"%r4}, [%r0]", "%r3}, [%r0]", "%r4 is not defined"},
                  {"0, 1, 1;", "2, 1, 1;", "constants 0 or 1"},
                  {"0, 1, 1;", "0, 1, 0;", "are 1 or -1"},
                  {"u32 40", "u32 44", "multiple of 8"},
                  {"bar.sync %r0, 128;", "cp.async.ca.shared.global [%r0], [%rd0], 12, 8;", "must be 4, 8 or 16"}},
                 kHopperSample);
}

TEST_CASE("every form survives a round trip and verifies") {
  for (const Form& form : forms()) {
    for (const bool constant_sources : {false, true}) {
      CAPTURE(form.spelling);
      const std::string text =
          test::module_head(form.sm, form.ptx_version, form.exact) + test::form_entry(form, "k", 0, constant_sources);
      const Module module = parse(text);
      CHECK(print(module) == without_zero_offsets(text));
      CHECK(refusal(text) == "accepted");
      CHECK(std::ranges::any_of(module.entries[0].body, [&](const Statement& statement) {
        const auto* instruction = std::get_if<Instruction>(&statement.content);
        return instruction != nullptr && instruction->form == &form;
      }));
    }
  }
}

TEST_CASE("a table survives a round trip, and its name must be its own") {
  const std::string text =
      ".version 7.8\n.target sm_80\n.address_size 64\n.global .align 16 .b32 levels[2] = {1, 0xFF};\n"
      ".visible .entry k() .reqntid 32 { .reg .b64 %rd<1>; mov.b64 %rd0, levels; ret; }";
  Module module = parse(print(parse(text)));
  CHECK(module.entries.at(0).tables == std::vector<Table>{{"levels", {1, 255}}});
  verify(module);
  module.entries[0].name = "levels";
  CHECK_THROWS_AS(verify(module), InvalidPtx);
}

TEST_CASE("spacing, block comments and other spellings of a number change nothing") {
  std::string text = replaced(kSample, "%r0, %r0, 0xFFFFFFFF;", "\t%r0 ,/* one\r\nless */%r0,-1 ;");
  text = replaced(text, "[%r1+8]", "[ %r1 + 010 ]");
  CHECK(print(parse(text)) == kSample);
}

TEST_CASE("a comment prints as one line of ASCII, whatever it holds") {
  const std::string text{"a\xE2\x80\x94z\n\0.", 8};
  Module module = parse(kSample);
  module.comment = module.entries[0].comment = {text};
  for (Statement& statement : module.entries[0].body) {
    if (auto* comment = std::get_if<Comment>(&statement.content)) comment->text = text;
  }
  std::string expected = kSample;
  for (const char* comment : {"About the module.", "About the entry.", "A loop."})
    expected = replaced(expected, comment, "a???z??.");
  CHECK(print(module) == expected);
}

TEST_CASE("statements know their lines") {
  const Module module = parse(kSample);
  CHECK(module.entries[0].body.front().line == 19);
  CHECK(module.entries[0].body.back().line == 32);
}

TEST_CASE("the parser names the line and the cause") {
  check_refusals({
      {"sm_80", "sm_13", "line 4: expected a known target"},
      {"add.s32", "add.sat.s32", "line 29: 'add.sat.s32' is not in the instruction table"},
      {"[x];", "[x]", "line 20: expected ';'"},
      {"[x]", "[y]", "line 19: expected a parameter"},
      {"+-4", "-4", "line 26: expected ']'"},
      {"0f3F800000", "1", "line 27: expected the bits of an f32"},
      {"0xFFFFFFFF", "0x100000000", "line 29: expected an integer up to 4294967295"},
      {"$shared;", "%laneid;", "line 21: expected a register"},
      {".extern .shared .align 16 .b8 $shared[];", "", "line 21: shared memory is not declared"},
      {"A loop", "A l\xC3\xB6p", "line 23: PTX must be ASCII"},
      {"// A loop", "/* A loop", "line 23: the comment is never closed"},
      {"ret;\n}", "ret;", "the text ends"},
  });
}

TEST_CASE("every truncation of an entry is refused") {
  for (std::size_t length = kSample.find(".visible") + 1; length < kSample.rfind('}'); ++length) {
    CHECK_THROWS_AS(parse(kSample.substr(0, length)), InvalidPtx);
  }
}

TEST_CASE("the verifier refuses what breaks a rule") {
  check_refusals({
      {"%r<3>", "%r<2>", "entry sample, line 26 (ld.global.b32): operand 1 must be a declared b32 register"},
      {"[%rd0+-4]", "[%r0]", "operand 2 must be an address in a declared b64 register"},
      {"%r0, [n]", "%r0, [x]", "operand 2 must be a parameter of 32 bits"},
      {"%r0, %r0, 0xF", "%r0, %tid.x, 0xF", "operand 2 must be"},
      {"@!%p0", "@%r0", "the guard must be"},
      {"bra again", "bra nowhere", "label 'nowhere' is placed 0 times"},
      {"ret;", "again:", "label 'again' is placed 2 times"},
      {"ret;", "n:", "the name 'n' is declared twice"},
      {"ret;", "griddepcontrol.wait;", "needs sm_90, but the target is sm_80"},
      {"ret;", "mbarrier.arrive.shared.b64 _, [%r1];", "needs .version 7.1"},
      {"7.0", "6.5", "sm_80 needs .version 7.0"},
      {".reqntid 64", ".reqntid 1025", "1 to 1024 threads"},
      {"ret;", "bar.sync 16, 64;", "numbered 0 to 15"},
      {"ret;", "bar.sync 0, 96;", "whole warps of the block"},
      {"ret;", "bar.sync 0, 48;", "whole warps of the block"},
      {"ret;", "lop3.b32 %r0, %r0, %r0, %r0, 256;", "8 bits"},
      {"ret;", "cp.async.cg.shared.global [%r1], [%rd0], 8, 8;", "must be 16"},
  });
}

TEST_CASE("a register must be defined on every path to its use") {
  check_refusals({
      {"ld.param.b32 %r0, [n];", "", "line 29 (add.s32 %r0, %r0, 0xFFFFFFFF;): %r0 is not defined"},
      {"ld.param.b64 %rd0, [x];", "", "%rd0 is not defined"},
      {"setp.eq.u32 %p0, %r0, 0;", "", "%p0 is not defined"},
      {"mov.b32 %r1, $shared;", "mov.pred %p0, 1; @%p0 mov.b32 %r1, 0;", "%r1 is not defined"},
      {"mov.b32 %r1, $shared;", "mov.pred %p0, 1; @%p0 bra again; mov.b32 %r1, 0;", "%r1 is not defined"},
      // The only way in is from behind.
      {"mov.b32 %r1, $shared;", "bra last; back: not.b32 %r1, %r1; bra again; last: bra back;", "%r1 is not defined"},
      {"mov.b32 %r1, $shared;", "mov.pred %p0, 1; @%p0 bra b; mov.b32 %r1, 0; bra again; b: mov.b32 %r1, 4;",
       "accepted"},
      {"mov.b32 %r1, $shared;", "mov.pred %p0, 1; @%p0 bra b; mov.b32 %r1, 0; bra again; b: ret;", "accepted"},
  });
}

TEST_CASE("the verifier refuses built modules that no text could express") {
  Module module = parse(kSample);
  const auto check_refused = [&](const char* message) {
    CHECK_THROWS_WITH(verify(module), doctest::Contains(message));
  };
  SUBCASE("a missing operand") {
    first_instruction(module).operands.pop_back();
    check_refused("takes 2 operands, not 1");
  }
  SUBCASE("a constant as a result") {
    first_instruction(module).operands[0] = Immediate{1};
    check_refused("operand 1 must be");
  }
  SUBCASE("a constant that is too wide") {
    first_instruction(module) = {find_form({Op::Move, Type::B32}), {Register{}, Immediate{1ULL << 32}}};
    check_refused("a constant that fits");
  }
  SUBCASE("an illegal name") {
    for (const char* illegal : {"", "_", "2d", "a.b", "WARP_SZ"}) {
      module.entries[0].name = illegal;
      check_refused("not a legal name");
    }
  }
  SUBCASE("a repeated entry") {
    module.entries.push_back(module.entries[0]);
    check_refused("two entries are named 'sample'");
  }
}

}  // namespace
}  // namespace ptxgen::ptx
