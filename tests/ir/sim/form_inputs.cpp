#include "form_inputs.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "form_kernel.hpp"

namespace ptxgen::test {
namespace {

using ptx::Op;
using ptx::Type;
using Bits = std::uint64_t;
using Random = std::mt19937_64;

constexpr std::array kMmaKinds{"numbers near 1", "C = 0",        "subnormal A",  "mostly zeros",
                               "a wide range",   "tiny results", "huge results", "edge values"};

Type element_of(Type type) { return type == Type::BF16x2 ? Type::BF16 : type == Type::F16x2 ? Type::F16 : type; }
int fraction_bits(Type type) { return type == Type::F64 ? 52 : type == Type::F32 ? 23 : type == Type::F16 ? 10 : 7; }
int bias(Type type) { return type == Type::F64 ? 1023 : type == Type::F16 ? 15 : 127; }

std::vector<Bits> edges(Type type) {
  const Bits sign = Bits{1} << (bits(type) - 1);
  if (type == Type::Pred) return {0, 1};
  if (!is_float(type)) {
    return {0,
            1,
            2,
            3,
            7,
            31,
            32,
            33,
            63,
            64,
            0xFF,
            0x100,
            0x7654,
            0x8888,
            0xFFFF,
            0x1000001,
            0x1000003,
            0xFFFFFFFF,
            0x100000000,
            sign - 1,
            sign,
            sign + 1,
            mask(type) - 1,
            mask(type)};
  }
  const Bits step = Bits{1} << fraction_bits(type), one = bias(type) * step, infinity = sign - step;
  std::vector<Bits> values{0,
                           1,
                           step - 1,
                           step,
                           one - step,
                           one - 1,
                           one,
                           one + 1,
                           one + step / 2,
                           one + step + step / 4,
                           infinity - 1,
                           infinity,
                           infinity + 1,
                           sign - 1};
  // Ties and limits of the conversions to bf16, f16 and s32.
  if (type == Type::F32) {
    values.insert(values.end(), {0x3F808000, 0x3F818000, 0x7F7F8000, 0x8000, 0x3F801000, 0x3F803000, 0x477FEFFF,
                                 0x477FF000, 0x33000000, 0x33000001, 0x387FE000, 0x4EFFFFFF, 0x4F000000});
  }
  for (std::size_t i = values.size(); i-- > 0;) values.push_back(values[i] | sign);
  return values;
}

/// With an exponent from `lowest` to `highest`, as far as the type's finite range goes.
Bits random_float(Type type, int lowest, int highest, Random& random) {
  const int exponent = lowest + static_cast<int>(random() % (highest - lowest + 1));
  const Bits field = std::clamp(exponent + bias(type), 0, 2 * bias(type));
  const Bits sign_and_fraction = random() & (Bits{1} << (bits(type) - 1) | ((Bits{1} << fraction_bits(type)) - 1));
  return sign_and_fraction | field << fraction_bits(type);
}

Bits random_value(Type type, const std::vector<Bits>& edge_values, Random& random) {
  const Bits choice = random() % 4;
  if (choice == 0) return edge_values[random() % edge_values.size()];
  if (choice == 1) return random();
  if (is_float(type)) return random_float(type, -10, 10, random);
  const Bits places = random() % bits(type);
  return (random() & mask(type)) >> places;
}

Bits random_mma_value(Type type, bool is_a, const std::vector<Bits>& edge_values, unsigned warp, Random& random) {
  const int times = type == Type::F32 ? 2 : 1;  // C is of the size of a product.
  switch (warp % kMmaKinds.size()) {
    case 0:
      return random_float(type, -3, 3, random);
    case 1:
      return type == Type::F32 ? 0 : random_float(type, -3, 3, random);
    case 2:
      if (type == Type::F32) return random() % 2 == 0 ? 0 : random_float(type, -24, -8, random);
      if (is_a) return random_float(type, -200, -200, random);
      return type == Type::F16 ? random_float(type, -3, 3, random) : random_float(type, 110, 116, random);
    case 3:
      return random() % 3 != 0 ? 0 : random_float(type, -12, 12, random);
    case 4:
      return random_float(type, -20 * times, 20 * times, random);
    case 5:
      return random_float(type, -76 * times, -62 * times, random);
    case 6:
      return random_float(type, 59 * times, 63 * times, random);
    default:
      return random() % 8 == 0 ? edge_values[random() % edge_values.size()] : random_float(type, -3, 3, random);
  }
}

}  // namespace

bool has_comparable_results(const ptx::Form& form) {
  if (form.op == Op::LoadParam || form.op == Op::ToGlobal || form.op == Op::EvictFirstPolicy) return false;
  if (form.op == Op::ParameterAddress || form.op == Op::FromParameter || form.op == Op::MapToBlock) return false;
  return form.effect == ptx::Effect::None || form.effect == ptx::Effect::Collective;
}

bool multiplies_halves(const ptx::Form& form) {
  return (form.op == Op::MmaM16N8K16 || form.op == Op::MmaM16N8K8) && form.type == Type::F32;
}

Kernel form_kernel(const ptx::Form& form, int variant, unsigned blocks) {
  return {module_head(form.sm, form.ptx_version, form.exact) + form_entry(form, "k", variant), kFormKernelThreads, 0,
          blocks};
}

Words form_inputs(const ptx::Form& form, unsigned threads) {
  const std::vector<ptx::Slot> slots = operand_slots(form);
  const bool is_float_mma = multiplies_halves(form);
  Words words(2 * slots.size() * threads);
  Random random{1};
  std::size_t edge_stride = 1;
  for (std::size_t operand = 0; operand < slots.size(); ++operand) {
    if (is_result(slots[operand].role)) continue;
    const Type type = slots[operand].type;
    const Type element = is_float_mma && type == Type::B32 ? form.source : element_of(type);
    const std::vector<Bits> edge_values = edges(element);
    for (unsigned thread = 0; thread < threads; ++thread) {
      Bits value = 0;
      for (int shift = 0; shift < bits(type); shift += bits(element)) {
        const bool crosses_edges = thread < threads / 4 && edge_stride < 100 && shift == 0;
        const Bits part = is_float_mma    ? random_mma_value(element, operand < 4U + form.slots[1].count, edge_values,
                                                             thread / 32, random)
                          : crosses_edges ? edge_values[thread / edge_stride % edge_values.size()]
                                          : random_value(element, edge_values, random);
        value |= (part & mask(element)) << shift;
      }
      const bool is_integer_divisor = form.op == Op::Div && is_integer(type) && operand == 2;
      if (is_integer_divisor && value == 0) value = 1;  // PTX leaves that quotient unspecified.
      words[2 * (thread * slots.size() + operand)] = static_cast<std::uint32_t>(value);
      words[2 * (thread * slots.size() + operand) + 1] = static_cast<std::uint32_t>(value >> 32);
    }
    edge_stride = std::min<std::size_t>(edge_stride * edge_values.size(), 100);
  }
  return words;
}

const char* mma_input_kind(unsigned warp) { return kMmaKinds[warp % kMmaKinds.size()]; }

}  // namespace ptxgen::test
