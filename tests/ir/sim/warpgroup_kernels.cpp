#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include <fmt/ranges.h>

#include "form_kernel.hpp"
#include "hopper_kernels.hpp"

namespace ptxgen::test {
namespace {

using ptx::Op;
using ptx::Type;
using Values = Product::Values;

constexpr unsigned kThreads = 128, kRows = 64, kStartOfB = 8192;

std::uint32_t f32(double value) { return std::bit_cast<std::uint32_t>(static_cast<float>(value)); }

int input_fraction_bits(Type type) { return type == Type::E4M3 ? 3 : type == Type::F16 ? 10 : 7; }

/// For zero, and normal numbers that the type holds exactly.
std::uint32_t encode(Type type, double value) {
  if (value == 0) return 0;
  const int fraction = input_fraction_bits(type), bias = (1 << (bits(type) - fraction - 2)) - 1;
  const std::uint32_t magnitude = (f32(std::abs(value)) >> (23 - fraction)) - ((127 - bias) << fraction);
  return magnitude | (value < 0 ? 1U << (bits(type) - 1) : 0);
}

/// Rows of A or columns of B, each along k.
using Lines = std::vector<std::vector<double>>;

Lines make_lines(unsigned count, Type type, Values values, std::mt19937& random) {
  Lines lines(count, std::vector<double>(256 / bits(type)));
  const unsigned one = 1U << input_fraction_bits(type);
  for (std::vector<double>& line : lines) {
    for (double& value : line) {
      if (values == Values::Integers) value = static_cast<double>(random() % 9) - 4;
      if (values == Values::Truncated) value = &value - line.data() < 3 ? 1 : 0;
      if (values != Values::Fractions) continue;
      const auto choice = random();
      value = std::ldexp(one + (choice >> 8) % one, -input_fraction_bits(type) - static_cast<int>(choice % 5));
      if ((choice & 128) != 0) value = -value;
    }
  }
  return lines;
}

/// A tile whose offsets differ from each other and from those of a dense one, so that no mix-up goes unseen.
struct Tile {
  Tile(unsigned first, unsigned swizzle_bytes, bool is_transposed)
      : width{swizzle_bytes},
        transposed{is_transposed},
        start{first + (transposed || width == 0 ? 0 : width - 32)},
        leading{width == 0   ? 128
                : transposed ? 24 * width
                             : 16},
        stride{width == 0 ? 384 : 8 * width} {}

  unsigned offset(unsigned x, unsigned k, unsigned element_bytes) const {
    const unsigned kb = k * element_bytes, xb = 2 * x;
    if (!transposed && width == 0) return start + x / 8 * stride + x % 8 * 16 + kb / 16 * leading + kb % 16;
    if (!transposed) return swizzle(start + x / 8 * stride + x % 8 * width + kb, width);
    if (width == 0) return start + xb / 16 * stride + xb % 16 + k / 8 * leading + k % 8 * 16;
    return swizzle(start + xb / width * leading + xb % width + k / 8 * stride + k % 8 * width, width);
  }

  /// All but the shared array's address.
  std::uint64_t descriptor() const {
    const std::uint64_t mode = width == 0 ? 0 : width == 128 ? 1 : width == 64 ? 2 : 3;
    return start >> 4 | leading >> 4 << 16 | std::uint64_t{stride >> 4} << 32 | mode << 62;
  }

  /// The image grows in steps that the block can copy, and its gaps hold NaNs.
  void place(const Lines& lines, Type type, Words& image) const {
    for (unsigned x = 0; x < lines.size(); ++x) {
      for (unsigned k = 0; k < lines[x].size(); ++k) {
        const unsigned at = offset(x, k, bits(type) / 8), element = encode(type, lines[x][k]);
        while (4 * image.size() <= at) image.resize(image.size() + 4 * kThreads, ~0U);
        std::memcpy(reinterpret_cast<char*>(image.data()) + at, &element, bits(type) / 8);
      }
    }
  }

  unsigned width;
  bool transposed;
  unsigned start, leading, stride;
};

/// A thread's register of A, or its sum, as a row and the first k or a column.
std::pair<unsigned, unsigned> place_in_a(unsigned thread, unsigned index, unsigned per_word) {
  return {16 * (thread / 32) + thread % 32 / 4 + 8 * (index & 1), per_word * (thread % 4 + 4 * (index >> 1))};
}
std::pair<unsigned, unsigned> place_in_sums(unsigned thread, unsigned index) {
  return {16 * (thread / 32) + thread % 32 / 4 + 8 * (index >> 1 & 1),
          8 * (index >> 2) + 2 * (thread % 4) + (index & 1)};
}

/// After the image of shared memory, the input has 16 bytes for each thread: of A, then of every four sums in turn.
std::string product_body(const Product& product, const Tile& a, const Tile& b, unsigned image_bytes) {
  const bool from_registers = product.opcode.op == Op::WarpgroupMma;
  std::string loads, stores;
  std::vector<std::string> sums;
  for (int i = 0; i < product.opcode.width / 8; ++i) {
    sums.push_back(fmt::format("%r{}, %r{}, %r{}, %r{}", 40 + 4 * i, 41 + 4 * i, 42 + 4 * i, 43 + 4 * i));
    loads += fmt::format("ld.global.v4.b32 {{{}}}, [%rd2+{}];\n", sums.back(), image_bytes + 16 * kThreads * (i + 1));
    stores += fmt::format("st.global.v4.b32 [%rd3+{}], {{{}}};\n", 16 * kThreads * i, sums.back());
  }
  std::vector<int> switches{product.accumulates, product.a_sign, product.b_sign};
  if (product.opcode.source != Type::E4M3) {
    if (!from_registers) switches.push_back(product.a_transposed);
    switches.push_back(product.b_transposed);
  }
  return fill_shared(kThreads, image_bytes) + loads +
         fmt::format(R"(ld.global.v4.b32 {{%r30, %r31, %r32, %r33}}, [%rd2+{}];
  and.b32 %r10, %r1, 0x3FFFF; shr.u32 %r10, %r10, 4; cvt.u64.u32 %rd10, %r10;
  add.u64 %rd11, %rd10, {:#x};
  add.u64 %rd12, %rd10, {:#x};
  wgmma.fence.sync.aligned;
  {} {{{}}}, {}, %rd12, {};
  wgmma.commit_group.sync.aligned;
  wgmma.wait_group.sync.aligned 0;
)",
                     image_bytes, a.descriptor(), b.descriptor(), ptx::find_form(product.opcode)->spelling,
                     fmt::join(sums, ", "), from_registers ? "{%r30, %r31, %r32, %r33}" : "%rd11",
                     fmt::join(switches, ", ")) +
         stores;
}

// Shared memory: two stages of 512 bytes at 0, full[2] at 1024, empty[2] at 1040, and the sums at 2048. Warp 4 of each
// block sends half of every stage to both blocks. The first warpgroup multiplies it by ones or by twos.
constexpr std::string_view kPipeline = R"(
  mov.b32 %r10, %ctaid.x; mov.b32 %r11, 0; setp.eq.u32 %p10, %r3, 0; mov.b16 %h0, 3;
  @%p0 mbarrier.init.shared.b64 [%r1+1024], 1;
  @%p0 mbarrier.init.shared.b64 [%r1+1032], 1;
  @%p0 mbarrier.init.shared.b64 [%r1+1040], 8;
  @%p0 mbarrier.init.shared.b64 [%r1+1048], 8;
  @%p0 fence.mbarrier_init.release.cluster;
  barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;
  setp.lt.u32 %p11, %r0, 128;
  @%p11 bra consumer;
  setmaxnreg.dec.sync.aligned.u32 40;
  setp.le.u32 %p11, 160, %r0;
  @%p11 ret;
  shl.b32 %r13, %r10, 8; add.u32 %r13, %r13, %r1; mov.b32 %r14, 0; shl.b32 %r15, %r10, 3;
fill:
  and.b32 %r12, %r11, 1; xor.b32 %r12, %r12, 1;
  FILL
  add.u32 %r11, %r11, 1; setp.lt.u32 %p11, %r11, 4;
  @%p11 bra fill;
  bra end;
consumer:
  setmaxnreg.inc.sync.aligned.u32 216;
  mov.b32 %r40, 0; mov.b32 %r41, 0; mov.b32 %r42, 0; mov.b32 %r43, 0;
  mov.b32 %r44, 0; mov.b32 %r45, 0; mov.b32 %r46, 0; mov.b32 %r47, 0;
  mapa.shared::cluster.u32 %r16, %r1, 0; mapa.shared::cluster.u32 %r17, %r1, 1;
  and.b32 %r13, %r1, 0x3FFFF; shr.u32 %r13, %r13, 4; cvt.u64.u32 %rd10, %r13;
  add.u64 %rd10, %rd10, 0xC000001000010000; add.u64 %rd11, %rd10, 32;
  mov.pred %p12, 0;
drain:
  and.b32 %r12, %r11, 1;
  DRAIN
  add.u32 %r11, %r11, 1; setp.lt.u32 %p11, %r11, 4;
  @%p11 bra drain;
  wgmma.wait_group.sync.aligned 0;
  st.shared.v4.b32 [%r2+2048], {%r40, %r41, %r42, %r43};
  st.shared.v4.b32 [%r2+4096], {%r44, %r45, %r46, %r47};
  fence.proxy.async.shared::cta;
  add.u32 %r18, %r10, 1;
  bar.sync %r18, 128;
  mov.b32 %r14, 0; shl.b32 %r15, %r10, 2;
  @%p0 cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group [%rd6, {%r14, %r15}], [%r1+2048];
  cp.async.bulk.commit_group;
  cp.async.bulk.wait_group.read 0;
end:
  barrier.cluster.arrive.aligned;
  barrier.cluster.wait.aligned;
)";

std::string fill_stage(int stage) {
  return fmt::format(R"(
empty{0}:
  mbarrier.try_wait.parity.shared::cta.b64 %p11, [%r1+{1}], %r12;
  @!%p11 bra empty{0};
  @%p10 mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r1+{2}], 512;
  @%p10 {4} [%r13+{3}], [%rd5, {{%r14, %r15}}], [%r1+{2}], %h0;
  add.u32 %r14, %r14, 16;)",
                     stage, 1040 + 8 * stage, 1024 + 8 * stage, 512 * stage,
                     ptx::find_form({.op = Op::LoadTensorToCluster, .width = 2})->spelling);
}

/// Releases the stage before, if there is one.
std::string drain_stage(int stage) {
  return fmt::format(R"(
full{0}:
  mbarrier.try_wait.parity.shared::cta.b64 %p11, [%r1+{1}], %r12;
  @!%p11 bra full{0};
  mov.b32 %r3{0}, {2:#x};
  wgmma.fence.sync.aligned;
  wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 {{%r40, %r41, %r42, %r43, %r44, %r45, %r46, %r47}},
      {{%r3{0}, %r3{0}, %r3{0}, %r3{0}}}, %rd1{0}, 1, 1, 1, 0;
  wgmma.commit_group.sync.aligned;
  wgmma.wait_group.sync.aligned 1;
  @%p12 mbarrier.arrive.shared::cluster.b64 _, [%r16+{3}];
  @%p12 mbarrier.arrive.shared::cluster.b64 _, [%r17+{3}];
  mov.pred %p12, %p10;)",
                     stage, 1024 + 8 * stage, encode(Type::BF16, stage + 1) * 0x10001, 1048 - 8 * stage);
}

}  // namespace

Sample product_sample(const Product& product) {
  const Type type = product.opcode.source;
  const unsigned columns = product.opcode.width, per_word = 32 / bits(type);
  std::mt19937 random{columns};
  const Lines a = make_lines(kRows, type, product.values, random),
              b = make_lines(columns, type, product.values, random);
  const Tile a_tile{0, product.swizzle_bytes, product.a_transposed};
  const Tile b_tile{kStartOfB, product.swizzle_bytes, product.b_transposed};
  Words input, expected;
  a_tile.place(a, type, input);
  b_tile.place(b, type, input);
  const auto image_bytes = static_cast<unsigned>(4 * input.size());
  for (unsigned word = 0; word < 4 * kThreads; ++word) {
    const auto [row, k] = place_in_a(word / 4, word % 4, per_word);
    input.push_back(0);
    for (unsigned e = 0; e < per_word; ++e) input.back() |= encode(type, a[row][k + e]) << e * bits(type);
  }
  for (unsigned word = 0; word < kRows * columns; ++word) {
    const auto [row, column] = place_in_sums(word / 4 % kThreads, word / (4 * kThreads) * 4 + word % 4);
    double addend = static_cast<double>(random() % 9) - 4, sum = 0;
    for (unsigned k = 0; k < a[row].size(); ++k) sum += product.a_sign * a[row][k] * product.b_sign * b[column][k];
    if (product.values == Values::Truncated) {
      // Three ones are added to an addend whose last place is 1 or 2. E4M3 cuts each of them, the others only the sum.
      const bool is_coarse = word % 2 == 1;
      addend = std::ldexp(is_coarse ? 2 : 1, type == Type::E4M3 ? 13 : 23);
      if (is_coarse) sum = type == Type::E4M3 ? 0 : 2;
    }
    input.push_back(f32(addend));
    expected.push_back(f32(product.accumulates ? sum + addend : sum + 0.0));
  }
  return {fmt::format("{} with A in {}: swizzle {}, transposed {:d} {:d}, signs {} {}, adds {:d}, values of kind {}",
                      ptx::find_form(product.opcode)->spelling,
                      product.opcode.op == Op::WarpgroupMma ? "registers" : "shared memory", product.swizzle_bytes,
                      product.a_transposed, product.b_transposed, product.a_sign, product.b_sign, product.accumulates,
                      static_cast<int>(product.values)),
          small_kernel(kThreads, image_bytes, product_body(product, a_tile, b_tile, image_bytes),
                       {.shared_alignment = 1024}),
          expected, input};
}

std::vector<Sample> product_samples() {
  std::vector<Sample> all;
  const auto add = [&](const Product& product) { all.push_back(product_sample(product)); };
  for (const ptx::Form& form : ptx::forms()) {
    if (!is_warpgroup_mma(form) || !stands_for_its_row(form)) continue;
    add({form});
    if (form.width != 72) continue;
    add({.opcode = form, .a_sign = -1, .accumulates = false});
    add({.opcode = form, .b_sign = -1});
    add({.opcode = form, .values = Values::Truncated});
    for (const unsigned swizzle_bytes : {0, 32, 64, 128}) {
      if (swizzle_bytes != 128) add({form, swizzle_bytes});
      if (form.source == Type::E4M3) continue;
      // Where A is in shared memory, each of the two types transposes one factor.
      add({form, swizzle_bytes, form.source == Type::F16, form.source == Type::BF16});
    }
  }
  return all;
}

Sample pipeline_sample() {
  constexpr unsigned kColumns = 16, kDepth = 128;
  const Tensor x{2, {kDepth, kColumns}, {2 * kDepth}, {16, 8}, 32}, sums{4, {256, 8}, {1024}, {256, 4}, 0, true};
  const std::string body = replaced(replaced(std::string{kPipeline}, "FILL", fill_stage(0) + fill_stage(1)), "DRAIN",
                                    drain_stage(0) + drain_stage(1));
  Sample sample{"pipeline",
                small_kernel(256, 6144, body,
                             {.shared_alignment = 1024, .blocks_per_sm = 2, .cluster_blocks = 2, .tensors = {x, sums}}),
                {},
                Words(kColumns * kDepth / 2)};
  std::mt19937 random{1};
  std::array<double, kColumns> totals{};
  for (unsigned i = 0; i < kColumns * kDepth; ++i) {
    const auto value = static_cast<double>(random() % 100);
    sample.input[i / 2] |= encode(Type::BF16, value) << i % 2 * 16;
    totals[i / kDepth] += value * (i / 16 % 2 == 0 ? 1 : 2);
  }
  for (unsigned word = 0; word < 2 * kRows * kColumns; ++word) {
    const unsigned index = word / (4 * kThreads) % 2 * 4 + word % 4;
    sample.expected.push_back(f32(totals[place_in_sums(word / 4 % kThreads, index).second]));
  }
  return sample;
}

}  // namespace ptxgen::test
