// The commands of docs/commands.md. Each prints to standard output, and throws if it cannot do its job.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "emitters/operations.hpp"
#include "generator/bundle.hpp"
#include "generator/check/device.hpp"
#include "generator/spec/spec.hpp"

namespace ptxgen::generator {

enum class Exit : std::uint8_t { Done = 0, Difference = 1, BadInput = 2, Failure = 3 };

/// Each command reads the options that it has flags for.
struct Options {
  std::vector<std::string> specs;
  std::vector<std::string> targets;
  std::vector<std::string> kernels;
  std::vector<std::string> inputs;    ///< OPERAND=FILE
  std::vector<std::string> outputs;   ///< OPERAND=FILE
  std::vector<std::string> settings;  ///< NAME=VALUE
  std::vector<std::int64_t> rows;     ///< Values of m.
  std::string folder;
  std::optional<std::string> depfile;
  std::optional<int> jobs;
  std::optional<std::string> model;
  std::string input = "bf16";  ///< The type of x.
  std::optional<std::string> precision;
  std::int64_t max_m = 4096;
  std::int64_t ranks = 1;
  std::optional<std::int64_t> top_k;
  double budget = 300;  ///< Seconds.
  DeviceKind device = DeviceKind::Auto;
  bool emit_c = false;
  bool emit_cubin = false;
  bool check = false;
  bool list_outputs = false;
  bool json = false;
  bool cublas = false;
  bool partial = false;
  bool force = false;
  bool fuse = false;
};

/// Tests give `verify` one that makes mistakes.
using Emitter = emitters::Emitted (*)(const emitters::Problem&, const ptx::Target&, const emitters::Pins&);

Exit explain(const Options& options);
Exit run(const Options& options);
Exit verify(const Options& options, Emitter emit = emitters::emit);
Exit bench(const Options& options);
Exit report_card(const Options& options);
Exit import_model(const Options& options);
Exit schema();

// The same for specs that have been read.
Exit generate(const std::vector<BundleSource>& sources, const Options& options);
Exit verify(const std::vector<Spec>& specs, const Options& options, Emitter emit = emitters::emit);
Exit bench(const std::vector<Spec>& specs, const Options& options);

/// What `report_card` verifies and times.
Spec standard_set();

}  // namespace ptxgen::generator
