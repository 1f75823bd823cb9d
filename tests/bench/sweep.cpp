// Times many schedules of a spec's kernels on the GPU, and writes every time to a table, for `fit`.
#include <cmath>
#include <fstream>
#include <sstream>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "generator/spec/spec.hpp"
#include "generator/tune/contest.hpp"
#include "runtime/parallel.hpp"

namespace {

using namespace ptxgen;
using namespace generator;

struct Options {
  std::string spec;
  std::string target = "sm_90a";
  std::string table = "sweep.tsv";
  std::string listed;
  std::size_t count = 32;
};

/// The schedules that a table's first three columns give for a kernel.
std::vector<emitters::ScheduleText> listed_for(const std::string& kernel, const std::string& file) {
  std::vector<emitters::ScheduleText> schedules;
  if (file.empty()) return schedules;
  std::ifstream table{file};
  if (!table) throw std::runtime_error("cannot read " + file);
  for (std::string line; std::getline(table, line);) {
    std::istringstream columns{line};
    std::string name, route, settings;
    for (std::string* column : {&name, &route, &settings}) std::getline(columns, *column, '\t');
    if (name == kernel) schedules.push_back({route, settings});
  }
  return schedules;
}

/// Gives the time of the model's choice over the best one's.
double report(const std::string& kernel, const Outcome& outcome, std::ostream& table) {
  for (const auto& [candidate, measured] : outcome.timings) {
    const auto& [route, settings] = candidate.schedule;
    if (!measured.verdict.ok())
      throw std::runtime_error(fmt::format("{} is wrong with {}: {}", kernel, settings, measured.verdict.failure));
    table << fmt::format("{}\t{}\t{}\t{:.3f}\t{:.3f}\n", kernel, route, settings, measured.us, candidate.estimate_us);
  }
  table.flush();
  const Timing &chosen = outcome.untuned.value(), &best = outcome.winner.value();
  fmt::print("{:<36} {:7.2f} {:7.2f}  {}\n", kernel, chosen.measured.us, best.measured.us,
             best.candidate.schedule.settings);
  std::fflush(stdout);
  return chosen.measured.us / best.measured.us;
}

void sweep(const Options& options) {
  const Spec spec = read_spec(options.spec);
  const ptx::Target& target = *parse_targets({&options.target, 1}).front();
  std::ofstream table{options.table};
  if (!table) throw std::runtime_error("cannot write " + options.table);
  turn_off_code_caches();
  Bench bench{Device{DeviceKind::Cuda}, Bench::kRotatedBytes, Contest::kSamplingUs};

  table << "kernel\troute\tschedule\tus\testimate_us\n";
  fmt::print("{}, {}\n{:<36} {:>7} {:>7}  best schedule\n", bench.device().name(), target.name, "kernel", "chosen",
             "best");
  double log_sum = 0, worst = 1, contests = 0;
  for (const emitters::Problem& problem : spec.problems) {
    const std::vector<emitters::Part> parts = tunable_parts(problem);
    if (parts.empty()) continue;
    const Contest contest{problem, target, parts.back(), listed_for(problem.name, options.listed)};
    const double loss = report(
        problem.name,
        contest.hold(bench, runtime::usable_cores(), [&](std::size_t timed) { return timed < options.count; }), table);
    log_sum += std::log(loss);
    worst = std::max(worst, loss);
    ++contests;
  }
  fmt::print("chosen over best: {:.3f} in the geometric mean, {:.3f} at worst\n", std::exp(log_sum / contests), worst);
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app{"Times the schedules of a spec's kernels, at a linear's largest m or an einsum's last step"};
  app.add_option("spec", options.spec)->required();
  app.add_option("--target", options.target)->capture_default_str();
  app.add_option("--table", options.table, "Where every time is written")->capture_default_str();
  app.add_option("--count", options.count, "How many schedules to time, at least")->capture_default_str();
  app.add_option("--listed", options.listed, "A table of further kernels, routes and schedules");
  CLI11_PARSE(app, argc, argv);
  sweep(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sweep: %s\n", error.what());
  return 1;
}
