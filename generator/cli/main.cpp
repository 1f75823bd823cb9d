#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <utility>

#include "generator/cli/command_line.hpp"
#include "generator/cli/selection.hpp"
#include "generator/cli/tune.hpp"
#include "generator/import/ranks.hpp"

namespace ptxgen::generator {
namespace {

constexpr double kLongestBudget = 1e6;

Command declare_generate(CLI::App& app, Options& options) {
  Command command{app, options, "generate", "Write each spec's manifest and PTX to DIR/<spec>/"};
  command.specs();
  command.outputs();
  command.jobs("Emit this many kernels at a time, not one on each core");
  command.examples({"generate model.json -o kernels", "generate model.json -o vendor --emit c --target sm_90a",
                    "generate model.json -o vendor --emit c --target sm_90a --check",
                    "generate model.json -o build --depfile build/model.d"});
  return command;
}

Command declare_explain(CLI::App& app, Options& options) {
  Command command{app, options, "explain", "Show each kernel's operands, schedules and launch shapes"};
  command.spec();
  command.json();
  command.repeated("--set", options.settings, "NAME=VALUE", "Show only what runs at this size; may be repeated");
  command.examples({"explain model.json", "explain model.json --set m=64 --json"});
  return command;
}

Command declare_run(CLI::App& app, Options& options) {
  Command command{app, options, "run", "Launch one kernel on operands from .npy or raw files"};
  command.spec();
  command.once("--kernel", options.kernels, "NAME", "The kernel to launch")->required();
  command->add_option("--in", options.inputs, "An input or a weight")->type_name("OPERAND=FILE");
  command->add_option("--out", options.outputs, "An output")->type_name("OPERAND=FILE");
  command
      ->add_option("--set", options.settings, "A ranged size, a scalar, a named extent, or strides as in0.strides=8,1")
      ->type_name("NAME=VALUE");
  command.device();
  command.target();
  command.examples({"run model.json --kernel up --set m=4 --in w=w.bin --in x=x.npy --out y=y.npy",
                    "run model.json --kernel sums --set seq=96 --in in0=a.npy --out out=b.npy --device sim"});
  return command;
}

Command declare_verify(CLI::App& app, Options& options) {
  Command command{app, options, "verify", "Hold each kernel against the f64 reference, on seeded random data"};
  command.specs();
  command.kernels();
  command.device();
  command.targets();
  command->add_option("--model", options.model, "Take the weights from this model, as for import")->type_name("FILE");
  command.examples({"verify model.json", "verify model.json --kernel up --device sim --target sm_90a",
                    "verify model.json --model model.gguf"});
  return command;
}

Command declare_bench(CLI::App& app, Options& options) {
  Command command{app, options, "bench", "Time each kernel on the GPU, beside the floor"};
  command.specs();
  command.kernels();
  command.target();
  command.json();
  command->add_flag("--cublas", options.cublas, "Also time cuBLAS at each linear's shape");
  command.rows("Time a ranged m at these row counts, not at each power of two");
  command.repeated("--set", options.settings, "NAME=VALUE",
                   "Time a named extent or a ranged size at this value; may be repeated");
  command.examples({"bench model.json", "bench model.json --kernel up --m 1,16,512 --cublas --json"});
  return command;
}

Command declare_report(CLI::App& app, Options& options) {
  Command command{app, options, "report", "Verify and time a standard set on this GPU, and print a report to send in"};
  command.once("--target", options.targets, "T", "Use this target, not the best for the device");
  command.examples({"report | tee report.txt"});
  return command;
}

Command declare_tune(CLI::App& app, Options& options) {
  Command command{app, options, "tune", "Search schedules on the GPU, and write the fastest to <spec>.tuning.json"};
  command.spec();
  command.kernels();
  command.target();
  command.rows("Tune a linear only around these row counts");
  command->add_option("--budget", options.budget, "Stop after about this long; the default is 300")
      ->check(CLI::Range(0.0, kLongestBudget).description(""))
      ->type_name("SECONDS");
  command.jobs("Compile this many kernels at a time; the default is one on each core, up to 8");
  command.examples({"tune model.json", "tune model.json --kernel up --m 1,16 --budget 30"});
  return command;
}

Command declare_import(CLI::App& app, Options& options) {
  Command command{app, options, "import", "Write a spec with a kernel for every linear of a model"};
  command->add_option("MODEL", options.model, "A GGUF file, a safetensors file or index, or a checkpoint folder")
      ->required()
      ->type_name("");
  command.once("-o,--output", options.specs, "SPEC", "The spec to write")->required();
  command->add_option("--input", options.input, "The type of x; the default is bf16")->type_name("TYPE");
  command->add_option("--precision", options.precision, "How far the linears may round a float x")->type_name("P");
  command->add_option("--max-m", options.max_m, "The most rows of x in a launch; the default is 4096")
      ->check(CLI::Range(std::int64_t{1}, model::kMaxLinearSize).description(""))
      ->type_name("M");
  command->add_option("--tp", options.ranks, "Give the shapes on each of N tensor-parallel ranks")
      ->check(CLI::Range(std::int64_t{1}, kMaxRanks).description(""))
      ->type_name("N");
  command->add_option("--top-k", options.top_k, "The experts that a token takes, if the model does not say")
      ->check(CLI::Range(std::int64_t{1}, model::kMaxLinearSize).description(""))
      ->type_name("K");
  command->add_flag("--fuse", options.fuse,
                    "Give one kernel to a layer's queries, keys and values, and one to its gate and up");
  command->add_flag("--partial", options.partial, "End with status 0, not 1, if no kernel takes some of the weights");
  command->add_flag("--force", options.force, "Replace SPEC even if import did not write it, or it was edited since");
  command.examples({"import model.gguf -o model.json", "import checkpoint/ -o model.json --max-m 64 --tp 8"});
  return command;
}

Command declare_schema(CLI::App& app, Options& options) {
  Command command{app, options, "schema", "Print the JSON Schema of specs, for editors and validators"};
  command.examples({"schema > ptxgen.schema.json"});
  return command;
}

Exit generate_from_specs(const Options& options) {
  const std::vector<Spec> specs = read_selected(options);
  std::vector<BundleSource> sources(specs.size());
  std::ranges::transform(specs, sources.begin(), source_of);
  return generate(sources, options);
}

Exit dispatch(int argc, char** argv) {
  CLI::App app{"Turns JSON shape specs into PTX kernels.", "ptxgen"};
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", "ptxgen " PTXGEN_VERSION, "Print the version and exit");
  Options options;
  Command{app, options}.examples({"generate model.json -o kernels", "verify model.json", "generate --help"});

  // In the order of the help.
  const auto commands = std::to_array<std::pair<Command, Exit (*)(const Options&)>>({
      {declare_generate(app, options), generate_from_specs},
      {declare_explain(app, options), explain},
      {declare_run(app, options), run},
      {declare_verify(app, options), [](const Options& given) { return verify(given); }},
      {declare_bench(app, options), [](const Options& given) { return bench(given); }},
      {declare_report(app, options), report_card},
      {declare_tune(app, options), [](const Options& given) { return tune(given); }},
      {declare_import(app, options), import_model},
      {declare_schema(app, options), [](const Options&) { return schema(); }},
  });

  return parse_and_run(app, argc, argv, [&] {
    for (const auto& [command, execute] : commands) {
      if (command->parsed()) return execute(options);
    }
    std::fputs(app.help().c_str(), stderr);
    return Exit::BadInput;
  });
}

}  // namespace
}  // namespace ptxgen::generator

int main(int argc, char** argv) {
  return ptxgen::generator::exit_status_of([&] { return ptxgen::generator::dispatch(argc, argv); });
}
