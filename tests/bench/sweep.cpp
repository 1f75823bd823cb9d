// Times the legal skinny schedules of a spec's linears on the GPU, checks each result, and shows how near the cost
// model's choice comes to the best.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <fstream>
#include <future>
#include <random>
#include <thread>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "emitters/linear/cost_model.hpp"
#include "emitters/linear/linear.hpp"
#include "generator/bench/fixture.hpp"
#include "generator/spec/spec.hpp"

namespace {

using namespace ptxgen;
using emitters::SkinnySchedule;

struct Options {
  std::string spec;
  std::string target = "sm_90a";
  std::string table = "sweep.tsv";
  std::string only;
  std::size_t best = 16;
  std::size_t random = 16;
};

/// The candidates that the model likes best, its choice first, and a sample of the others.
std::vector<SkinnySchedule> choose(const emitters::LinearProblem& linear, int x_rows, const ptx::Target& target,
                                   const Options& options, std::mt19937& generator) {
  std::vector<SkinnySchedule> schedules = skinny_candidates(linear, x_rows, target);
  std::ranges::stable_sort(schedules, {},
                           [&](const SkinnySchedule& s) { return estimate_microseconds(linear, s, target); });
  std::shuffle(schedules.begin() + static_cast<std::ptrdiff_t>(std::min(options.best, schedules.size())),
               schedules.end(), generator);
  schedules.resize(std::min(options.best + options.random, schedules.size()));
  return schedules;
}

/// Compiling takes longer than timing, so it runs on every core.
std::vector<std::optional<generator::LoadedKernel>> load_all(const generator::Device& device,
                                                             const emitters::Problem& problem,
                                                             const ptx::Target& target,
                                                             const std::vector<SkinnySchedule>& schedules) {
  const std::int64_t m = std::get<emitters::LinearProblem>(problem.operation).m.max;
  std::vector<std::optional<generator::LoadedKernel>> kernels(schedules.size());
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(std::max(1U, std::thread::hardware_concurrency()));
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (std::size_t i = next++; i < schedules.size(); i = next++) {
        kernels[i].emplace(device.load(describe(problem), emit(problem, target, {{m, schedules[i]}})));
      }
    });
  }
  for (auto& worker : workers) worker.get();
  return kernels;
}

int sweep(const Options& options) {
  const generator::Spec spec = generator::read_spec(options.spec);
  const ptx::Target& target = *generator::parse_targets({&options.target, 1}).front();
  generator::Bench bench{generator::Device{generator::DeviceKind::Cuda}};
  std::mt19937 random{std::random_device{}()};
  std::ofstream table{options.table};
  table << "kernel\tschedule\tus\testimate_us\tfloor_us\n";
  fmt::print("{}, {}\n{:<36} {:>7} {:>7} {:>7}  best schedule\n", bench.device().name(), target.name, "kernel", "floor",
             "chosen", "best");

  int wrong = 0;
  std::vector<double> losses;
  for (const emitters::Problem& problem : spec.problems) {
    const auto* linear = std::get_if<emitters::LinearProblem>(&problem.operation);
    if (linear == nullptr || problem.name.find(options.only) == std::string::npos) continue;
    const emitters::Bucket largest = plan(*linear, problem.align, target).back();
    const auto* chosen = std::get_if<SkinnySchedule>(&largest.schedule);
    if (chosen == nullptr) continue;

    const std::vector<SkinnySchedule> schedules = choose(*linear, chosen->x_rows, target, options, random);
    auto loading = std::async(std::launch::async, [&] { return load_all(bench.device(), problem, target, schedules); });
    generator::BenchFixture fixture{bench, problem};
    const auto kernels = loading.get();
    const double floor = fixture.floor().us;
    std::vector<double> times;
    for (std::size_t i = 0; i < schedules.size(); ++i) {
      const generator::Measurement measured = fixture.measure(*kernels[i]);
      if (!measured.verdict.ok()) {
        fmt::print("WRONG {} with {}: {}\n", problem.name, to_string(schedules[i]), measured.verdict.failure);
        ++wrong;
      }
      times.push_back(measured.us);
      table << fmt::format("{}\t{}\t{:.3f}\t{:.3f}\t{:.3f}\n", problem.name, to_string(schedules[i]), measured.us,
                           estimate_microseconds(*linear, schedules[i], target), floor);
    }
    const auto best = std::ranges::min_element(times);
    losses.push_back(times[0] / *best);
    fmt::print("{:<36} {:7.2f} {:7.2f} {:7.2f}  {}\n", problem.name, floor, times[0], *best,
               to_string(schedules[best - times.begin()]));
    std::fflush(stdout);
    table.flush();
  }
  if (losses.empty()) throw std::runtime_error("no kernel runs on the skinny skeleton");
  double log_sum = 0;
  for (const double loss : losses) log_sum += std::log(loss);
  fmt::print("chosen over best: {:.3f} in the geometric mean, {:.3f} at worst\n",
             std::exp(log_sum / static_cast<double>(losses.size())), std::ranges::max(losses));
  return wrong == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app{"Times the skinny schedules of a spec's linears"};
  app.add_option("spec", options.spec)->required();
  app.add_option("--target", options.target)->capture_default_str();
  app.add_option("--table", options.table, "Where every time is written")->capture_default_str();
  app.add_option("--only", options.only, "Kernels whose name holds this text");
  app.add_option("--best", options.best, "How many of the model's favourites")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--random", options.random, "How many others")->capture_default_str();
  CLI11_PARSE(app, argc, argv);
  return sweep(options);
} catch (const std::exception& error) {
  std::fprintf(stderr, "sweep: %s\n", error.what());
  return 3;
}
