#include "tests/fuzz/parsers.hpp"

#include <algorithm>
#include <array>

#include "emitters/operations.hpp"
#include "generator/einsum/equation.hpp"
#include "generator/error.hpp"
#include "generator/import/model_spec.hpp"
#include "generator/npy.hpp"
#include "generator/spec/tuning.hpp"
#include "ir/ptx/parser.hpp"
#include "ir/ptx/printer.hpp"
#include "runtime/model/error.hpp"
#include "runtime/model/plan.hpp"
#include "tests/scratch.hpp"

namespace ptxgen::test {
namespace {

using generator::InputError;

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

/// Nothing if `read` refuses.
template <class Refusal, class Read>
auto unless_refused(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

bool spec(std::string_view text) {
  const auto read = unless_refused<InputError>([&] { return generator::parse_spec(text, "fuzz.json"); });
  if (!read) return false;
  // Nothing after the reader checks a problem again.
  const emitters::Problem& problem = read->problems.front();
  require(!emit(problem, *read->targets.front()).variants.empty(), "a problem has a variant");
  return true;
}

bool equation(std::string_view text) {
  const auto read = unless_refused<InputError>([&] { return generator::parse_equation(text).text(); });
  if (read) require(generator::parse_equation(*read).text() == *read, "an equation's own text reads the same");
  return read.has_value();
}

bool manifest(std::string_view text) {
  const auto read = unless_refused<model::Error>([&] { return model::parse_manifest(text, model::Edits::Accept); });
  if (!read) return false;
  const std::string written = to_json(*read);
  require(to_json(model::parse_manifest(written)) == written, "a manifest's own text reads the same");
  for (const model::Kernel& kernel : read->kernels) {
    std::vector<std::int64_t> largest(kernel.variables.size());
    std::ranges::transform(kernel.variables, largest.begin(), &model::Variable::max);
    for (const model::Code& code : kernel.code)
      unless_refused<model::Error>([&] { return make_plan(kernel, code, largest, 132); });
  }
  return true;
}

bool tuning(std::string_view text) {
  static const generator::Spec tuned = generator::read_spec("tests/generator/saved/version1.json");
  const auto read = unless_refused<InputError>([&] { return generator::parse_tuning(text, "fuzz.tuning.json"); });
  if (!read) return false;
  for (const generator::TuningEntry& entry : *read) {
    for (const emitters::Problem& problem : tuned.problems) {
      if (entry.key != emitters::tuning_key(problem) || !generator::has_part(problem, entry.pin.part)) continue;
      if (!refusal(problem, *entry.target, entry.pin)) emit(problem, *entry.target, {entry.pin});
    }
  }
  return true;
}

bool ptx_module(std::string_view text) {
  const auto read = unless_refused<ptx::InvalidPtx>([&] {
    const ptx::Module module = ptx::parse(text);
    verify(module);
    return print(module);
  });
  if (read) require(print(ptx::parse(*read)) == *read, "a module's own text reads the same");
  return read.has_value();
}

bool npy(std::string_view bytes) {
  const auto read = unless_refused<InputError>(
      [&] { return generator::npy_data(std::string{bytes}, {model::Element::F32, {2, 3}}, "fuzz.npy"); });
  if (read) require(read->size() < bytes.size(), "an array lies within its file");
  return read.has_value();
}

bool model_file(std::string_view name, std::string_view bytes) {
  static const Scratch folder;
  folder.write(name, bytes);
  const auto import = [&] {
    const generator::Checkpoint checkpoint{folder / name};
    const auto [layers, left_out, notes] = find_layers(checkpoint);
    for (const generator::LeftOut& left : left_out) left.codes->text();
    return layers.empty() ? "" : make_spec(checkpoint, layers, {.max_m = 16, .ranks = 2, .top_k = 1}).text;
  };
  const auto text = unless_refused<InputError>(import);
  if (!text || text->empty()) return false;
  // It throws if a name has broken out of its string.
  const generator::JsonDocument document{*text, "imported.json"};
  return true;
}

constexpr std::array<Parser, 8> kParsers{
    {{"spec", spec},
     {"equation", equation},
     {"manifest", manifest},
     {"tuning", tuning},
     {"ptx", ptx_module},
     {"npy", npy},
     {"gguf", [](std::string_view bytes) { return model_file("fuzz.gguf", bytes); }},
     {"safetensors", [](std::string_view bytes) { return model_file("fuzz.safetensors", bytes); }}}};

}  // namespace

std::span<const Parser> parsers() { return kParsers; }

}  // namespace ptxgen::test
