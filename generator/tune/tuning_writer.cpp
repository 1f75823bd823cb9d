#include "generator/tune/tuning_writer.hpp"

#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "generator/error.hpp"
#include "generator/files.hpp"

namespace ptxgen::generator {
namespace {

using Json = nlohmann::ordered_json;

/// An entry to a line, which suits both diffs and people.
std::string file_text(const std::vector<std::string>& entries) {
  return fmt::format("{{\"version\": {}, \"entries\": [{}{}\n]}}\n", kTuningVersion, entries.empty() ? "" : "\n  ",
                     fmt::join(entries, ",\n  "));
}

double to_three_places(double us) { return std::max(std::round(us * 1000), 1.0) / 1000; }

}  // namespace

TuningWriter::TuningWriter(const std::filesystem::path& spec) : file_(tuning_path(spec)) {
  if (!is_file(spec)) throw InputError(fmt::format("{}: a tuning file needs a spec that is a file", spec.string()));
  constexpr bool kIgnoreComments = true;
  Json root = Json::parse(read_file(spec, kMaxSpecBytes), nullptr, /*allow_exceptions=*/true, kIgnoreComments);
  for (Json& kernel : root.at("kernels")) {
    kernel.erase("tensors");
    kernel_texts_[kernel.at("name")] = kernel.dump();
  }
  FileTransaction{}.write(file_, current_text());  // Never committed: it only shows that `add` will work.
}

std::string TuningWriter::current_text() const {
  if (!std::filesystem::exists(file_)) return file_text({});
  if (!is_tuning_file(file_))
    throw InputError(fmt::format("{}: this is no tuning file, and would be lost; rename it", file_.string()));
  std::string text = read_file(file_, kMaxSpecBytes);
  if (Json::accept(text)) return text;
  throw InputError(fmt::format(R"({}: its comments would be lost; move each into an entry's "note")", file_.string()));
}

void TuningWriter::add(const emitters::Problem& problem, const ptx::Target& target, const TuningResult& result) const {
  const auto& [part, schedule] = result.pin;
  Json added{{"kernel", Json::parse(kernel_texts_.at(problem.name))}, {"target", target.name}};
  if (part_kind(problem) == emitters::PartKind::Rows) {
    added["m"] = {part.first, part.last};
  } else {
    added["step"] = part.last;
  }
  added.update(Json{{"route", schedule.route},
                    {"schedule", schedule.settings},
                    {"device", result.device},
                    {"us", to_three_places(result.us)},
                    {"untuned_us", to_three_places(result.untuned_us)}});

  const std::string text = current_text(), key = tuning_key(problem);
  const std::vector<TuningEntry> entries = parse_tuning(text, file_);
  const Json old = Json::parse(text).at("entries");
  std::vector<std::string> lines, notes;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const TuningEntry& entry = entries[i];
    const bool is_covered = entry.is_measured && entry.key == key && entry.target == &target &&
                            part.first <= entry.pin.part.first && entry.pin.part.last <= part.last;
    if (!is_covered) lines.push_back(old[i].dump());
    if (is_covered && old[i].contains("note")) notes.push_back(old[i].at("note"));
  }
  if (!notes.empty()) added["note"] = fmt::format("{}", fmt::join(notes, "; "));
  lines.push_back(added.dump());

  FileTransaction transaction;
  transaction.write(file_, file_text(lines));
  transaction.commit();
}

}  // namespace ptxgen::generator
