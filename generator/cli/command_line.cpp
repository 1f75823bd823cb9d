#include "generator/cli/command_line.hpp"

#include <cstdio>
#include <exception>
#include <new>

#include "generator/dsl/program.hpp"
#include "generator/error.hpp"
#include "runtime/model/error.hpp"

namespace ptxgen::generator {
namespace {

constexpr const char* kExitStatuses =
    "Exit status: 0 done, 1 a difference was found, 2 bad usage or input, 3 the device or system failed.";

Exit report(const char* message, Exit status) {
  std::fflush(stdout);
  std::fprintf(stderr, "ptxgen: %s\n", message);
  return status;
}

Exit run_and_report(const std::function<Exit()>& command) {
  try {
    const Exit status = command();
    const bool printed = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
    return printed ? status : report("cannot write to standard output", Exit::Failure);
  } catch (const InputError& error) {
    return report(error.what(), Exit::BadInput);
  } catch (const model::Error& error) {
    return report(error.what(), error.is_bad_input() ? Exit::BadInput : Exit::Failure);
  } catch (const std::bad_alloc&) {
    return report("out of memory", Exit::Failure);
  } catch (const std::exception& error) {
    return report(error.what(), Exit::Failure);
  }
}

}  // namespace

void Command::examples(std::initializer_list<const char*> lines) {
  std::string footer = "Examples:\n";
  for (const char* arguments : lines) footer += std::string{"  ptxgen "} + arguments + '\n';
  app_->footer(footer + '\n' + kExitStatuses);
}

void Command::outputs() {
  app_->add_option("-o,--output", options_.folder, "The folder to write to")->required()->type_name("DIR");
  targets();
  app_->add_option_function<std::vector<std::string>>(
          "--emit",
          [&options = options_](const std::vector<std::string>& kinds) {
            for (const std::string& kind : kinds) (kind == "c" ? options.emit_c : options.emit_cubin) = true;
          },
          "Also write <spec>.h and <spec>.c, which embed the code and need only the driver; or machine code from ptxas")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->transform(CLI::IsMember({"c", "cubin"}, CLI::ignore_case).description(""))
      ->type_name("c|cubin");
  CLI::Option* const check =
      app_->add_flag("--check", options_.check, "Write nothing; report changed, missing and orphaned files");
  app_->add_flag("--list-outputs", options_.list_outputs, "Write nothing; print the paths that would be written")
      ->excludes(check);
  app_->add_option("--depfile", options_.depfile, "Also write which files were read, for Make, Ninja or CMake")
      ->type_name("FILE");
}

Exit parse_and_run(CLI::App& app, int argc, char** argv, const std::function<Exit()>& command) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Exit::Done : Exit::BadInput;
  }
  return command();
}

int exit_status_of(const std::function<Exit()>& program) { return static_cast<int>(run_and_report(program)); }

namespace {

Exit generate_from_program(int argc, char** argv, const std::vector<dsl::Definition>& kernels) {
  CLI::App app{"Writes this program's kernels to DIR/NAME/, as ptxgen generate does with a spec's."};
  Options options;
  Command command{app, options};
  command.outputs();
  command.jobs("Emit this many kernels at a time, on as many threads; the default is 1");
  std::optional<std::string> name;
  app.add_option("--name", name, "The bundle's name; the default is the program's")->type_name("NAME");
  app.footer(kExitStatuses);
  return parse_and_run(app, argc, argv, [&] {
    // A program's own state need not be safe for threads.
    options.jobs = options.jobs.value_or(1);
    BundleSource source = source_of_program(argv[0], kernels, options.targets);
    source.name = name.value_or(source.name);
    if (source.name.empty() || source.name.find('/') != std::string::npos)
      throw InputError("--name must be the name of a folder, with no /");
    return generate({source}, options);
  });
}

}  // namespace
}  // namespace ptxgen::generator

int ptxgen::dsl::generate(int argc, char** argv, const std::vector<Definition>& kernels) {
  return generator::exit_status_of([&] { return generator::generate_from_program(argc, argv, kernels); });
}
