// The tiled routes. Each test also checks that its cases reached what they are for.
#include <fmt/format.h>

#include "einsum_property.hpp"

namespace ptxgen::generator {
namespace {

using ptx::Op;

TEST_CASE_FIXTURE(Tiles, "contractions of any type, in any layout") {
  forces_tiles = true;
  watched = {Op::WarpgroupMmaShared, Op::MmaM16N8K16, Op::MmaM16N8K8,      Op::LoadMatricesTransposed, Op::LoadTensor,
             Op::StoreTensor,        Op::CopyAsync,   Op::CopyAsyncCached, Op::StoreMatricesTransposed};
  for (int i = 0; i < rounds(300); ++i) check({.extents = tile_extents(3 + i % 4, 6e5), .inputs = 2, .product = true});
  for (const Op op : watched) CHECK((launches_with[op] > 0 || !runs_all()));
}

TEST_CASE_FIXTURE(Tiles, "contractions with factors on their result") {
  forces_tiles = true;
  for (int i = 0; i < rounds(48); ++i)
    check({.extents = tile_extents(3 + i % 2, 3e5), .inputs = 3 + i % 3 / 2, .product = true});
  CHECK(launches_of("contraction") > 0);
}

TEST_CASE_FIXTURE(Tiles, "transposes of any element, with long and short axes") {
  forces_tiles = true;
  for (int i = 0; i < rounds(300); ++i) check({.extents = tile_extents(2 + i % 4, 1e5), .keep_all_labels = true});
  CHECK(launches_of("transpose") > cases / 3);
}

TEST_CASE_FIXTURE(Tiles, "bricks of any type, in any layout, with and without factors") {
  for (int i = 0; i < rounds(120); ++i) {
    pins = {{{0, 0}, {"bricks", i % 3 == 0 ? "threads=64 sums=8 depth=4" : ""}}};
    check({.extents = tile_extents(3 + i % 3, 1e5), .inputs = 2 + i % 5 / 4, .product = true});
  }
  CHECK(launches_of("bricks") > (runs_all() ? cases / 2 : 0));
}

TEST_CASE_FIXTURE(Tiles, "bricks split a long sum, and add equal terms in runs") {
  pins = {{{0, 0}, {"bricks", "splits=3"}}};
  check_einsum(R"("equation": "bik,ji->bjk", "dtype": "f32", "shapes": [[10, 1001, 3], [6, 1001]])");
  CHECK(launches_of("splits=3") == 2);
  pins = {{{0, 0}, {"bricks", "splits=1"}}};
  check_einsum(R"("equation": "ikl,jkl->ij", "dtype": "f32", "shapes": [[8, 7500, 8], [8, 7500, 8]],)"
               R"("strides": [[8, 64, 1], [8, 64, 1]])");
  CHECK(routes == std::set<std::string>{"bricks"});
}

TEST_CASE_FIXTURE(Tiles, "a small output with a long sum is split, if there is workspace for it") {
  const std::string keys =
      R"("equation": "bmk,bnk->mn", "dtype": "bf16", "shapes": [[100, 40, 64], [100, 24, 64]], "route": "gemm")";
  check_einsum(keys);
  CHECK(launches_of("splits=1") == launches_of("along="));
  ran.clear();
  check_einsum(keys + R"(, "workspace_limit": 0)");
  CHECK(launches_of("along=") == 0);
}

TEST_CASE_FIXTURE(Tiles, "a sum of equal terms, which all round the same way, stays within the bound") {
  for (const auto& [dtype, terms] : {std::pair{"f32", 60'000}, {"f64", 60'000}, {"f16", 140'000}}) {
    check_einsum(fmt::format(
        R"("equation": "ikl,jkl->ij", "dtype": "{0}", "shapes": [[8, {1}, 8], [8, {1}, 8]], "route": "gemm",)"
        R"("strides": [[8, 64, 1], [8, 64, 1]], "workspace_limit": 0)",
        dtype, terms / 8));
  }
}

TEST_CASE_FIXTURE(Tiles, "a batch axis with unit stride passes through the workspace") {
  check_einsum(
      R"("equation": "ikc,jkc->ijc", "dtype": "bf16", "shapes": [[96, 128, 24], [104, 128, 24]], "route": "gemm")");
  CHECK(launches_of("transpose") > 0);
}

TEST_CASE_FIXTURE(Tiles, "tiles that were chosen for typical extents are right at any others") {
  const std::string keys =
      R"("equation": "shd,thd->hst", "dtype": "bf16", "shapes": [["s", 2, 64], ["t", 2, 64]], "route": "gemm")";
  for (const std::int64_t t : {1, 8, 131, 264}) check_einsum(keys, {{"s", 130}, {"t", t}});
  CHECK(launches_of("contraction") == std::ssize(ran));
  check_einsum(keys, {{"s", 0}, {"t", 8}});
  check_einsum(R"("equation": "ik,kj->ij", "dtype": "f16", "shapes": [[512, "k"], ["k", 512]])", {{"k", 0}});
}

TEST_CASE_FIXTURE(Tiles, "an axis that one tile always covers may still be empty") {
  const std::string keys =
      R"("equation": "ij->ji", "dtype": "f32", "shapes": [["n", 65536]], "extents": {"n": {"max": 32, "multiple_of": 32}})";
  for (const std::int64_t n : {0, 32}) check_einsum(keys, {{"n", n}});
  CHECK(launches_of("transpose") > 0);
}

TEST_CASE_FIXTURE(Tiles, "the steps of a tree are tiled, with temporaries of either type") {
  for (const char* type : {"f32", "input"}) {
    check_einsum(fmt::format(R"("equation": "ij,kj,kl->li", "dtype": "bf16", "intermediates": "{}",)"
                             R"("shapes": [[200, 248], [328, 248], [328, 264]])",
                             type));
  }
  CHECK(launches_of("contraction") == std::ssize(ran));
}

TEST_CASE_FIXTURE(Tiles, "tiles add up the slices of a sum") {
  for (const char* dtype : {"bf16", "f32"}) {
    check_einsum(fmt::format(R"("equation": "in,sn,is,sp->ip", "dtype": "{}", "workspace_limit": 500000,)"
                             R"("shapes": [[160, 96], [1400, 96], [160, 1400], [1400, 200]])",
                             dtype));
  }
  CHECK(continued > 0);
}

TEST_CASE_FIXTURE(Tiles, "blocks with small tiles share a multiprocessor") {
  check_einsum(
      R"("equation": "bij,bjk->bik", "dtype": "f16", "shapes": [[2200, 32, 16], [2200, 16, 32]], "route": "gemm")");
  CHECK(most_blocks > 132);
}

TEST_CASE_FIXTURE(Tiles, "a factor between two products is folded into the first") {
  check_einsum(R"("equation": "hln,hsn,hls,hsp->hlp", "dtype": "f16", "intermediates": "input",)"
               R"("shapes": [[6, 128, 64], [6, 128, 64], [6, 128, 128], [6, 128, 64]])");
  CHECK(launches_of("contraction") == 2 * in_several_steps);
  CHECK(launches_of("along=") == 0);
}

}  // namespace
}  // namespace ptxgen::generator
