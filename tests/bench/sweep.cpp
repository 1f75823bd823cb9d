// Times the legal skinny schedules of a spec's linears on the GPU, checks each result, and shows how near the cost
// model's choice comes to the best.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <random>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "emitters/linear/candidates.hpp"
#include "emitters/linear/cost_model.hpp"
#include "emitters/linear/linear.hpp"
#include "generator/bench/fixture.hpp"
#include "generator/spec/spec.hpp"

namespace {

using namespace ptxgen;
using emitters::LinearProblem;
using emitters::SkinnySchedule;

constexpr double kSamplingUs = 4000;

struct Options {
  std::string spec;
  std::string target = "sm_90a";
  std::string table = "sweep.tsv";
  std::size_t best = 16;
  std::size_t random = 16;
};

/// One linear, and the schedules to time. The cost model's choice is the first.
struct Contest {
  emitters::Problem problem;
  const ptx::Target* target;
  std::vector<SkinnySchedule> schedules;

  const LinearProblem& linear() const { return std::get<LinearProblem>(problem.operation); }

  generator::LoadedKernel load(const generator::Device& device, const SkinnySchedule& schedule) const {
    return device.load(describe(problem), emit(problem, *target, {{linear().m.max, schedule}}));
  }
};

/// For each skinny linear, the candidates that the model likes best and a sample of the others.
std::vector<Contest> contests(const Options& options) {
  const ptx::Target& target = *generator::parse_targets({&options.target, 1}).front();
  std::mt19937 random{std::random_device{}()};
  std::vector<Contest> all;
  for (const emitters::Problem& problem : generator::read_spec(options.spec).problems) {
    const auto* linear = std::get_if<LinearProblem>(&problem.operation);
    if (linear == nullptr) continue;
    const emitters::Bucket largest = plan(*linear, problem.align, target).back();
    const auto* chosen = std::get_if<SkinnySchedule>(&largest.schedule);
    if (chosen == nullptr) continue;

    std::vector<SkinnySchedule> schedules = skinny_candidates(*linear, chosen->x_rows, target);
    std::ranges::sort(schedules, {}, [&](const auto& s) {
      return std::pair{s != *chosen, emitters::Workload{*linear, s, target}.microseconds()};
    });
    const auto favourites = static_cast<std::ptrdiff_t>(std::min(options.best, schedules.size()));
    std::shuffle(schedules.begin() + favourites, schedules.end(), random);
    schedules.resize(std::min(options.best + options.random, schedules.size()));
    all.push_back({problem, &target, schedules});
  }
  if (all.empty()) throw std::runtime_error("no kernel of the spec runs on the skinny skeleton");
  return all;
}

/// Compiling takes far longer than timing, and the driver compiles one module at a time in each process. So a child for
/// every core fills the driver's cache first. Whatever fails there fails again in the parent, which reports it.
void compile_in_children(const std::vector<Contest>& all) {
  const unsigned children = std::max(1U, std::thread::hardware_concurrency());
  for (unsigned child = 0; child < children; ++child) {
    if (fork() != 0) continue;
    try {
      const generator::Device device{generator::DeviceKind::Cuda};
      unsigned turn = 0;
      for (const Contest& contest : all) {
        for (const SkinnySchedule& schedule : contest.schedules) {
          if (turn++ % children == child) contest.load(device, schedule);
        }
      }
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  while (wait(nullptr) > 0) {
  }
}

/// Gives the time of the model's choice over the best one's.
double hold(const Contest& contest, generator::Bench& bench, std::ostream& table) {
  generator::BenchFixture fixture{bench, contest.problem};
  const double floor = fixture.floor().us;
  std::vector<double> times;
  for (const SkinnySchedule& schedule : contest.schedules) {
    const generator::Measurement measured = fixture.measure(contest.load(bench.device(), schedule));
    if (!measured.verdict.ok()) {
      throw std::runtime_error(
          fmt::format("{} is wrong with {}: {}", contest.problem.name, to_string(schedule), measured.verdict.failure));
    }
    times.push_back(measured.us);
    table << fmt::format("{}\t{}\t{:.3f}\t{:.3f}\t{:.3f}\n", contest.problem.name, to_string(schedule), measured.us,
                         emitters::Workload{contest.linear(), schedule, *contest.target}.microseconds(), floor);
  }
  const auto best = std::ranges::min_element(times);
  fmt::print("{:<36} {:7.2f} {:7.2f} {:7.2f}  {}\n", contest.problem.name, floor, times[0], *best,
             to_string(contest.schedules[best - times.begin()]));
  std::fflush(stdout);
  table.flush();
  return times[0] / *best;
}

void sweep(const Options& options) {
  const std::vector<Contest> all = contests(options);
  std::ofstream table{options.table};
  if (!table) throw std::runtime_error("cannot write " + options.table);
  compile_in_children(all);

  generator::Bench bench{generator::Device{generator::DeviceKind::Cuda}, generator::Bench::kRotatedBytes, kSamplingUs};
  table << "kernel\tschedule\tus\testimate_us\tfloor_us\n";
  fmt::print("{}, {}\n{:<36} {:>7} {:>7} {:>7}  best schedule\n", bench.device().name(), options.target, "kernel",
             "floor", "chosen", "best");
  double log_sum = 0, worst = 1;
  for (const Contest& contest : all) {
    const double loss = hold(contest, bench, table);
    log_sum += std::log(loss);
    worst = std::max(worst, loss);
  }
  fmt::print("chosen over best: {:.3f} in the geometric mean, {:.3f} at worst\n",
             std::exp(log_sum / static_cast<double>(all.size())), worst);
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app{"Times the skinny schedules of a spec's linears"};
  app.add_option("spec", options.spec)->required();
  app.add_option("--target", options.target)->capture_default_str();
  app.add_option("--table", options.table, "Where every time is written")->capture_default_str();
  app.add_option("--best", options.best, "How many of the model's favourites")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--random", options.random, "How many others")->capture_default_str();
  CLI11_PARSE(app, argc, argv);
  sweep(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sweep: %s\n", error.what());
  return 1;
}
