#include <algorithm>
#include <system_error>

#include <fmt/format.h>

#include "generator/cli/commands.hpp"
#include "generator/error.hpp"
#include "generator/files.hpp"
#include "generator/import/model_spec.hpp"
#include "generator/import/name_text.hpp"
#include "generator/import/ranks.hpp"
#include "generator/spec/operations.hpp"
#include "generator/spec/spec.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

model::Element parse_input(const std::string& text) {
  const std::vector<Key>& keys = std::ranges::find(operations(), "linear", &Operation::name)->keys;
  const std::vector<std::string_view>& choices = std::ranges::find(keys, "input", &Key::name)->choices;
  if (const auto choice = match_choice(text, choices)) return *model::find_element(*choice);
  throw InputError(fmt::format("unknown --input {}; the valid values are {}", quote(text), fmt::join(choices, ", ")));
}

void check_output(const std::string& output, const Checkpoint& checkpoint) {
  for (const std::filesystem::path& file : checkpoint.files()) {
    if (std::error_code absent; std::filesystem::equivalent(output, file, absent)) {
      throw InputError(fmt::format("{}: this file is part of the model; give -o another name", output));
    }
  }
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

/// A router belongs here, but a layer whose name is merely unknown no longer fits its partners, which are cut.
void list_whole_layers(const Layers& layers) {
  bool any = false;
  for (const Layer& layer : layers) {
    if (cut_axis(layer)) continue;
    fmt::print("whole {}: {}\n", layer.shown_name(), layer.text());
    any = true;
  }
  if (any)
    fmt::print("note: --tp has no rule for the names listed as whole; if your engine cuts them, edit their kernels\n");
}

}  // namespace

Exit import_model(const Options& options) {
  const ImportOptions wanted{parse_input(options.input), options.max_m, options.ranks};
  const std::string& output = options.specs.front();
  const Checkpoint checkpoint{*options.model};
  check_output(output, checkpoint);

  std::size_t skipped = 0;
  const Layers layers = find_layers(checkpoint, [&](const StoredTensor& tensor, std::string_view reason) {
    fmt::print("skipped {}: {}\n", tensor.text(), reason);
    ++skipped;
  });
  if (layers.empty()) checkpoint.fail(fmt::format("none of its {} tensors is a weight that a kernel takes", skipped));
  check_input(wanted.input, checkpoint, layers);

  const ModelSpec spec = make_spec(checkpoint, layers, wanted);
  check_kernels(spec, output);
  if (!file_holds(output, spec.text)) {
    FileTransaction files;
    files.create_folders(std::filesystem::path{output}.parent_path());
    files.write(output, spec.text);
    files.commit();
  }

  for (const ImportedKernel& kernel : spec.kernels) {
    const std::size_t others = kernel.tensors.size() - 1;
    fmt::print("kernel {}: {}{}\n", kernel.name, shown(kernel.tensors[0]->name),
               others == 0 ? "" : fmt::format(" and {} more", others));
  }
  if (wanted.ranks > 1) list_whole_layers(layers);
  for (const std::string& note : spec.notes) fmt::print("note: {}\n", note);
  fmt::print("{}: {} kernels for {} tensors, {} skipped\n", output, spec.kernels.size(),
             checkpoint.tensors().size() - skipped, skipped);
  return Exit::Done;
}

}  // namespace ptxgen::generator
