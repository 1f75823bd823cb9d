#include <algorithm>
#include <cmath>
#include <cstdio>
#include <optional>

#include <fmt/format.h>

#include "generator/bench/fixture.hpp"
#include "generator/check/coverage.hpp"
#include "generator/cli/progress.hpp"
#include "generator/cli/selection.hpp"

namespace ptxgen::generator {
namespace {

/// A ranged size is timed up to here.
constexpr std::int64_t kLargestRangedSize = 4096;

struct Row {
  std::string name;
  std::string_view target;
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
/// at theirs.
std::vector<Sizes> sizes_to_time(const model::Kernel& kernel, const std::vector<std::int64_t>& rows,
                                 Progress& progress) {
  Sizes largest;
  for (const model::Variable& variable : kernel.variables) {
    largest[variable.name] = std::min(variable.max, kLargestRangedSize);
  }
  if (!largest.contains("m")) return {largest};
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

std::string cublas_columns(const Row& row) {
  if (!row.cublas_us) return fmt::format(" {:>10} {:>6}", "-", "-");
  return fmt::format(" {:>10.2f} {:>5.2f}x", *row.cublas_us, *row.cublas_us / row.measured.us);
}

std::string table_line(const Row& row, bool cublas) {
  return fmt::format("{:<40} {:<7} {:>6} {:>10.2f} {:>10.2f} {:>5.0f}%{}  {} {}\n", row.name, row.target,
                     row.size(&Shape::m, "-"), row.measured.us, row.floor.us, 100 * row.share(),
                     cublas ? cublas_columns(row) : "", row.shape ? "read" : "copy",
                     row.floor.counts_flops ? "or flops" : "alone");
}

void print_mean(const std::vector<Row>& rows) {
  double logarithms = 0;
  for (const Row& row : rows) logarithms += std::log(row.share());
  fmt::print("geometric mean: {:.0f}% of the floor\n", 100 * std::exp(logarithms / static_cast<double>(rows.size())));
}

/// Kernels' names are identifiers and a device's is printable, so fmt's escapes are JSON's.
void print_json(const Device& device, const std::vector<Row>& rows, bool cublas) {
  std::vector<std::string> lines;
  lines.reserve(rows.size());
  for (const Row& row : rows) {
    const std::string peer = row.cublas_us ? fmt::format("{:.3f}", *row.cublas_us) : "null";
    lines.push_back(fmt::format(R"(  {{"name": "{}", "target": "{}", "m": {}, "n": {}, "k": {}, "us": {:.3f}, )"
                                R"("floor_us": {:.3f}, "floor_counts_flops": {}{}}})",
                                row.name, row.target, row.size(&Shape::m, "null"), row.size(&Shape::n, "null"),
                                row.size(&Shape::k, "null"), row.measured.us, row.floor.us, row.floor.counts_flops,
                                cublas ? R"(, "cublas_us": )" + peer : ""));
  }
  fmt::print("{{\"device\": {:?}, \"rows\": [\n{}\n]}}\n", device.name(), fmt::join(lines, ",\n"));
}

}  // namespace

Exit bench(const Options& options) {
  check_rows(options);
  const std::vector<Spec> specs = read_selected(options);
  Bench bench{Device{DeviceKind::Cuda}};
  const Device& device = bench.device();
  if (!options.json) print_heading(device, options.cublas);

  std::optional<Progress> progress{std::in_place, "timing", count_kernels(specs)};
  Exit status = Exit::Done;
  std::vector<Row> rows;
  for (const Spec& spec : specs) {
    const ptx::Target& target = *runnable_targets(spec, options, device).back();
    for (const emitters::Problem& problem : spec.problems) {
      const LoadedKernel kernel =
          device.load(emitters::describe(problem), emit(problem, target, spec.pins_of(problem, target)));
      const bool is_einsum = std::holds_alternative<emitters::EinsumProblem>(problem.operation);
      for (const Sizes& sizes : is_einsum ? std::vector{with_defaults(problem, {})}
                                          : sizes_to_time(kernel.kernel(), options.rows, *progress)) {
        if (kernel.plan(values_of(kernel.kernel().variables, sizes)).steps.empty()) {
          progress->print(stderr, fmt::format("skip {}: its output is empty, so it launches nothing\n", problem.name));
          continue;
        }
        BenchFixture fixture{bench, problem, sizes};
        const Row row{problem.name,
                      target.name,
                      is_einsum ? std::nullopt : std::optional{shape_at(problem, sizes)},
                      fixture.measure(kernel),
                      fixture.floor(),
                      options.cublas ? fixture.peer_us() : std::nullopt};
        if (!row.measured.verdict.ok()) {
          // The time of a wrong result is no figure.
          progress->print(
              stderr, fmt::format("FAIL {} {}{}: {}\n", row.name, row.target,
                                  row.shape ? fmt::format(" m={}", row.shape->m) : "", row.measured.verdict.failure));
          status = Exit::Difference;
          continue;
        }
        if (!options.json) progress->print(stdout, table_line(row, options.cublas));
        rows.push_back(row);
      }
      progress->advance();
    }
  }
  progress.reset();
  if (options.json) print_json(device, rows, options.cublas);
  if (!options.json && !rows.empty()) print_mean(rows);
  return status;
}

}  // namespace ptxgen::generator
