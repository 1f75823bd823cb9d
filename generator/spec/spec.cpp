#include "generator/spec/spec.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "generator/error.hpp"
#include "generator/files.hpp"
#include "generator/spec/operations.hpp"
#include "generator/spec/spec_keys.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

constexpr std::int64_t kDefaultAlign = 16;
/// What the driver's allocator gives. No kernel gains from a larger promise, so none is held to it.
constexpr std::int64_t kLargestUsefulAlign = 256;
constexpr auto kDefaultTargets = std::to_array<std::string_view>({"sm_80", "sm_86", "sm_89", "sm_90a", "sm_120a"});

/// Reads in two steps, so that a limit exceeded late in a long spec is refused before any kernel is planned.
class ProblemReader {
 public:
  explicit ProblemReader(Naming naming) : naming_(naming) {}

  emitters::Problem start(const JsonNode& node) {
    const OperationReader& operation =
        *std::ranges::find(operations(), read_selector(node, op_key()), &OperationReader::name);
    const Fields fields{node, keys_of(operation)};
    const std::int64_t align = fields.integer("align").value_or(kDefaultAlign);
    if (!std::has_single_bit(static_cast<std::uint64_t>(align))) {
      fields.fail("align", fmt::format("{} is not a power of two; give the pointers' alignment in bytes", align));
    }
    return {.name = std::string{fields.find("name") ? fields.find("name")->string() : ""},
            .tensors = fields.strings("tensors"),
            .align = std::min(align, kLargestUsefulAlign),
            .operation = operation.read(fields)};
  }

  static void finish(const JsonNode& node, emitters::Problem& problem) {
    if (const auto finish = operations()[problem.operation.index()].finish) finish(node, problem.operation);
  }

 private:
  const std::vector<Key>& keys_of(const OperationReader& operation) {
    std::vector<Key>& keys = keys_[&operation];
    if (keys.empty()) {
      keys = kernel_keys(operation);
      std::ranges::find(keys, "name", &Key::name)->required = naming_ == Naming::Required;
    }
    return keys;
  }

  Naming naming_;
  std::map<const OperationReader*, std::vector<Key>> keys_;
};

std::vector<emitters::Problem> read_problems(const JsonNode& list) {
  ProblemReader reader{Naming::Required};
  std::vector<emitters::Problem> problems;
  problems.reserve(list.size());
  // Names become files, and vendored files reach file systems that ignore case.
  std::unordered_map<std::string, std::size_t> index_of_name;
  index_of_name.reserve(list.size());
  for (std::size_t i = 0; i < list.size(); ++i) {
    const std::string& name = problems.emplace_back(reader.start(list[i])).name;
    const auto [first, is_new] = index_of_name.emplace(lower_case(name), i);
    if (is_new) continue;
    const bool same = problems[first->second].name == name;
    list[i].find("name")->fail(fmt::format("\"{}\" {} the name of {}; rename one of them", name,
                                           same ? "is also" : "differs only in case from",
                                           list[first->second].pointer()));
  }
  for (std::size_t i = 0; i < list.size(); ++i) ProblemReader::finish(list[i], problems[i]);
  return problems;
}

Targets select_targets(std::span<const std::string_view> names) {
  Targets selected;
  for (const ptx::Target& target : ptx::targets()) {
    if (std::ranges::find(names, target.name) != names.end()) selected.push_back(&target);
  }
  return selected;
}

}  // namespace

emitters::Pins Spec::pins_of(const emitters::Problem& problem, const ptx::Target& target) const {
  const auto found = pins.find({problem.name, &target});
  return found == pins.end() ? emitters::Pins{} : found->second;
}

emitters::Problem read_problem(const JsonNode& node, Naming naming) {
  emitters::Problem problem = ProblemReader{naming}.start(node);
  ProblemReader::finish(node, problem);
  return problem;
}

void check_length(std::string_view text, const std::filesystem::path& file) {
  if (std::ssize(text) <= kMaxSpecBytes) return;
  throw InputError(fmt::format("{}: larger than the limit of {} MiB; split it", file.string(), kMaxSpecBytes >> 20));
}

Spec parse_spec(std::string_view text, const std::filesystem::path& file) {
  check_length(text, file);
  const JsonDocument document{text, file.string(), ListLimit{"kernels", kMaxKernels}};
  // Before the other keys, which a later version may have changed.
  if (const auto version = document.root().find("version")) version->integer(version_key().min, version_key().max);

  const Fields fields{document.root(), spec_keys()};
  return {.file = file,
          .targets = fields.find("targets") ? select_targets(fields.choices("targets")) : default_targets(),
          .problems = read_problems(*fields.find("kernels"))};
}

Spec read_spec(const std::filesystem::path& file) { return parse_spec(read_file(file, kMaxSpecBytes), file); }

Targets default_targets() { return select_targets(kDefaultTargets); }

Targets parse_targets(std::span<const std::string> names) {
  const std::vector<std::string_view>& known = targets_key().choices;
  std::vector<std::string_view> matched;
  for (const std::string& name : names) {
    const auto match = match_choice(name, known);
    if (!match) {
      throw InputError(fmt::format("unknown target {}; {}the valid values are {}", quote(name), advice_on_target(name),
                                   fmt::join(known, ", ")));
    }
    matched.push_back(*match);
  }
  return select_targets(matched);
}

}  // namespace ptxgen::generator
