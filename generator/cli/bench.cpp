#include <algorithm>
#include <cmath>
#include <cstdio>
#include <optional>

#include <fmt/format.h>

#include "generator/bench/fixture.hpp"
#include "generator/check/coverage.hpp"
#include "generator/cli/progress.hpp"
#include "generator/cli/run_arguments.hpp"
#include "generator/cli/selection.hpp"

namespace ptxgen::generator {
namespace {

/// A ranged size is timed up to here.
constexpr std::int64_t kLargestTimedSize = 4096;

struct TimedRow {
  std::string name;
  std::string target;
  std::optional<Shape> shape;  ///< An einsum has none.
  Measurement measured;
  Floor floor;
  std::optional<double> cublas_us;

  double share() const { return floor.us / measured.us; }
  std::string size(std::int64_t Shape::* member, std::string_view none) const {
    return shape ? fmt::to_string(*shape.*member) : std::string{none};
  }
};

/// A ranged m takes those of `rows` that are in its range, or else doubles from 1 to its end. Other ranged sizes stay
/// at theirs. Those that are `given` are as given.
std::vector<Sizes> sizes_to_time(const model::Kernel& kernel, const Sizes& given, const std::vector<std::int64_t>& rows,
                                 Progress& progress) {
  Sizes largest = given;
  for (const model::Variable& variable : kernel.variables)
    largest.emplace(variable.name, largest_up_to(variable, kLargestTimedSize));
  if (!largest.contains("m") || given.contains("m")) return {largest};
  std::vector<Sizes> all;
  for (const std::int64_t m : rows) {
    if (const std::int64_t most = std::ranges::find(kernel.variables, "m", &model::Variable::name)->max; m > most) {
      progress.print(stderr, fmt::format("skip {} at m={}: its range ends at {}\n", kernel.name, m, most));
    } else {
      all.emplace_back(largest)["m"] = m;
    }
  }
  if (!rows.empty()) return all;
  for (std::int64_t m = 1; m < largest["m"]; m *= 2) all.emplace_back(largest)["m"] = m;
  all.push_back(largest);
  return all;
}

void print_heading(const Device& device, bool cublas) {
  fmt::print("{}\n{:<40} {:<7} {:>6} {:>10} {:>10} {:>6}{}  floor\n", device.name(), "kernel", "target", "m", "us",
             "floor us", "share", cublas ? "  cuBLAS us  speed" : "");
}

std::string cublas_columns(const TimedRow& row) {
  if (!row.cublas_us) return fmt::format(" {:>10} {:>6}", "-", "-");
  return fmt::format(" {:>10.2f} {:>5.2f}x", *row.cublas_us, *row.cublas_us / row.measured.us);
}

std::string table_line(const TimedRow& row, bool cublas) {
  return fmt::format("{:<40} {:<7} {:>6} {:>10.2f} {:>10.2f} {:>5.0f}%{}  {} {}\n", row.name, row.target,
                     row.size(&Shape::m, "-"), row.measured.us, row.floor.us, 100 * row.share(),
                     cublas ? cublas_columns(row) : "", row.floor.is_copy ? "copy" : "read",
                     row.floor.counts_flops ? "or flops" : "alone");
}

std::string mean_line(const std::vector<TimedRow>& rows) {
  double logarithms = 0;
  for (const TimedRow& row : rows) logarithms += std::log(row.share());
  return fmt::format("geometric mean: {:.0f}% of the floor\n",
                     100 * std::exp(logarithms / static_cast<double>(rows.size())));
}

/// Kernels' names are identifiers and a device's is printable, so fmt's escapes are JSON's.
std::string json_text(const Device& device, const std::vector<TimedRow>& rows, bool cublas) {
  std::vector<std::string> lines;
  lines.reserve(rows.size());
  for (const TimedRow& row : rows) {
    const std::string peer = row.cublas_us ? fmt::format("{:.3f}", *row.cublas_us) : "null";
    lines.push_back(fmt::format(R"(  {{"name": "{}", "target": "{}", "m": {}, "n": {}, "k": {}, "us": {:.3f}, )"
                                R"("floor_us": {:.3f}, "floor_counts_flops": {}{}}})",
                                row.name, row.target, row.size(&Shape::m, "null"), row.size(&Shape::n, "null"),
                                row.size(&Shape::k, "null"), row.measured.us, row.floor.us, row.floor.counts_flops,
                                cublas ? R"(, "cublas_us": )" + peer : ""));
  }
  return fmt::format("{{\"device\": {:?}, \"rows\": [\n{}\n]}}\n", device.name(), fmt::join(lines, ",\n"));
}

/// Times kernels one after another, and prints each row of the table as it comes.
class Timings {
 public:
  Timings(Bench& bench, const Options& options, std::size_t kernels)
      : bench_(bench), options_(options), progress_("timing", kernels) {}

  void time_kernel(const emitters::Problem& problem, const emitters::Emitted& emitted) {
    const LoadedKernel kernel = bench_.device().load(emitters::describe(problem), emitted);
    const std::unique_ptr<Checker> checker = checker_of(problem);
    const Sizes given = given_sizes(kernel.kernel(), options_), usual = checker->with_defaults(given);
    for (const Sizes& sizes :
         checker->shape(usual) ? sizes_to_time(kernel.kernel(), given, options_.rows, progress_) : std::vector{usual})
      time_at(problem, kernel, sizes, checker->shape(sizes));
    progress_.advance();
  }

  void print_end() {
    if (options_.json) return progress_.print(stdout, json_text(bench_.device(), rows_, options_.cublas));
    if (!rows_.empty()) progress_.print(stdout, mean_line(rows_));
  }

  bool all_right() const { return all_right_; }

 private:
  void time_at(const emitters::Problem& problem, const LoadedKernel& kernel, const Sizes& sizes,
               std::optional<Shape> shape) {
    if (kernel.plan(values_of(kernel.kernel().variables, sizes)).steps.empty()) {
      progress_.print(stderr, fmt::format("skip {}: its output is empty, so it launches nothing\n", problem.name));
      return;
    }
    BenchFixture fixture{bench_, problem, sizes};
    const TimedRow row{.name = problem.name,
                       .target = kernel.code().target,
                       .shape = shape,
                       .measured = fixture.measure(kernel),
                       .floor = fixture.floor(),
                       .cublas_us = options_.cublas ? fixture.peer_us() : std::nullopt};
    if (const Verdict& verdict = row.measured.verdict; !verdict.ok()) {
      const std::string m = shape ? fmt::format(" m={}", shape->m) : "";
      progress_.print(stderr, fmt::format("FAIL {} {}{}: {}\n", row.name, row.target, m, verdict.failure));
      all_right_ = false;
      return;
    }
    if (!options_.json) progress_.print(stdout, table_line(row, options_.cublas));
    rows_.push_back(row);
  }

  Bench& bench_;
  const Options& options_;
  Progress progress_;
  std::vector<TimedRow> rows_;  ///< Without those whose result was wrong, since their time is no figure.
  bool all_right_ = true;
};

}  // namespace

Exit bench(const Options& options) {
  check_rows(options);
  const std::vector<Spec> specs = read_selected(options);
  check_sizes_are_known(specs, options);
  return bench(specs, options);
}

Exit bench(const std::vector<Spec>& specs, const Options& options) {
  Bench bench{Device{DeviceKind::Cuda}};
  if (!options.json) print_heading(bench.device(), options.cublas);

  Timings timings{bench, options, count_kernels(specs)};
  for (const Spec& spec : specs) {
    const ptx::Target& target = *runnable_targets(spec, options, bench.device()).back();
    for (const emitters::Problem& problem : spec.problems) {
      timings.time_kernel(problem, emit(problem, target, spec.pins_of(problem, target)));
    }
  }
  timings.print_end();
  return timings.all_right() ? Exit::Done : Exit::Difference;
}

}  // namespace ptxgen::generator
