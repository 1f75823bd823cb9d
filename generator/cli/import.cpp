#include <algorithm>
#include <system_error>
#include <unistd.h>

#include <fmt/format.h>

#include "generator/cli/commands.hpp"
#include "generator/cli/import_report.hpp"
#include "generator/error.hpp"
#include "generator/files.hpp"
#include "generator/import/model_spec.hpp"
#include "generator/spec/operations.hpp"
#include "generator/spec/spec.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

/// For an option that sets the key of its name in every linear.
std::string_view parse_choice(std::string_view key, const std::string& text) {
  const std::vector<Key>& keys = std::ranges::find(operations(), "linear", &OperationReader::name)->keys;
  const std::vector<std::string_view>& choices = std::ranges::find(keys, key, &Key::name)->choices;
  if (const auto choice = match_choice(text, choices)) return *choice;
  throw InputError(fmt::format("unknown --{} {}; the valid values are {}", key, quote(text), fmt::join(choices, ", ")));
}

void check_is_not_in_model(const std::string& output, const Checkpoint& checkpoint) {
  for (const std::filesystem::path& file : checkpoint.files()) {
    if (std::error_code absent; std::filesystem::equivalent(output, file, absent)) {
      throw InputError(fmt::format("{}: this file is part of the model; give -o another name", output));
    }
  }
}

/// An empty file has nothing to lose, and a stream is only added to.
void check_loses_no_work(const std::string& output) {
  if (!is_file(output) || open_descriptor(output)) return;
  const std::string text = read_file(output, kMaxSpecBytes);
  if (text.empty() || is_as_imported(text)) return;
  throw InputError(fmt::format(
      "{}: import did not write this file, or it was edited since; give -o another name, or --force to replace it",
      output));
}

/// Where only some of the weights take a quantised input, the others get one that they do.
void check_input(model::Element input, const Checkpoint& checkpoint, const Layers& layers) {
  const auto takes_it = [&](const Layer& layer) { return takes_input(layer.format.kind, input); };
  if (is_linear_float(input) || std::ranges::any_of(layers, takes_it)) return;
  checkpoint.fail(
      fmt::format("none of its weights takes {} input; choose another --input, such as bf16", info(input).name));
}

/// The spec reader alone knows all the limits of a kernel. It gets one at a time and no tensors, since it keeps all it
/// reads.
void check_kernels(const ModelSpec& spec, const std::string& output) {
  for (const ImportedKernel& kernel : spec.kernels) {
    parse_spec(fmt::format(R"({{"kernels": [{{{}}}]}})", kernel.members()),
               fmt::format("{} (not written), kernel {}", output, kernel.name));
  }
}

void write_if_changed(const std::filesystem::path& output, std::string_view text) {
  if (!open_descriptor(output) && file_holds(output, text)) return;
  FileTransaction files;
  files.create_folders(output.parent_path());
  files.write(output, text);
  files.commit();
}

}  // namespace

Exit import_model(const Options& options) {
  const ImportOptions wanted{*model::find_element(parse_choice("input", options.input)),
                             options.max_m,
                             options.ranks,
                             options.top_k,
                             options.precision ? parse_choice("precision", *options.precision) : "",
                             options.fuse};
  const std::string& output = options.specs.front();
  const Checkpoint checkpoint{*options.model};
  check_is_not_in_model(output, checkpoint);
  if (!options.force) check_loses_no_work(output);

  const Survey survey = find_layers(checkpoint);
  const ImportReport report{checkpoint, survey, open_descriptor(output) == STDOUT_FILENO ? stderr : stdout};
  const LeftOut* const unserved = report.first_unserved();
  if (survey.layers.empty()) {
    report.print_left_out();
    report.print_share();
    checkpoint.fail(
        fmt::format("none of its {} tensors is a weight that a kernel takes{}", checkpoint.tensors().size(),
                    unserved ? fmt::format(", as with {}: {}", unserved->codes->text(), unserved->why.reason) : ""));
  }
  check_input(wanted.input, checkpoint, survey.layers);
  const ModelSpec spec = make_spec(checkpoint, survey.layers, wanted);
  check_kernels(spec, output);

  // Before the first line, since a reader that closes the pipe ends this process.
  write_if_changed(output, spec.text);

  const bool falls_short = unserved && !options.partial;
  report.print_left_out();
  report.print_kernels(spec);
  if (wanted.ranks > 1) report.print_whole_layers(wanted.ranks);
  for (const auto* notes : {&survey.notes, &spec.notes}) {
    for (const std::string& note : *notes) report.print_note(note);
  }
  if (falls_short) report.print_note("some linears have no kernel, so the status is 1; --partial accepts that");
  report.print_totals(output, spec);
  report.print_share();
  return falls_short ? Exit::Difference : Exit::Done;
}

}  // namespace ptxgen::generator
