// Times the legal schedules of a spec's linears on the GPU, checks each result, and shows how near the cost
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

#include "emitters/linear/linear.hpp"
#include "generator/bench/fixture.hpp"
#include "generator/spec/spec.hpp"
#include "schedule_text.hpp"

namespace {

using namespace ptxgen;
using emitters::Estimate;
using emitters::LinearProblem;

constexpr double kSamplingUs = 4000;

struct Options {
  std::string spec;
  std::string target = "sm_90a";
  std::string table = "sweep.tsv";
  std::string listed;
  std::size_t best = 16;
  std::size_t random = 16;
  double within = 2;
};

/// One linear, and the schedules to time. The cost model's choice is the first.
struct Contest {
  emitters::Problem problem;
  const ptx::Target* target;
  std::vector<Estimate> entrants;

  const LinearProblem& linear() const { return std::get<LinearProblem>(problem.operation); }

  generator::LoadedKernel load(const generator::Device& device, const Estimate& entrant) const {
    return device.load(describe(problem), emit(problem, *target, {{linear().m.max, entrant.schedule}}));
  }
};

/// The schedules that a table's first two columns give for a kernel.
void add_listed(const std::string& file, Contest& contest) {
  std::ifstream table{file};
  if (!table) throw std::runtime_error("cannot read " + file);
  for (std::string name, rest; std::getline(table, name, '\t') && std::getline(table, rest);) {
    if (name == contest.problem.name) contest.entrants.push_back({test::parse_schedule(rest), 0});
  }
}

/// For each linear, the candidates that the model likes best and a sample of the others that have a chance.
std::vector<Contest> contests(const Options& options) {
  const ptx::Target& target = *generator::parse_targets({&options.target, 1}).front();
  std::mt19937 random{std::random_device{}()};
  std::vector<Contest> all;
  for (const emitters::Problem& problem : generator::read_spec(options.spec).problems) {
    const auto* linear = std::get_if<LinearProblem>(&problem.operation);
    if (linear == nullptr) continue;
    std::vector<Estimate> entrants = estimates(narrowed(*linear, linear->m.max), problem.align, target);
    if (entrants.empty()) continue;

    const double least = std::ranges::min(entrants, {}, &Estimate::microseconds).microseconds;
    std::erase_if(entrants, [&](const Estimate& entrant) { return entrant.microseconds > options.within * least; });
    // Of equal estimates, the generator takes the first.
    std::iter_swap(entrants.begin(), std::ranges::find(entrants, least, &Estimate::microseconds));
    std::ranges::sort(entrants.begin() + 1, entrants.end(), {}, &Estimate::microseconds);
    const auto favourites = static_cast<std::ptrdiff_t>(std::min(options.best, entrants.size()));
    std::shuffle(entrants.begin() + favourites, entrants.end(), random);
    entrants.resize(std::min(options.best + options.random, entrants.size()));
    all.push_back({problem, &target, entrants});
    if (!options.listed.empty()) add_listed(options.listed, all.back());
  }
  if (all.empty()) throw std::runtime_error("no kernel of the spec has schedules to choose from");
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
        for (const Estimate& entrant : contest.entrants) {
          if (turn++ % children == child) contest.load(device, entrant);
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
  for (const Estimate& entrant : contest.entrants) {
    const generator::Measurement measured = fixture.measure(contest.load(bench.device(), entrant));
    if (!measured.verdict.ok()) {
      throw std::runtime_error(fmt::format("{} is wrong with {}: {}", contest.problem.name, to_string(entrant.schedule),
                                           measured.verdict.failure));
    }
    times.push_back(measured.us);
    table << fmt::format("{}\t{}\t{:.3f}\t{:.3f}\t{:.3f}\n", contest.problem.name, to_string(entrant.schedule),
                         measured.us, entrant.microseconds, floor);
  }
  const auto best = std::ranges::min_element(times);
  fmt::print("{:<36} {:7.2f} {:7.2f} {:7.2f} {:7.2f}  {}\n", contest.problem.name, floor,
             fixture.peer_us().value_or(NAN), times[0], *best,
             to_string(contest.entrants[best - times.begin()].schedule));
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
  fmt::print("{}, {}\n{:<36} {:>7} {:>7} {:>7} {:>7}  best schedule\n", bench.device().name(), options.target, "kernel",
             "floor", "cuBLAS", "chosen", "best");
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
  CLI::App app{"Times the schedules of a spec's linears"};
  app.add_option("spec", options.spec)->required();
  app.add_option("--target", options.target)->capture_default_str();
  app.add_option("--table", options.table, "Where every time is written")->capture_default_str();
  app.add_option("--best", options.best, "How many of the model's favourites")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--random", options.random, "How many others")->capture_default_str();
  app.add_option("--within", options.within, "The most that their estimate may be, over the best")
      ->check(CLI::Range(1.0, 1e3))
      ->capture_default_str();
  app.add_option("--listed", options.listed, "A table of further kernels and schedules");
  CLI11_PARSE(app, argc, argv);
  sweep(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sweep: %s\n", error.what());
  return 1;
}
