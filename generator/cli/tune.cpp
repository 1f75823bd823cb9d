#include "generator/cli/tune.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <csignal>

#include <fmt/format.h>

#include "generator/cli/progress.hpp"
#include "generator/cli/selection.hpp"
#include "generator/error.hpp"
#include "generator/tune/tasks.hpp"
#include "generator/tune/tuning_writer.hpp"
#include "runtime/parallel.hpp"

namespace ptxgen::generator {
namespace {

using Clock = std::chrono::steady_clock;

volatile std::sig_atomic_t caught_signal = 0;

/// While it lives, a first Ctrl-C or SIGTERM only asks to stop. A second one kills.
class Interruption {
 public:
  Interruption() {
    caught_signal = 0;
    struct sigaction action{};
    action.sa_handler = [](int signal) { caught_signal = signal; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &earlier_[i]);
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier_[i], nullptr);
  }

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM};
  std::array<struct sigaction, kSignals.size()> earlier_{};
};

/// Gives whether every result was right.
bool report(const TuningTask& task, const Outcome& outcome, Progress& progress) {
  bool all_right = true;
  for (const auto& [candidate, measured] : outcome.timings) {
    if (measured.verdict.ok()) continue;
    all_right = false;
    progress.print(stderr, fmt::format("FAIL {} with {} {}: {}\n", task.name(), candidate.schedule.route,
                                       candidate.schedule.settings, measured.verdict.failure));
  }
  if (outcome.untuned && outcome.winner) {
    const double before = outcome.untuned->measured.us, after = outcome.winner->measured.us;
    progress.print(stdout, fmt::format("{:<48} {:>6} {:>11.2f} {:>10.2f} {:>6.2f}x\n", task.name(),
                                       outcome.timings.size(), before, after, before / after));
  }
  return all_right;
}

/// `gains` are the untuned times over the tuned ones.
std::string closing_line(const std::filesystem::path& file, const std::vector<double>& gains) {
  if (gains.empty()) return "nothing was tuned\n";
  double logarithms = 0;
  for (const double gain : gains) logarithms += std::log(gain);
  return fmt::format("{}: {} schedule(s), {:.2f}x as fast in the geometric mean\n", file.string(), gains.size(),
                     std::exp(logarithms / static_cast<double>(gains.size())));
}

Exit tune_spec(const Spec& spec, const Options& options, const TuningRig& rig) {
  const auto budget = std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>{options.budget});
  const Clock::time_point deadline = Clock::now() + budget;
  const TuningWriter writer{spec.file};
  const int jobs = options.jobs.value_or(runtime::usable_cores());
  turn_off_code_caches();
  const Interruption interruption;
  Bench bench{Device{rig.device}, rig.rotated_bytes, Contest::kSamplingUs};
  const ptx::Target& target = *runnable_targets(spec, options, bench.device()).back();
  const std::vector<TuningTask> tasks = list_tasks(spec, target, options.rows);

  Progress progress{"tuning", tasks.size()};
  progress.print(stdout, fmt::format("{}, {}\n{:<48} {:>6} {:>11} {:>10} {:>7}\n", bench.device().name(), target.name,
                                     "kernel", "tried", "untuned us", "tuned us", "speed"));
  Exit status = Exit::Done;
  std::ptrdiff_t held = 0;
  std::vector<double> gains;
  for (; held < std::ssize(tasks) && caught_signal == 0 && (held == 0 || Clock::now() < deadline); ++held) {
    const TuningTask& task = tasks[held];
    const Clock::time_point share_ends = Clock::now() + (deadline - Clock::now()) / (std::ssize(tasks) - held);
    const auto goes_on = [&](std::size_t) { return caught_signal == 0 && Clock::now() < share_ends; };
    Outcome outcome;
    try {
      outcome = Contest{*task.problem, target, task.part, task.earlier}.hold(bench, jobs, goes_on, rig.measure);
    } catch (const std::runtime_error& error) {
      // Such as too little memory for this part, which says nothing of the others.
      progress.print(stderr, fmt::format("skip {}: {}\n", task.name(), error.what()));
      status = Exit::Failure;
    }
    if (outcome.untuned && outcome.winner) {
      const TuningResult result{{task.part, outcome.winner->candidate.schedule},
                                bench.device().name(),
                                outcome.winner->measured.us,
                                outcome.untuned->measured.us};
      writer.add(*task.problem, target, result);
      gains.push_back(result.untuned_us / result.us);
    }
    if (!report(task, outcome, progress)) status = std::max(status, Exit::Difference);
    progress.advance();
  }

  progress.print(stdout, closing_line(writer.file(), gains));
  if (held < std::ssize(tasks)) {
    progress.print(stdout, fmt::format("{} more were not reached; run it again to go on\n", std::ssize(tasks) - held));
  }
  return status;
}

}  // namespace

Exit tune(const Options& options, const TuningRig& rig) {
  check_rows(options);
  // No comparison with a NaN fails, so it passes the flag's range.
  if (std::isnan(options.budget)) throw InputError("--budget: found nan; expected a number of seconds");
  const Exit status = tune_spec(read_selected(options).front(), options, rig);
  // A shell must see that the signal ended it, or a script would go on.
  if (caught_signal != 0) std::raise(caught_signal);
  return status;
}

}  // namespace ptxgen::generator
