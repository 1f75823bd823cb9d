#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <map>
#include <system_error>

#include <fmt/format.h>

#include "generator/bytes.hpp"
#include "generator/cli/selection.hpp"
#include "generator/error.hpp"
#include "generator/files.hpp"
#include "generator/npy.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

using model::OperandRole;
using Assignments = std::map<std::string, std::string>;

/// Takes a flag's NAME=VALUE arguments, which must give each of `names` exactly once.
Assignments assign(const model::Kernel& kernel, std::string_view flag, const std::vector<std::string>& arguments,
                   const std::vector<std::string>& names, std::string_view what) {
  const auto refusal = [&](const std::string& cause) {
    std::string usage;
    for (const std::string& name : names) usage += fmt::format(" {} {}={}", flag, name, what);
    return InputError(fmt::format("{}; kernel \"{}\" takes{}", cause, kernel.name,
                                  names.empty() ? fmt::format(" no {}", flag) : usage));
  };
  Assignments assignments;
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    if (equals == std::string::npos || equals + 1 == argument.size() || std::ranges::count(names, name) == 0) {
      throw refusal(fmt::format("{} {} is not valid", flag, quote(argument)));
    }
    if (!assignments.emplace(name, argument.substr(equals + 1)).second) {
      throw refusal(fmt::format("{} {} is given twice", flag, name));
    }
  }
  for (const std::string& name : names) {
    if (!assignments.contains(name)) throw refusal(fmt::format("{} {} is missing", flag, name));
  }
  return assignments;
}

/// The variables in0.strides[0], in0.strides[1] and so on are set together, as in0.strides.
std::string setting_of(const model::Variable& variable) { return variable.name.substr(0, variable.name.find('[')); }

/// Nothing unless all of `text` is whole numbers between commas.
std::vector<std::int64_t> parse_numbers(std::string_view text) {
  std::vector<std::int64_t> numbers;
  for (const char *at = text.data(), *const last = at + text.size();;) {
    const auto [end, error] = std::from_chars(at, last, numbers.emplace_back());
    if (error != std::errc{} || (end != last && *end != ',')) return {};
    if (end == last) return numbers;
    at = end + 1;
  }
}

float parse_scalar(const std::string& name, std::string_view text) {
  float number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{} && end == text.data() + text.size() && std::isfinite(number)) return number;
  throw InputError(fmt::format("--set {}: found {}; expected a finite number that fits an f32", name, quote(text)));
}

struct Settings {
  std::vector<std::int64_t> values;
  std::vector<float> scalars;
};

Settings read_settings(const model::Kernel& kernel, const Options& options) {
  std::vector<std::string> names(kernel.variables.size());
  std::ranges::transform(kernel.variables, names.begin(), setting_of);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  const std::size_t sizes = names.size();
  names.insert(names.end(), kernel.scalars.begin(), kernel.scalars.end());
  const Assignments settings = assign(kernel, "--set", options.settings, names, "VALUE");
  Settings result;
  for (const std::string& name : std::span(names).first(sizes)) {
    const std::string& text = settings.at(name);
    const std::vector<std::int64_t> numbers = parse_numbers(text);
    if (const auto count = std::ranges::count(kernel.variables, name, setting_of); std::ssize(numbers) != count) {
      throw InputError(
          fmt::format("--set {}: found {}; expected {}", name, quote(text),
                      count == 1 ? "a whole number" : fmt::format("{} whole numbers between commas", count)));
    }
    result.values.insert(result.values.end(), numbers.begin(), numbers.end());
  }
  for (const std::string& name : kernel.scalars) result.scalars.push_back(parse_scalar(name, settings.at(name)));
  return result;
}

void check_not_replaced(const std::string& source, const Assignments& outputs) {
  for (const auto& [name, path] : outputs) {
    std::error_code absent;
    if (!std::filesystem::is_regular_file(path, absent) || !std::filesystem::equivalent(path, source, absent)) continue;
    throw InputError(fmt::format("--out {} would replace {}, which this run reads; name another file", name, source));
  }
}

void check_distinct(const Assignments& outputs) {
  std::map<std::filesystem::path, std::string> names;
  for (const auto& [name, path] : outputs) {
    std::error_code error;
    const auto [other, is_new] =
        names.emplace(std::filesystem::weakly_canonical(std::filesystem::absolute(path), error), name);
    if (is_new || error || std::filesystem::is_character_file(path, error)) continue;
    throw InputError(fmt::format("--out {} and --out {} are both {}; name another file", other->second, name, path));
  }
}

Assignments operand_files(const model::Kernel& kernel, const Options& options) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const model::Operand& operand : kernel.operands) {
    (operand.role == OperandRole::Output ? outputs : inputs).push_back(operand.name);
  }
  Assignments files = assign(kernel, "--in", options.inputs, inputs, "FILE");
  Assignments results = assign(kernel, "--out", options.outputs, outputs, "FILE");
  check_not_replaced(options.specs.front(), results);
  for (const auto& [name, path] : files) check_not_replaced(path, results);
  check_distinct(results);
  files.merge(results);
  return files;
}

/// An operand, and the file that holds it from its lowest addressed element to its highest.
struct OperandFile {
  const model::Operand& operand;
  const model::Layout& layout;
  std::string path;
  std::string contents;

  bool is_npy() const { return lower_case(path).ends_with(".npy"); }
  std::span<const std::byte> bytes() const { return std::as_bytes(std::span{contents}); }

  /// Unless it is dense and row-major, an operand is one flat array.
  ArrayType array_type() const {
    const model::ElementInfo& element = info(operand.element);
    const std::int64_t spanned = layout.bytes / element.block_bytes * element.block_values;
    std::int64_t dense = 1;
    for (std::size_t axis = layout.shape.size(); spanned > 0 && axis-- > 0; dense *= layout.shape[axis]) {
      if (layout.shape[axis] > 1 && layout.strides[axis] != dense) return {operand.element, {spanned}};
    }
    return {operand.element, layout.shape};
  }

  void read() {
    contents = is_npy() ? npy_data(read_file(path), array_type(), path) : read_file(path, layout.bytes);
    if (std::ssize(contents) == layout.bytes) return;
    const std::string found = std::ssize(contents) < layout.bytes ? fmt::to_string(contents.size()) : "more";
    throw InputError(fmt::format("{}: {} is {} [{}] with strides [{}], which takes {} bytes, but the file has {}", path,
                                 operand.name, info(operand.element).name, fmt::join(layout.shape, ", "),
                                 fmt::join(layout.strides, ", "), layout.bytes, found));
  }
};

std::optional<runtime::Bank> admit_weights(const Device& device, const model::Kernel& kernel, model::Values values,
                                           const std::vector<OperandFile>& files) {
  if (!kernel.weights) return std::nullopt;
  model::WeightPlanes planes;
  std::vector<std::string_view> paths;
  for (const OperandFile& file : files) {
    if (file.operand.role != OperandRole::Weight) continue;
    planes.push_back(file.bytes());
    paths.push_back(file.path);
  }
  try {
    return runtime::Bank::admit(device.context(), kernel, values, planes);
  } catch (const model::Error& error) {
    if (error.status() != model::Status::BadWeights) throw;
    throw InputError(fmt::format("{}: {}", fmt::join(paths, ", "), error.what()));
  }
}

/// Replaces the outputs' contents with what the kernel made of them.
void launch(const LoadedKernel& kernel, const Settings& settings, const runtime::Bank* bank,
            std::vector<OperandFile>& files) {
  std::vector<runtime::DeviceMemory> memories;
  std::vector<runtime::Buffer> buffers;
  for (const OperandFile& file : files) {
    const auto bytes = bank && file.operand.role == OperandRole::Weight ? file.bytes().first(0) : file.bytes();
    // Negative strides put element [0, ..., 0] past the start, and it is that which must be aligned.
    const auto origin = static_cast<std::uint64_t>(file.layout.origin);
    const std::uint64_t padding = -origin % file.operand.alignment;
    memories.emplace_back(kernel.context(), padding + bytes.size()).upload(bytes, padding);
    buffers.push_back({memories.back().buffer().address + padding + origin, bytes.size()});
  }
  const model::Plan plan = kernel.plan(settings.values);
  const runtime::DeviceMemory workspace{kernel.context(), static_cast<std::uint64_t>(plan.workspace_bytes)};
  kernel.launch(plan,
                {.operands = buffers, .bank = bank, .workspace = workspace.buffer(), .scalars = settings.scalars});
  kernel.context().synchronize();
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (files[i].operand.role != OperandRole::Output) continue;
    memories[i].download(std::as_writable_bytes(std::span{files[i].contents}));
  }
}

void write_outputs(std::vector<OperandFile>& files) {
  FileTransaction transaction;
  for (OperandFile& file : files) {
    if (file.operand.role != OperandRole::Output) continue;
    if (file.is_npy()) file.contents.insert(0, npy_header(file.array_type()));
    transaction.write(file.path, file.contents);
  }
  transaction.commit();
}

}  // namespace

Exit run(const Options& options) {
  const Spec spec = read_selected(options).front();
  const emitters::Problem& problem = spec.problems.front();
  const model::Kernel kernel = emitters::describe(problem);
  const Settings settings = read_settings(kernel, options);
  const std::vector<model::Layout> layouts = model::operand_layouts(kernel, settings.values);
  const Assignments paths = operand_files(kernel, options);

  std::vector<OperandFile> files;
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    files.push_back({kernel.operands[i], layouts[i], paths.at(kernel.operands[i].name)});
    if (kernel.operands[i].role != OperandRole::Output) files.back().read();
  }
  for (OperandFile& file : files) {
    if (file.operand.role == OperandRole::Output) file.contents.assign(file.layout.bytes, static_cast<char>(kPoison));
  }

  const Device device{options.device};
  const ptx::Target& target = *runnable_targets(spec, options, device).back();
  const std::optional<runtime::Bank> bank = admit_weights(device, kernel, settings.values, files);
  launch(device.load(kernel, emit(problem, target, spec.pins_of(problem, target))), settings, bank ? &*bank : nullptr,
         files);
  write_outputs(files);
  fmt::print(stderr, "ran {} for {} on {}\n", kernel.name, target.name, device.name());
  return Exit::Done;
}

}  // namespace ptxgen::generator
