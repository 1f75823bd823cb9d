#include "emitters/linear/linear_set.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "emitters/kit/module_builder.hpp"
#include "emitters/linear/around.hpp"
#include "emitters/linear/linear.hpp"
#include "emitters/linear/skinny/shares.hpp"
#include "emitters/linear/wide/kernel.hpp"

namespace ptxgen::emitters {
namespace {

using model::Expr;

model::Kernel interface_of(const LinearProblem& part) {
  model::Kernel kernel;
  describe(part, kernel);
  return kernel;
}

/// The set's job, with a part's operands and scalars under the names that a linear knows them by.
Job job_of_part(Job job, const LinearProblem& part, std::size_t index) {
  const model::Kernel own = interface_of(part);
  for (const model::Operand& operand : own.operands) {
    const int place = place_of(job.interface, LinearSetProblem::name_in_set(operand.name, index)).operand;
    job.interface.operands[place].name = operand.name;
  }
  for (const std::string& scalar : own.scalars)
    std::ranges::replace(job.interface.scalars, LinearSetProblem::name_in_set(scalar, index), scalar);
  return job;
}

void append(std::vector<Launchable>& steps, Launches launches) {
  std::ranges::move(std::move(launches).in_order(), std::back_inserter(steps));
}

class SetEmitter {
 public:
  SetEmitter(const LinearSetProblem& problem, const Job& job) : parts_(problem.parts), job_(job) {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      jobs_.push_back(job_of_part(job, parts_[i], i));
      buckets_.push_back(modelled_buckets(parts_[i], jobs_[i]));
    }
  }

  Emitted emit() const {
    std::string title = job_.interface.name;
    for (const LinearProblem& part : parts_) title += (&part == parts_.data() ? ": " : "; ") + to_string(part);
    std::set<std::int64_t> edges;
    for (const std::vector<Bucket>& buckets : buckets_) {
      for (const Bucket& bucket : buckets) edges.insert(bucket.most_rows);
    }

    ModuleBuilder module{title, job_.target()};
    const Extent& m = parts_.front().m;
    // A variant asks for as much as any smaller m does, so that a workspace for the largest m serves them all.
    std::int64_t earlier_workspace = 0;
    for (const std::int64_t rows : edges) {
      Way way = side_by_side(rows);
      if (way.steps.empty()) way = one_by_one(rows);
      const Expr workspace = max(way.workspace_bytes, earlier_workspace);
      earlier_workspace = workspace.evaluate({job_.interface.variables, {&rows, 1}});
      module.add({rows == m.max ? 1 : at_most(expression("m", m), rows), way.route,
                  fmt::format("{}", fmt::join(way.schedules, "; ")), workspace},
                 std::move(way.steps));
    }
    return module.finish();
  }

 private:
  /// What serves m up to some number of rows.
  struct Way {
    std::string route;
    std::vector<std::string> schedules;
    std::vector<Launchable> steps;
    Expr workspace_bytes;
  };

  const Bucket& bucket_of(std::size_t part, std::int64_t rows) const {
    return *std::ranges::lower_bound(buckets_[part], rows, {}, &Bucket::most_rows);
  }

  /// Each part's weights take the same x, also after a norm.
  bool share_x() const {
    return std::ranges::all_of(
        parts_, [&](const LinearProblem& part) { return core_of(part).input == core_of(parts_.front()).input; });
  }

  /// It has no steps if the parts cannot share a launch.
  Way side_by_side(std::int64_t rows) const {
    std::vector<SkinnyShare> shares;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const auto* skinny = std::get_if<SkinnySchedule>(&bucket_of(i, rows).schedule);
      if (!skinny) return {};
      shares.push_back({jobs_[i], narrowed(parts_[i], rows), *skinny});
    }
    shares = share_card(std::move(shares));
    const bool skeleton_norms = std::ranges::all_of(
        shares, [](const SkinnyShare& share) { return applies_norm(share.job, share.problem, share.schedule); });
    if (shares.empty() || (!skeleton_norms && !share_x())) return {};

    Way way{"skinny"};
    std::vector<StepsAround> around;
    std::vector<SkinnyShare> cores;
    around.reserve(shares.size());
    for (std::size_t i = 0; i < shares.size(); ++i) {
      const StepsAround& own = around.emplace_back(jobs_[i], parts_[i], shares[i].problem, skeleton_norms);
      cores.push_back({own.job(), own.core(), shares[i].schedule, shares[i].sms});
      way.schedules.push_back(fmt::format("sms={} {}", shares[i].sms, to_string(LinearSchedule{shares[i].schedule})));
    }
    const std::string name = fmt::format("{}_m{}", job_.entry_prefix(), rows);
    Launches launches = around.front().surround(name, {.product = emit_side_by_side(name, cores)});
    way.workspace_bytes = launches.workspace_bytes;
    append(way.steps, std::move(launches));
    return way;
  }

  Way one_by_one(std::int64_t rows) const {
    Way way{route_of(bucket_of(0, rows).schedule)};
    const std::size_t together = share_x() ? parts_.size() : 1;
    for (std::size_t first = 0; first < parts_.size(); first += together) {
      Launches all;
      for (std::size_t i = first; i < first + together; ++i) {
        // Variants share the entries of a part whose bucket spans them.
        const auto& [most_rows, schedule] = bucket_of(i, rows);
        const StepsAround own{jobs_[i], parts_[i], narrowed(parts_[i], most_rows), false};
        const std::string name = fmt::format("{}_part{}_m{}", job_.entry_prefix(), i, most_rows);
        Launches launches =
            std::visit([&](const auto& any) { return emitters::emit(own.job(), name, own.core(), any); }, schedule);
        all.workspace_bytes = max(all.workspace_bytes, launches.workspace_bytes);
        append(all.before, std::move(launches));
        way.schedules.push_back(route_of(schedule) + ' ' + to_string(schedule));
      }
      all.product = std::move(all.before.back());
      all.before.pop_back();
      const StepsAround around{jobs_[first], parts_[first], narrowed(parts_[first], parts_[first].m.max), false};
      all = around.surround(fmt::format("{}_part{}", job_.entry_prefix(), first), std::move(all));
      way.workspace_bytes = max(way.workspace_bytes, all.workspace_bytes);
      append(way.steps, std::move(all));
    }
    return way;
  }

  const std::vector<LinearProblem>& parts_;
  const Job& job_;
  std::vector<Job> jobs_;
  std::vector<std::vector<Bucket>> buckets_;
};

}  // namespace

void describe(const LinearSetProblem& problem, model::Kernel& kernel) {
  std::vector<model::Operand> outputs;
  for (std::size_t i = 0; i < problem.parts.size(); ++i) {
    const model::Kernel own = interface_of(problem.parts[i]);
    for (model::Operand operand : own.operands) {
      operand.name = LinearSetProblem::name_in_set(operand.name, i);
      if (std::ranges::count(kernel.operands, operand.name, &model::Operand::name) == 0)
        (is_written(operand.role) ? outputs : kernel.operands).push_back(std::move(operand));
    }
    for (const std::string& scalar : own.scalars) kernel.scalars.push_back(LinearSetProblem::name_in_set(scalar, i));
    kernel.weights.push_back(own.weights.front());
    kernel.variables = own.variables;
  }
  std::ranges::move(outputs, std::back_inserter(kernel.operands));
}

Emitted emit(const LinearSetProblem& problem, const Job& job) { return SetEmitter{problem, job}.emit(); }

}  // namespace ptxgen::emitters
