#include <optional>
#include <span>

#include <fmt/format.h>

#include "generator/bytes.hpp"
#include "generator/cli/run_arguments.hpp"
#include "generator/cli/selection.hpp"
#include "generator/error.hpp"
#include "generator/files.hpp"
#include "generator/npy.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

using model::OperandRole;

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
  if (kernel.weights.empty()) return std::nullopt;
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
void launch(const LoadedKernel& kernel, const LaunchSettings& settings, const runtime::Bank* bank,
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
  kernel.launch(
      plan,
      {.operands = buffers, .bank = bank, .workspace = workspace.buffer(), .scalars = std::span{settings.scalars}});
  kernel.context().synchronize();
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!is_written(files[i].operand.role)) continue;
    memories[i].download(std::as_writable_bytes(std::span{files[i].contents}));
  }
}

void write_outputs(std::vector<OperandFile>& files, const Assignments& paths) {
  FileTransaction transaction;
  for (OperandFile& file : files) {
    if (!is_written(file.operand.role)) continue;
    file.path = paths.at(file.operand.name);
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
  const LaunchSettings settings = read_settings(kernel, options);
  const std::vector<model::Layout> layouts = model::operand_layouts(kernel, settings.values);
  const auto paths = operand_files(kernel, options);

  std::vector<OperandFile> files;
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    OperandFile& file = files.emplace_back(OperandFile{kernel.operands[i], layouts[i]});
    if (file.operand.role == OperandRole::Output) continue;
    file.path = paths.inputs.at(file.operand.name);
    file.read();
  }
  for (OperandFile& file : files) {
    if (file.operand.role == OperandRole::Output) file.contents.assign(file.layout.bytes, static_cast<char>(kPoison));
  }

  const Device device{options.device};
  const ptx::Target& target = *runnable_targets(spec, options, device).back();
  const std::optional<runtime::Bank> bank = admit_weights(device, kernel, settings.values, files);
  launch(device.load(kernel, emit(problem, target, spec.pins_of(problem, target))), settings, bank ? &*bank : nullptr,
         files);
  write_outputs(files, paths.outputs);
  fmt::print(stderr, "ran {} for {} on {}\n", kernel.name, target.name, device.name());
  return Exit::Done;
}

}  // namespace ptxgen::generator
