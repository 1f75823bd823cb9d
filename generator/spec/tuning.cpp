#include "generator/spec/tuning.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>

#include "emitters/linear/linear.hpp"
#include "generator/error.hpp"
#include "generator/files.hpp"
#include "generator/spec/fields.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

namespace fs = std::filesystem;
using Type = Key::Type;

const std::vector<Key>& file_keys() {
  static const std::vector<Key> keys{
      {.name = "version", .meaning = "the version of the tuning format", .required = true, .max = kTuningVersion},
      {.name = "entries",
       .type = Type::KernelList,
       .meaning = "the pinned schedules",
       .required = true,
       .min = 0,
       .max = kMaxValues}};
  return keys;
}

const std::vector<Key>& entry_keys() {
  static const std::vector<Key> keys{
      {.name = "kernel", .type = Type::Nested, .meaning = "the kernel's entry in the spec", .required = true},
      {.name = "target", .type = Type::String, .meaning = "the GPU", .required = true},
      {.name = "m",
       .type = Type::IntegerPair,
       .meaning = "a linear's first and last row count",
       .max = model::kMaxLinearSize},
      {.name = "step", .meaning = "the step of an einsum's tree", .min = 0, .max = 65536},
      {.name = "route", .type = Type::String, .meaning = "the kind of kernel", .required = true},
      {.name = "schedule", .type = Type::String, .meaning = "the settings"},
      {.name = "device", .type = Type::String, .meaning = "where it was timed"},
      {.name = "us", .type = Type::PositiveFloat, .meaning = "its time"},
      {.name = "untuned_us", .type = Type::PositiveFloat, .meaning = "the time of the cost model's schedule"},
      {.name = "note", .type = Type::String, .meaning = "any text"}};
  return keys;
}

emitters::Part read_part(const Fields& fields, const emitters::Problem& problem) {
  if (part_kind(problem) == emitters::PartKind::Steps) {
    if (fields.find("m")) fields.fail("m", R"(only a linear has this; an einsum has "step")");
    const std::int64_t step = fields.integer("step").value_or(0);
    return {step, step};
  }
  if (fields.find("step")) fields.fail("step", R"(only an einsum has this; a linear has "m")");
  const std::vector<std::int64_t> rows = fields.integers("m");
  if (rows.empty() || rows[0] > rows[1])
    fields.fail("m", R"(give the first and the last row count, as in "m": [9, 16])");
  return {rows[0], rows[1]};
}

TuningEntry read_entry(const JsonNode& node) {
  const Fields fields{node, entry_keys()};
  TuningEntry entry{.is_measured = fields.find("us").has_value()};
  // Another release may know other targets and formats.
  emitters::Problem problem;
  try {
    problem = read_problem(*fields.find("kernel"), Naming::Optional);
    entry.target = parse_targets(std::vector{std::string{fields.find("target")->string()}}).front();
  } catch (const InputError& error) {
    entry.obstacle = fmt::format("it cannot be read ({})", error.what());
    return entry;
  }
  const std::optional<JsonNode> settings = fields.find("schedule");
  entry.key = tuning_key(problem);
  entry.pin = {read_part(fields, problem),
               {lower_case(fields.find("route")->string()), std::string{settings ? settings->string() : ""}}};
  return entry;
}

/// Gives the reasons why it does not serve, or not all of `problems`, which have its key.
std::vector<std::string> apply_entry(const TuningEntry& entry, const std::vector<const emitters::Problem*>& problems,
                                     const Targets& declared, Spec& spec) {
  if (!entry.obstacle.empty()) return {entry.obstacle};
  if (std::ranges::count(spec.targets, entry.target) == 0) {
    // `tune --target` may measure any target, but by hand this is likely a slip.
    if (entry.is_measured || spec.targets != declared) return {};
    return {fmt::format("the spec has no target {}", entry.target->name)};
  }
  std::vector<std::string> reasons;
  bool is_matched = false;
  for (const emitters::Problem* problem : problems) {
    if (!has_part(*problem, entry.pin.part)) continue;
    is_matched = true;
    if (const auto reason = refusal(*problem, *entry.target, entry.pin)) {
      reasons.push_back(fmt::format("{} cannot take its schedule: {}", problem->name, *reason));
    } else {
      spec.pins[{problem->name, entry.target}].push_back(entry.pin);
    }
  }
  if (!is_matched) reasons.emplace_back("the spec has no such kernel");
  return reasons;
}

}  // namespace

fs::path tuning_path(const fs::path& spec) { return fs::path{spec}.replace_extension(".tuning.json"); }

bool is_tuning_file(const fs::path& path) {
  if (!path.string().ends_with(".tuning.json") || !is_file(path)) return false;
  const std::string text = read_file(path, kMaxSpecBytes);
  check_length(text, path);
  return !JsonDocument{text, path.string()}.root().find("kernels");
}

bool has_part(const emitters::Problem& problem, const emitters::Part& part) {
  if (part_kind(problem) == emitters::PartKind::Steps) return true;
  return std::ranges::any_of(tunable_parts(problem), [&](const emitters::Part& own) { return own.overlaps(part); });
}

std::vector<TuningEntry> parse_tuning(std::string_view text, const fs::path& file) {
  const JsonDocument document{text, file.string()};
  // Before the other keys, which a later version may have changed.
  if (const auto version = document.root().find("version")) version->integer(1, kTuningVersion);
  const JsonNode list = *Fields{document.root(), file_keys()}.find("entries");
  std::vector<TuningEntry> entries(list.size());
  for (std::size_t i = 0; i < entries.size(); ++i) entries[i] = read_entry(list[i]);
  return entries;
}

std::vector<TuningEntry> read_tuning(const fs::path& spec) {
  const fs::path file = tuning_path(spec);
  return is_tuning_file(file) ? parse_tuning(read_file(file, kMaxSpecBytes), file) : std::vector<TuningEntry>{};
}

std::vector<std::string> apply_tuning(Spec& spec, const Targets& declared) {
  const fs::path file = tuning_path(spec.file);
  if (!is_tuning_file(file)) return {};
  spec.tuning_file = file;
  std::unordered_map<std::string, std::vector<const emitters::Problem*>> problems;
  for (const emitters::Problem& problem : spec.problems) problems[tuning_key(problem)].push_back(&problem);

  std::vector<std::string> warnings;
  const std::vector<TuningEntry> entries = parse_tuning(read_file(file, kMaxSpecBytes), file);
  // A person's pins come last, and so hold.
  for (const bool measured : {true, false}) {
    for (const TuningEntry& entry : entries) {
      if (entry.is_measured != measured) continue;
      for (const std::string& reason : apply_entry(entry, problems[entry.key], declared, spec)) {
        warnings.push_back(fmt::format("{}: /entries/{} is ignored, since {}; mend or remove it", file.string(),
                                       &entry - entries.data(), reason));
      }
    }
  }
  return warnings;
}

}  // namespace ptxgen::generator
