// What a manifest must satisfy beyond its syntax.
#include <algorithm>
#include <bit>
#include <unordered_set>

#include "runtime/model/fail.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::model {
namespace {

constexpr std::array kMaxBlock = {1024, 1024, 64};
constexpr int kMaxThreads = 1024;
constexpr int kMaxBox = 256;

void require(bool condition, const std::string& path, std::string_view key, std::string_view rule) {
  if (!condition) fail(Status::BadBundle, "{}/{}: {}", path, key, rule);
}

/// Calls `check(item, path)` for each item.
template <class Items, class Check>
void check_each(const Items& items, const std::string& path, std::string_view key, Check check) {
  for (std::size_t i = 0; i < items.size(); ++i) check(items[i], fmt::format("{}/{}/{}", path, key, i));
}

bool is_one_of(int value, std::initializer_list<int> valid) { return std::ranges::count(valid, value) != 0; }

std::size_t parameter_bytes(const std::vector<Argument>& arguments, Element scalar) {
  constexpr std::size_t kMapAlignment = 64;
  std::size_t end = 0;
  for (const Argument& argument : arguments) {
    const bool is_double = argument.kind == Argument::Kind::Scalar && scalar == Element::F64;
    const std::size_t plain = argument.is_pointer() || argument.kind == Argument::Kind::U64 || is_double ? 8 : 4;
    end += -end % (argument.tensor_map ? kMapAlignment : plain);
    end += argument.tensor_map ? kTensorMapBytes : plain;
  }
  return end;
}

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

/// A file in the bundle's folder or below it. A bundle must not make its reader open, or remove, anything else.
bool stays_in_folder(const std::string& file) {
  const std::string path = "/" + file + "/";
  return std::ranges::all_of(file, [](char c) { return c >= ' ' && c <= '~' && c != '\\'; }) &&
         path.find("//") == std::string::npos && path.find("/./") == std::string::npos &&
         path.find("/../") == std::string::npos;
}

/// Such as "slice[2]" or "in0.strides[1]". Generated names take these forms, which no name from a spec can.
bool is_indexed_name(std::string_view name) {
  constexpr std::string_view kMember = ".strides";
  const std::size_t bracket = name.find('[');
  std::string_view stem = name.substr(0, bracket);
  if (stem.ends_with(kMember)) stem.remove_suffix(kMember.size());
  if (bracket == std::string_view::npos || !is_identifier(stem)) return false;
  const std::string_view index = name.substr(bracket + 1);
  return index.size() > 1 && index.find_first_not_of("0123456789") == index.size() - 1 && index.back() == ']';
}

/// Names that must differ from one another.
class Names {
 public:
  void add(const std::string& name, const std::string& path, std::string_view key = "name") {
    require(is_identifier(name), path, key, "must be a C identifier");
    claim(name, path, key);
  }

  /// A name that expressions may use.
  void add_variable(const std::string& name, const std::string& path) {
    require(is_identifier(name) || is_indexed_name(name), path, "name",
            "must be a C identifier, or of the form slice[2] or in0.strides[1]");
    require(name != kSmCount, path, "name", "is reserved");
    claim(name, path, "name");
  }

 private:
  void claim(const std::string& name, const std::string& path, std::string_view key) {
    require(seen_.insert(name).second, path, key, "is already in use");
  }

  std::unordered_set<std::string_view> seen_;
};

class KernelRules {
 public:
  explicit KernelRules(const Kernel& kernel) : kernel_(kernel) {}

  /// Gives the names that the kernel's loops may not take.
  Names check_interface(const std::string& path) const {
    Names variables;
    check_each(kernel_.variables, path, "variables", [&](const Variable& variable, const std::string& at) {
      variables.add_variable(variable.name, at);
      require(variable.min <= variable.max, at, "max", "is less than min");
      require(variable.multiple_of > 0, at, "multiple_of", "must be positive");
    });
    require(kernel_.scalar_element == Element::F32 || kernel_.scalar_element == Element::F64, path, "scalar_element",
            "must be f32 or f64");
    for (std::size_t i = 0; i < kernel_.scalars.size(); ++i) {
      variables.add(kernel_.scalars[i], path, fmt::format("scalars/{}", i));
    }
    Names operands;
    check_each(kernel_.operands, path, "operands", [&](const Operand& operand, const std::string& at) {
      operands.add(operand.name, at);
      check_operand(operand, at);
    });
    if (!kernel_.weights.empty()) check_weight_operands(path);
    if (kernel_.view) check_view(*kernel_.view, path);
    return variables;
  }

  void check(const std::string& path) const {
    const Names variables = check_interface(path);
    Names targets;
    require(!kernel_.code.empty(), path, "code", "must not be empty");
    check_each(kernel_.code, path, "code", [&](const Code& code, const std::string& at) {
      require(parse_target(code.target).has_value(), at, "target", "must be a target such as sm_80 or sm_90a");
      targets.add(code.target, at, "target");
      check_code(code, variables, at);
    });
  }

 private:
  /// `launching` is the variant, if `expr` is in one of its grids or arguments. Only those may use its loops and
  /// `sm_count`: sizes must be known with no GPU, and results must not depend on the card.
  void check_names(const Expr& expr, const std::string& path, std::string_view key,
                   const Variant* launching = nullptr) const {
    if (const auto* node = expr.operation()) {
      check_names(node->left, path, key, launching);
      check_names(node->right, path, key, launching);
    } else if (const std::string* name = expr.name(); name && *name == kSmCount) {
      require(launching != nullptr, path, key, "only grids and arguments may use sm_count");
    } else if (name && std::ranges::count(kernel_.variables, *name, &Variable::name) == 0) {
      if (launching && std::ranges::count(launching->loops, *name, &Loop::name) != 0) return;
      fail(Status::BadBundle, "{}/{}: the kernel has no variable '{}'", path, key, *name);
    }
  }

  void check_operand(const Operand& operand, const std::string& path) const {
    for (const Expr& extent : operand.shape) check_names(extent, path, "shape");
    for (const Expr& stride : operand.strides) check_names(stride, path, "strides");
    require(operand.strides.size() == operand.shape.size(), path, "strides", "must have one stride for each axis");
    const ElementInfo& element = info(operand.element);
    require(element.block_values == 1 || (!operand.strides.empty() && operand.strides.back().constant() == 1), path,
            "strides", "must end in 1 for a packed element");
    require(
        operand.alignment >= element.alignment && std::has_single_bit(static_cast<std::uint64_t>(operand.alignment)),
        path, "alignment", "must be a power of two, and at least the element's");
  }

  void check_weight_operands(const std::string& path) const {
    std::vector<Element> expected;
    for (const Weights& weights : kernel_.weights) {
      check_names(weights.n, path, "weights/n");
      check_names(weights.k, path, "weights/k");
      require(is_valid(weights.format), path, "weights", "the format cannot have these scales");
      require(weights.matrices > 0, path, "weights/matrices", "must be positive");
      require(weights.matrices == 1 || kernel_.weights.size() == 1, path, "weights_of_parts",
              "must be one matrix each");
      for (int set = 0; set < (weights.gated ? 2 : 1); ++set) {
        for (const Plane& plane : weights.format.planes()) expected.push_back(plane.element);
      }
    }
    std::vector<Element> found;
    for (const Operand& operand : kernel_.operands) {
      if (operand.role == OperandRole::Weight) found.push_back(operand.element);
    }
    require(found == expected, path, "weights",
            "the weight operands must be the format's planes in their order, and again for a gate");
  }

  void check_view(const std::vector<Expr>& view, const std::string& path) const {
    for (const Expr& stride : view) check_names(stride, path, "view");
    const std::vector<Operand>& operands = kernel_.operands;
    require(operands.size() == 2 && operands[0].role == OperandRole::Input && operands[1].role == OperandRole::Output &&
                operands[0].element == operands[1].element,
            path, "view", "needs one input, then one output of the same element");
    require(view.size() == operands[1].shape.size(), path, "view", "must have one stride for each axis of the output");
  }

  void check_code(const Code& code, const Names& variables, const std::string& path) const {
    require(stays_in_folder(code.file) && code.file.ends_with(".ptx"), path, "file",
            "must be a relative ASCII path to a .ptx file, without '.' or '..' in it");
    require(!code.cubin || (stays_in_folder(code.cubin->file) && code.cubin->file.ends_with(".cubin")), path,
            "cubin/file", "must be a relative ASCII path to a .cubin file, without '.' or '..' in it");
    require(code.bytes > 0, path, "bytes", "must be positive");
    require(code.ptx_version >= 10 && code.ptx_version < 1000, path, "ptx_version", "must be 10 * major + minor");
    require(!code.variants.empty(), path, "variants", "must not be empty");
    check_each(code.variants, path, "variants", [&](const Variant& variant, const std::string& at) {
      check_names(variant.guard, at, "guard");
      check_names(variant.workspace_bytes, at, "workspace_bytes");
      Names in_scope = variables;
      check_each(variant.loops, at, "loops", [&](const Loop& loop, const std::string& in) {
        in_scope.add_variable(loop.name, in);
        check_names(loop.count, in, "count");
      });
      check_each(variant.steps, at, "steps",
                 [&](const Step& step, const std::string& in) { check_step(step, variant, in); });
    });
  }

  void check_step(const Step& step, const Variant& variant, const std::string& path) const {
    Names().add(step.entry, path, "entry");
    for (std::size_t axis = 0; axis < step.grid.size(); ++axis) {
      check_names(step.grid[axis], path, "grid", &variant);
      require(step.block[axis] > 0 && step.block[axis] <= kMaxBlock[axis], path, "block", "is outside CUDA's limits");
    }
    require(step.block[0] * step.block[1] * step.block[2] <= kMaxThreads, path, "block", "has over 1024 threads");
    require(step.shared_bytes >= 0, path, "shared_bytes", "must not be negative");
    require(step.arguments.size() <= kMaxArguments, path, "arguments", "has too many entries");
    require(parameter_bytes(step.arguments, kernel_.scalar_element) <= kMaxParameterBytes, path, "arguments",
            "take over 4096 bytes");
    check_each(step.arguments, path, "arguments", [&](const Argument& argument, const std::string& at) {
      check_argument(argument, variant, argument.tensor_map ? at + "/address" : at);
      if (argument.tensor_map) check_tensor_map(argument, variant, at);
    });
  }

  void check_argument(const Argument& argument, const Variant& variant, const std::string& path) const {
    check_names(argument.value, path, argument.is_pointer() ? "offset" : "value", &variant);
    const auto among = [&](const auto& items) { return argument.operand >= 0 && argument.operand < std::ssize(items); };
    require(argument.kind != Argument::Kind::Operand || among(kernel_.operands), path, "index",
            "the kernel has no such operand");
    require(argument.kind != Argument::Kind::Scalar || among(kernel_.scalars), path, "index",
            "the kernel has no such scalar");
  }

  /// Those of the driver's limits that depend on no size. A plan checks the rest.
  void check_tensor_map(const Argument& argument, const Variant& variant, const std::string& path) const {
    const auto& [element_bytes, shape, strides, box, swizzle] = *argument.tensor_map;
    require(argument.is_pointer(), path, "address", "must be in an operand or the workspace");
    require(
        argument.kind != Argument::Kind::Operand || kernel_.operands[argument.operand].alignment >= kTensorAlignment,
        path, "address", "must be in an operand that is aligned to 16 bytes");
    require(is_one_of(element_bytes, {1, 2, 4, 8}), path, "element_bytes", "must be 1, 2, 4 or 8");
    require(!shape.empty() && shape.size() <= kMaxTensorRank, path, "shape", "must have 1 to 5 axes");
    require(strides.size() == shape.size() - 1, path, "strides", "must have one stride for each axis but the first");
    for (const Expr& extent : shape) check_names(extent, path, "shape", &variant);
    for (const Expr& stride : strides) check_names(stride, path, "strides", &variant);
    require(box.size() == shape.size(), path, "box", "must have one extent for each axis");
    for (const int extent : box) require(extent > 0 && extent <= kMaxBox, path, "box", "must have extents of 1 to 256");
    const int row_bytes = box[0] * element_bytes;
    require(row_bytes % kTensorAlignment == 0, path, "box", "must have rows of a multiple of 16 bytes");
    require(is_one_of(swizzle, {0, 32, 64, 128}), path, "swizzle", "must be 0, 32, 64 or 128");
    require(swizzle == 0 || row_bytes <= swizzle, path, "box", "must have rows no longer than the swizzle");
  }

  const Kernel& kernel_;
};

}  // namespace

bool is_identifier(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, is_word_character) && (name[0] < '0' || name[0] > '9');
}

void validate(const Manifest& manifest) {
  Names names;
  check_each(manifest.kernels, "", "kernels", [&](const Kernel& kernel, const std::string& path) {
    names.add(kernel.name, path);
    KernelRules(kernel).check(path);
  });
}

void validate_interface(const Kernel& kernel) {
  Names().add(kernel.name, "");
  KernelRules(kernel).check_interface("");
}

}  // namespace ptxgen::model
