// Fits the cost model to the tables that `sweep` wrote, and prints the costs for emitters/linear/cost_model.cpp.
//
//     fit SPEC TARGET TABLE [SPEC TARGET TABLE]...
#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <sstream>

#include <fmt/format.h>

#include "emitters/linear/cost_model.hpp"
#include "generator/spec/spec.hpp"

namespace {

using namespace ptxgen;
using emitters::Costs;

struct Sample {
  emitters::Workload workload;
  double log_us;
};

/// The samples of one linear, the fastest first.
using Contest = std::vector<Sample>;

emitters::SkinnySchedule parse_schedule(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c < '0' || c > '9'; }, ' ');
  emitters::SkinnySchedule s;
  std::istringstream numbers{text};
  numbers >> s.x_rows >> s.k_warps >> s.row_warps >> s.producers >> s.stages >> s.in_flight >> s.panel_bands >>
      s.prefetch_x;
  if (!numbers) throw std::runtime_error("a row of a table has no schedule");
  return s;
}

void read_table(const char* spec_file, const std::string& target_name, const char* table_file,
                std::vector<Contest>& contests) {
  const generator::Spec spec = generator::read_spec(spec_file);
  const ptx::Target& target = *generator::parse_targets({&target_name, 1}).front();
  std::ifstream table{table_file};
  std::string name, schedule, us, rest;
  if (!std::getline(table, rest)) throw std::runtime_error(fmt::format("cannot read {}", table_file));

  std::map<std::string, Contest> by_name;
  while (std::getline(table, name, '\t') && std::getline(table, schedule, '\t') && std::getline(table, us, '\t') &&
         std::getline(table, rest)) {
    const auto problem = std::ranges::find(spec.problems, name, &emitters::Problem::name);
    if (problem == spec.problems.end()) throw std::runtime_error(fmt::format("{} has no kernel {}", spec_file, name));
    by_name[name].push_back({{std::get<emitters::LinearProblem>(problem->operation), parse_schedule(schedule), target},
                             std::log(std::stod(us))});
  }
  for (auto& [kernel, contest] : by_name) {
    std::ranges::sort(contest, {}, &Sample::log_us);
    contests.push_back(std::move(contest));
  }
}

/// How much slower than the best the model's choice is, as a logarithm and averaged over the contests. The choice is
/// blurred by `temperature`, which gives the search a slope. `error_weight` adds the error of the times themselves,
/// mostly those of good schedules, and keeps the costs meaningful.
double loss(const std::vector<Contest>& contests, const Costs& costs, double temperature, double error_weight) {
  double total = 0;
  std::vector<double> estimates;
  for (const Contest& contest : contests) {
    estimates.clear();
    for (const Sample& sample : contest) estimates.push_back(std::log(sample.workload.microseconds(costs)));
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

/// Scales one cost at a time for as long as that helps, by ever smaller factors.
Costs fit(const std::vector<Contest>& contests) {
  constexpr double kTemperature = 0.02, kErrorWeight = 0.5, kLeastGain = 2e-6;
  Costs costs = emitters::kFittedCosts;
  double best = loss(contests, costs, kTemperature, kErrorWeight);
  for (const double step : {1.5, 1.2, 1.08, 1.03}) {
    for (bool improved = true; improved;) {
      improved = false;
      for (std::size_t move = 0; move < 2 * costs.size(); ++move) {
        Costs tried = costs;
        tried[move / 2] *= move % 2 == 0 ? step : 1 / step;
        if (const double result = loss(contests, tried, kTemperature, kErrorWeight); result < best - kLeastGain) {
          costs = tried;
          best = result;
          improved = true;
        }
      }
    }
  }
  return costs;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4 || argc % 3 != 1) throw std::runtime_error("usage: fit SPEC TARGET TABLE [SPEC TARGET TABLE]...");
  std::vector<Contest> contests;
  for (int i = 1; i < argc; i += 3) read_table(argv[i], argv[i + 1], argv[i + 2], contests);
  const Costs costs = fit(contests);
  const auto chosen_over_best = [&](const Costs& with) { return std::exp(loss(contests, with, 1e-9, 0)); };
  fmt::print("chosen over best: {:.3f} before, {:.3f} after\n", chosen_over_best(emitters::kFittedCosts),
             chosen_over_best(costs));
  for (const double cost : costs) fmt::print("{:.3g},\n", cost);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "fit: %s\n", error.what());
  return 1;
}
