// Fits a cost model to the tables that `sweep` wrote, and prints the costs for emitters/kit/fitted_costs.cpp.
//
//     fit skinny|wide|pipeline SPEC TARGET TABLE BANDWIDTH [SPEC TARGET TABLE BANDWIDTH]...
//
// BANDWIDTH is that of the card which was swept, over an H200's.
#include <algorithm>
#include <cmath>
#include <deque>
#include <fstream>
#include <map>
#include <variant>

#include <fmt/format.h>

#include "emitters/linear/bucket_pins.hpp"
#include "emitters/linear/skinny/cost.hpp"
#include "emitters/linear/wide/cost.hpp"
#include "emitters/linear/wide/pipelined/cost.hpp"
#include "generator/spec/spec.hpp"

namespace {

using namespace ptxgen;
using emitters::PipelineCosts;
using emitters::PipelineWorkload;
using emitters::SkinnyCosts;
using emitters::SkinnyWorkload;
using emitters::WideCosts;
using emitters::WideWorkload;

using AnyWorkload = std::variant<SkinnyWorkload, WideWorkload, PipelineWorkload>;

#define COST(name) std::pair(#name, &Costs::name)
auto named(const SkinnyCosts& /*costs*/) {
  using Costs = SkinnyCosts;
  return std::array{COST(launch),
                    COST(memory_rate),
                    COST(link_rate),
                    COST(memory_latency),
                    COST(fill),
                    COST(bulk_copy),
                    COST(warp_copy),
                    COST(x_link_share),
                    COST(start),
                    COST(x_latency),
                    COST(x_delay_per_byte_in_flight),
                    COST(x_delay_per_producer),
                    COST(first_x_rate),
                    COST(q8_scatter),
                    COST(decode),
                    COST(decode_integers),
                    COST(multiply),
                    COST(scale),
                    COST(scale_halves),
                    COST(prepare),
                    COST(prepare_bf16_run),
                    COST(prepare_f32_run),
                    COST(prepare_q8_run),
                    COST(stalls),
                    COST(scheduler_share),
                    COST(reduce),
                    COST(reduce_per_sum),
                    COST(warp),
                    COST(overlap_saving),
                    COST(overlap_saving_per_x_row),
                    COST(cluster_sum),
                    COST(cluster_start),
                    COST(share_after_overlap),
                    COST(first_issue_share)};
}

auto named(const WideCosts& /*costs*/) {
  using Costs = WideCosts;
  return std::array{COST(launch),
                    COST(first_bytes_rate),
                    COST(memory_rate),
                    COST(link_rate),
                    COST(cache_rate),
                    COST(memory_link_rate),
                    COST(weight_latency),
                    COST(stage_rate),
                    COST(x_latency),
                    COST(gather_latency),
                    COST(queue),
                    COST(queue_before_parts),
                    COST(reread),
                    COST(multiply),
                    COST(multiply_bytes),

                    COST(unit),
                    COST(decode),
                    COST(interference),
                    COST(load_power),
                    COST(gather),
                    COST(stage),
                    COST(own_multiply),

                    COST(stalls),
                    COST(promote),
                    COST(promote_swapped),
                    COST(span_latency),
                    COST(task),
                    COST(store_from_lanes),
                    COST(store_in_boxes),
                    COST(store_pass),
                    COST(store_part),
                    COST(part_sum),
                    COST(part_sum_rate),
                    COST(routed_start),
                    COST(listing),
                    COST(cluster),
                    COST(cluster_sum),
                    COST(extra_step),
                    COST(extra_step_rate),
                    COST(overlap_saving),
                    COST(overlap_saving_before_parts),
                    COST(doubling),
                    COST(doubling_in_fours),
                    COST(restart),
                    COST(lead),
                    COST(lead_saving),
                    COST(residents_after_step)};
}

auto named(const PipelineCosts& /*costs*/) {
  using Costs = PipelineCosts;
  return std::array{
      COST(launch),         COST(extra_step),     COST(overlapped_step), COST(listing),      COST(extra_step_share),
      COST(part_sum_share), COST(memory_share),   COST(cache_share),     COST(mma),          COST(load),
      COST(copy),           COST(arithmetic),     COST(decode_bytes),    COST(interference), COST(stalls),
      COST(turn),           COST(weight_latency), COST(x_latency),       COST(task),         COST(store_from_lanes),
      COST(store_in_boxes), COST(store_part)};
}

#undef COST

template <class Costs>
const Costs& fitted(const emitters::Card& card) {
  static_assert(sizeof(Costs) == std::tuple_size_v<decltype(named(Costs{}))> * sizeof(double), "a cost has no name");
  return std::get<const Costs&>(std::tie(card.skinny, card.wide, card.pipeline));
}

/// The other skeleton's schedules take part as rivals with fixed estimates, which keeps the two models comparable.
template <class Workload>
struct Sample {
  AnyWorkload workload;
  double log_us;
  double bandwidth;
  const emitters::Card* card;

  double estimate(const typename Workload::Costs& tried) const {
    return std::visit(
        [&]<class Own>(const Own& own) {
          auto costs = fitted<typename Own::Costs>(*card);
          if constexpr (std::is_same_v<Own, Workload>) costs = tried;
          if constexpr (std::is_same_v<Own, PipelineWorkload>) {
            costs.memory_share /= bandwidth;
          } else {
            costs.memory_rate *= bandwidth;
          }
          return own.microseconds(costs);
        },
        workload);
  }
};

/// The samples of one linear, the fastest first.
template <class Workload>
using Contest = std::vector<Sample<Workload>>;

/// Nothing for the plain skeleton, which has no model.
std::optional<AnyWorkload> workload_of(const emitters::Problem& problem, const emitters::LinearSchedule& schedule,
                                       const emitters::Card& card) {
  const auto& whole = std::get<emitters::LinearProblem>(problem.operation);
  const emitters::LinearProblem linear = narrowed(whole, whole.m.max);
  if (const auto* wide = std::get_if<emitters::WideSchedule>(&schedule)) {
    const emitters::WideRoute route{linear, problem.align, card.target, wide->integers};
    if (route.pipelined) return PipelineWorkload{linear, route, *wide, card};
    return WideWorkload{linear, route, *wide, card};
  }
  if (const auto* skinny = std::get_if<emitters::SkinnySchedule>(&schedule))
    return SkinnyWorkload{linear, *skinny, card};
  return std::nullopt;
}

template <class Workload>
void read_table(const char* spec_file, const std::string& target_name, const char* table_file, double bandwidth,
                std::vector<Contest<Workload>>& contests) {
  const generator::Spec spec = generator::read_spec(spec_file);
  static std::deque<emitters::Card> cards;  // Workloads point to theirs.
  const emitters::Card& card =
      cards.emplace_back(emitters::measured_card(*generator::parse_targets({&target_name, 1}).front()));
  std::ifstream table{table_file};
  std::string name, route, schedule, us, rest;
  if (!std::getline(table, rest)) throw std::runtime_error(fmt::format("cannot read {}", table_file));

  std::map<std::string, Contest<Workload>> by_name;
  while (std::getline(table, name, '\t') && std::getline(table, route, '\t') && std::getline(table, schedule, '\t') &&
         std::getline(table, us, '\t') && std::getline(table, rest)) {
    const auto problem = std::ranges::find(spec.problems, name, &emitters::Problem::name);
    if (problem == spec.problems.end()) throw std::runtime_error(fmt::format("{} has no kernel {}", spec_file, name));
    if (const auto workload = workload_of(*problem, emitters::read_schedule({route, schedule}), card)) {
      by_name[name].push_back({*workload, std::log(std::stod(us)), bandwidth, &card});
    }
  }
  for (auto& [kernel, contest] : by_name) {
    std::ranges::sort(contest, {}, &Sample<Workload>::log_us);
    contests.push_back(std::move(contest));
  }
}

/// How much slower than the best the model's choice is, as a logarithm and averaged over the contests. The choice is
/// blurred by `temperature`, which gives the search a slope. `error_weight` adds the error of the times themselves,
/// mostly those of good schedules, and keeps the costs meaningful.
template <class Workload>
double loss(const std::vector<Contest<Workload>>& contests, const typename Workload::Costs& costs, double temperature,
            double error_weight) {
  double total = 0;
  std::vector<double> estimates;
  for (const auto& contest : contests) {
    estimates.clear();
    for (const auto& sample : contest) estimates.push_back(std::log(sample.estimate(costs)));
    const double least = std::ranges::min(estimates);
    double regret = 0, odds = 0, error = 0, weights = 0;
    for (std::size_t i = 0; i < contest.size(); ++i) {
      const double behind = contest[i].log_us - contest[0].log_us;
      const double chance = std::exp((least - estimates[i]) / temperature), weight = std::pow(1 + 4 * behind, -2);
      regret += chance * behind;
      odds += chance;
      error += weight * std::pow(estimates[i] - contest[i].log_us, 2);
      weights += weight;
    }
    total += regret / odds + error_weight * error / weights;
  }
  return total / static_cast<double>(contests.size());
}

/// A cost that the samples say little about should stay where it is.
template <class Costs>
double drift(const Costs& costs, const Costs& from) {
  constexpr double kWeight = 5e-4;
  double total = 0;
  for (const auto& [name, cost] : named(costs)) total += kWeight * std::pow(std::log(costs.*cost / from.*cost), 2);
  return total;
}

/// Scales one cost at a time for as long as that helps, by ever smaller factors.
template <class Workload>
auto fit(const std::vector<Contest<Workload>>& contests) {
  constexpr double kTemperature = 0.02, kErrorWeight = 0.5, kLeastGain = 2e-6;
  const auto& before = fitted<typename Workload::Costs>(*contests.at(0).at(0).card);
  auto costs = before;
  double best = loss(contests, costs, kTemperature, kErrorWeight);
  for (const double step : {1.5, 1.2, 1.08, 1.03}) {
    for (bool improved = true; improved;) {
      improved = false;
      for (std::size_t move = 0; move < 2 * named(costs).size(); ++move) {
        auto tried = costs;
        tried.*named(costs)[move / 2].second *= move % 2 == 0 ? step : 1 / step;
        if (const double result = loss(contests, tried, kTemperature, kErrorWeight) + drift(tried, before);
            result < best - kLeastGain) {
          costs = tried;
          best = result;
          improved = true;
        }
      }
    }
  }
  return costs;
}

template <class Workload>
void report(std::span<char*> files) {
  std::vector<Contest<Workload>> contests;
  for (std::size_t i = 0; i < files.size(); i += 4)
    read_table(files[i], files[i + 1], files[i + 2], std::stod(files[i + 3]), contests);
  const auto costs = fit(contests);
  const auto chosen_over_best = [&](const auto& with) { return std::exp(loss(contests, with, 1e-9, 0)); };
  fmt::print("chosen over best: {:.3f} before, {:.3f} after\n",
             chosen_over_best(fitted<typename Workload::Costs>(*contests.at(0).at(0).card)), chosen_over_best(costs));
  for (const auto& [name, cost] : named(costs)) fmt::print("    .{} = {:.3g},\n", name, costs.*cost);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view skeleton = argc >= 6 && argc % 4 == 2 ? argv[1] : "";
  const std::map<std::string_view, void (*)(std::span<char*>)> models{
      {"skinny", report<SkinnyWorkload>}, {"wide", report<WideWorkload>}, {"pipeline", report<PipelineWorkload>}};
  if (!models.contains(skeleton)) {
    throw std::runtime_error(
        "usage: fit skinny|wide|pipeline SPEC TARGET TABLE BANDWIDTH [SPEC TARGET TABLE BANDWIDTH]...");
  }
  models.at(skeleton)({argv + 2, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "fit: %s\n", error.what());
  return 1;
}
