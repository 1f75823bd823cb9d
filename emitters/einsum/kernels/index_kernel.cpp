#include "emitters/einsum/kernels/index_kernel.hpp"

#include <algorithm>

#include "emitters/einsum/kernels/index_space.hpp"
#include "emitters/einsum/kernels/results.hpp"
#include "emitters/kit/scalars.hpp"
#include "ir/tile/running_sums.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Expr;
using Values = std::vector<Value>;

constexpr int kMostBlocks = 1 << 24;
/// A longer run of additions to one float is gathered in runs of this length, which bounds the error even where every
/// term rounds the same way.
constexpr int kMostPlainAdditions = 256;

class IndexKernel {
 public:
  IndexKernel(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
              const IndexSchedule& schedule, const ptx::Target& target, const IndexFormula& formula)
      : program_(program),
        schedule_(schedule),
        formula_(formula),
        k_(interface, name, target, IndexSchedule::kThreads),
        tensors_(k_, program),
        sizes_(k_, schedule.wide),
        kept_(sizes_, "kept", program, program.kept, schedule.kept_vector),
        summed_(sizes_, "summed", program, program.summed, schedule.sum_vector),
        results_(k_, program, tensors_),
        zero_(Value::from_bits(register_type(program.arithmetic.sum), 0)),
        is_complex_(is_complex(program.sum_element())),
        sharing_{schedule.sum_lanes, schedule.along_sum ? 1 : schedule.kept_lanes} {
    if (schedule.splits != 1) {
      split_ = k_.block(1).at_most(static_cast<std::uint64_t>(schedule.splits.max()) - 1);
      splits_ = k_.size("splits", schedule.splits.expr(), static_cast<std::int64_t>(schedule.splits.max()));
      tensors_.bases.back() =
          tensors_.bases.back() +
          widen(split_) * widen(kept_.vectors()) * (schedule.kept_vector * program.element_bytes(program.output()));
    }
  }

  Launchable emit(const Expr& enabled) {
    const int tile = schedule_.kept_lanes * schedule_.kept_unroll;
    const U32 kept_lane = schedule_.along_sum ? k_.thread() / schedule_.sum_lanes : k_.thread() % schedule_.kept_lanes;
    const Expr blocks = min(ceil_div(points(program_.kept).expr(), tile * schedule_.kept_vector), most_blocks(tile));
    const int scratch_bytes = tile::reduction_bytes(k_, sharing_, sum_values(), zero_.type());

    k_.wait_for_previous_kernel();
    k_.let_next_kernel_start();
    const Value first_tile = sizes_.index(k_.block().at_most(blocks.constant().value_or(most_blocks(tile)) - 1)) * tile;
    k_.loop("tiles", {first_tile, kept_.vectors(), std::int64_t{most_blocks(tile)} * tile}, [&](const Value& first) {
      // Threads past the end repeat the last vector, and store nothing.
      std::vector<Output> outputs;
      for (int i = 0; i < schedule_.kept_unroll; ++i) {
        const Value index = first + sizes_.index(i * schedule_.kept_lanes + kept_lane);
        outputs.push_back({kept_.offsets(min(index, (kept_.vectors() - 1).at_most(kept_.vectors().facts().max - 1))),
                           index < kept_.vectors()});
      }
      k_.phase("Multiply and add");
      const Numbers sums =
          numbers_of(reduce_threads(k_, thread_sums(outputs), sharing_, k_.shared_memory(), tile::sum), is_complex_);
      k_.phase("Store");
      for (int i = 0; i < schedule_.kept_unroll; ++i) {
        const auto mine = sums.begin() + i * schedule_.kept_vector;
        store_vector(outputs[i], Numbers(mine, mine + schedule_.kept_vector));
      }
      if (scratch_bytes != 0)
        k_.when(first + std::int64_t{most_blocks(tile)} * tile < kept_.vectors(), [&] { k_.block_barrier(); });
    });
    return k_.finish({blocks * enabled, schedule_.splits.expr(), 1}, scratch_bytes);
  }

 private:
  struct Output {
    IndexSpace::Offsets offsets;
    Pred exists;
  };

  /// With 32-bit indices, a step of the loop over tiles must not wrap.
  static int most_blocks(int tile) { return std::min(kMostBlocks, (1 << 30) / tile); }

  int sum_values() const { return schedule_.kept_unroll * schedule_.kept_vector * (is_complex_ ? 2 : 1); }

  /// For each element of each output vector, the sum of this thread's terms from summed vector `first` to the next
  /// step.
  Values step_sums(const std::vector<Output>& outputs, const Value& first) {
    Numbers sums(outputs.size() * schedule_.kept_vector);
    for (int i = 0; i < schedule_.sum_unroll; ++i) {
      const Value index = first + sizes_.index(i * schedule_.sum_lanes + sharing_.rank(k_.thread()));
      const IndexSpace::Offsets along_sum = summed_.offsets(index);
      auto sum = sums.begin();
      for (const Output& output : outputs) {
        // Past the end every factor is zero.
        std::vector<Numbers> factors(program_.inputs);
        for (int input = 0; input < program_.inputs; ++input) {
          factors[input] =
              tensors_.formats[input].load(places(input, output, along_sum[input]), index < summed_.vectors());
        }
        for (int element = 0; element < schedule_.kept_vector * schedule_.sum_vector; ++element) {
          Number& total = sum[element / schedule_.sum_vector];
          total = add_product(factors, element,
                              i == 0 && element % schedule_.sum_vector == 0 ? std::nullopt : std::optional{total});
        }
        sum += schedule_.kept_vector;
      }
    }
    return values_of(sums);
  }

  Number add_product(const std::vector<Numbers>& factors, int element, const std::optional<Number>& total) const {
    if (formula_) {
      Values inputs;
      for (const Numbers& input : factors) inputs.push_back(input[element].real);
      return {formula_(inputs)};
    }
    Number product = factors[0][element];
    if (factors.size() == 1) return total ? *total + product : product;
    for (std::size_t i = 1; i + 1 < factors.size(); ++i) product = multiply_add(product, factors[i][element]);
    return multiply_add(product, factors.back()[element], total);
  }

  std::vector<Ptr> places(int tensor, const Output& output, const std::vector<U64>& along_sum) const {
    std::vector<Ptr> all;
    for (const U64& kept : output.offsets[tensor]) {
      for (const U64& summed : along_sum) all.push_back(tensors_.bases[tensor] + kept + summed);
    }
    return all;
  }

  /// The blocks that share a sum take its steps in turn.
  Values thread_sums(const std::vector<Output>& outputs) {
    const int tile = schedule_.sum_lanes * schedule_.sum_unroll;
    const Value begin = sizes_.index(split_ * tile), end = summed_.vectors(), step = sizes_.index(splits_ * tile);
    if (end.constant() && end.facts().max <= static_cast<std::uint64_t>(tile) && !end.is(0))
      return step_sums(outputs, begin);

    const std::size_t count = sum_values();
    const bool is_long =
        is_float(zero_.type()) && end.facts().max / tile / splits_.constant().value_or(1) > kMostPlainAdditions;
    return tile::sum_in_runs(
        k_, {begin, end, step}, is_long ? kMostPlainAdditions : 0, count, zero_, [&](const Range& steps) {
          const tile::RunningSums<Value> sums{k_, count, zero_};
          k_.loop("terms", steps, [&](const Value& first) { sums.add(step_sums(outputs, first)); });
          return sums.get();
        });
  }

  void store_vector(const Output& output, const Numbers& sums) {
    const Pred mine = output.exists & (sharing_.rank(k_.thread()) == 0);
    const auto places_in = [&](int tensor) { return places(tensor, output, {0}); };
    results_.store(results_.finished(sums, places_in, mine), places_in, mine);
  }

  const IndexProgram& program_;
  const IndexSchedule& schedule_;
  const IndexFormula& formula_;
  EntryBuilder k_;
  KernelTensors tensors_;
  IndexSizes sizes_;
  const IndexSpace kept_, summed_;
  const Results results_;
  const Value zero_;
  const bool is_complex_;
  const tile::ThreadGroup sharing_;
  U32 split_ = 0, splits_ = 1;
};

}  // namespace

Launchable emit_index_program(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
                              const IndexSchedule& schedule, const Expr& enabled, const ptx::Target& target,
                              const IndexFormula& formula) {
  return IndexKernel{interface, name, program, schedule, target, formula}.emit(enabled);
}

}  // namespace ptxgen::emitters
