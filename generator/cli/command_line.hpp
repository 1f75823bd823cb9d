// What ptxgen shares with the programs that use the DSL: flags, and how an error becomes an exit status.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "generator/cli/commands.hpp"

namespace ptxgen::generator {

/// A command, and the flags that several of them share.
class Command {
 public:
  Command(CLI::App& app, Options& options) : app_(&app), options_(options) {}
  /// A subcommand of `app`.
  Command(CLI::App& app, Options& options, const char* name, const char* summary)
      : app_(app.add_subcommand(name, summary)), options_(options) {}

  CLI::App* operator->() const { return app_; }

  /// Ends the help with these command lines.
  void examples(std::initializer_list<const char*> lines);

  void specs() { app_->add_option("SPEC", options_.specs, "JSON specs")->required()->type_name(""); }
  void spec() { once("SPEC", options_.specs, "", "A JSON spec")->required(); }
  void json() { app_->add_flag("--json", options_.json, "Print JSON"); }
  void targets() {
    repeated("--target", options_.targets, "T", "Use this target in place of the spec's; may be repeated");
  }
  void target() { once("--target", options_.targets, "T", "Use this target, not the spec's best for the device"); }
  void kernels() { repeated("--kernel", options_.kernels, "NAME", "Take only this kernel; may be repeated"); }
  void rows(const char* help) {
    app_->add_option("--m", options_.rows, help)->delimiter(',')->allow_extra_args(false)->type_name("M,M,...");
  }
  void jobs(const char* help) {
    app_->add_option("-j,--jobs", options_.jobs, help)->check(CLI::Range(1, kMostJobs).description(""))->type_name("N");
  }

  /// What `generate` writes, and where.
  void outputs();

  void device() {
    const auto choose = [&options = options_](const std::string& name) {
      options.device = name == "cuda" ? DeviceKind::Cuda : name == "sim" ? DeviceKind::Sim : DeviceKind::Auto;
    };
    app_->add_option_function<std::string>("--device", choose, "auto (the default) is the GPU, or else the simulator")
        ->transform(CLI::IsMember({"auto", "cuda", "sim"}, CLI::ignore_case).description(""))
        ->type_name("auto|cuda|sim");
  }

  /// Takes one value each time, so that a spec may follow it.
  CLI::Option* repeated(const char* flag, std::vector<std::string>& values, const char* type, const char* help) {
    return app_->add_option(flag, values, help)->allow_extra_args(false)->type_name(type);
  }

  CLI::Option* once(const char* flag, std::vector<std::string>& values, const char* type, const char* help) {
    const auto keep = [&values](const std::string& value) { values = {value}; };
    return app_->add_option_function<std::string>(flag, keep, help)->type_name(type);
  }

 private:
  static constexpr int kMostJobs = 4096;

  CLI::App* app_;
  Options& options_;
};

/// Runs `command` once the arguments are parsed, unless they are wrong or ask for help.
Exit parse_and_run(CLI::App& app, int argc, char** argv, const std::function<Exit()>& command);

/// Runs `program`, prints any error that it throws, and gives the exit status.
int exit_status_of(const std::function<Exit()>& program);

}  // namespace ptxgen::generator
