#include "generator/tune/tasks.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "generator/spec/tuning.hpp"

namespace ptxgen::generator {
namespace {

using emitters::Part;
using emitters::Problem;
using Entries = std::vector<const TuningEntry*>;

bool is_by_rows(const Problem& problem) { return part_kind(problem) == emitters::PartKind::Rows; }

/// Those that `generate` would use, in the file's order.
Entries entries_for(const Problem& problem, const ptx::Target& target, const std::vector<TuningEntry>& entries) {
  const std::string key = tuning_key(problem);
  Entries usable;
  for (const TuningEntry& entry : entries) {
    if (entry.target != &target || entry.key != key || !has_part(problem, entry.pin.part)) continue;
    if (!refusal(problem, target, entry.pin)) usable.push_back(&entry);
  }
  return usable;
}

bool is_asked_for(const Problem& problem, const Part& part, const std::vector<std::int64_t>& rows) {
  const auto is_inside = [&](std::int64_t m) { return part.overlaps({m, m}); };
  return !is_by_rows(problem) || rows.empty() || std::ranges::any_of(rows, is_inside);
}

bool is_pinned_by_hand(const Part& part, const Entries& entries) {
  return std::ranges::any_of(
      entries, [&](const TuningEntry* entry) { return !entry->is_measured && entry->pin.part.overlaps(part); });
}

/// The entry that holds at the part's end, where it is timed, or null.
const TuningEntry* latest_at(const Part& part, const Entries& entries) {
  const TuningEntry* latest = nullptr;
  for (const TuningEntry* entry : entries) {
    if (entry->pin.part.overlaps({part.last, part.last})) latest = entry;
  }
  return latest;
}

}  // namespace

std::string TuningTask::name() const {
  if (!is_by_rows(*problem)) return fmt::format("{} step {}", problem->name, part.last);
  if (part.first == part.last) return fmt::format("{} m={}", problem->name, part.last);
  return fmt::format("{} m={}..{}", problem->name, part.first, part.last);
}

std::vector<TuningTask> list_tasks(const Spec& spec, const ptx::Target& target, const std::vector<std::int64_t>& rows) {
  constexpr std::ptrdiff_t kNeverTuned = -1;
  const std::vector<TuningEntry> entries = read_tuning(spec.file);
  std::set<std::pair<std::string, Part>> seen;         // Kernels with one key share their entries.
  std::multimap<std::ptrdiff_t, TuningTask> by_place;  // In the file, to whose end results are added.
  for (const Problem& problem : spec.problems) {
    const std::string key = tuning_key(problem);
    const Entries own = entries_for(problem, target, entries);
    for (const Part& part : tunable_parts(problem)) {
      if (!is_asked_for(problem, part, rows) || is_pinned_by_hand(part, own)) continue;
      if (!seen.emplace(key, part).second) continue;
      if (const TuningEntry* latest = latest_at(part, own)) {
        by_place.emplace(latest - entries.data(), TuningTask{&problem, part, {latest->pin.schedule}});
      } else {
        by_place.emplace(kNeverTuned, TuningTask{&problem, part});
      }
    }
  }
  std::vector<TuningTask> tasks;
  tasks.reserve(by_place.size());
  for (auto& [place, task] : by_place) tasks.push_back(std::move(task));
  return tasks;
}

}  // namespace ptxgen::generator
