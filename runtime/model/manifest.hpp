// All that a launch needs, as data.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptxgen/model/expression.hpp"
#include "runtime/model/element.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::model {

enum class OperandRole : std::uint8_t { Input, Weight, Output, InOut };

/// Whether a kernel writes such an operand. It also reads one that is `InOut`.
constexpr bool is_written(OperandRole role) { return role == OperandRole::Output || role == OperandRole::InOut; }

/// What a kernel expects of its pointers unless its spec says otherwise.
inline constexpr std::int64_t kDefaultAlignment = 16;

struct Operand {
  std::string name;
  OperandRole role = OperandRole::Input;
  Element element = Element::F32;
  std::vector<Expr> shape;    ///< In values.
  std::vector<Expr> strides;  ///< In values, one per axis.
  std::int64_t alignment = kDefaultAlignment;
  bool may_be_output = false;  ///< This input may have the very address of the last operand, which has its layout.
};

/// What cuTensorMapEncodeTiled needs besides an address. Axes are listed innermost first.
struct TensorMap {
  int element_bytes = 1;      ///< 1, 2, 4 or 8.
  std::vector<Expr> shape;    ///< In elements.
  std::vector<Expr> strides;  ///< In bytes, for each axis but the first.
  std::vector<int> box;       ///< In elements.
  int swizzle = 0;            ///< 0, 32, 64 or 128.
};

/// One kernel parameter.
struct Argument {
  enum class Kind : std::uint8_t { Operand, Workspace, U32, U64, Scalar };

  Kind kind = Kind::Operand;
  int operand = 0;  ///< An index into the kernel's operands, or for Kind::Scalar into its scalars.
  Expr value;       ///< A pointer's offset in bytes, or the integer.
  /// With this, a pointer is passed as the 128 bytes of a map of the tensor that starts there.
  std::optional<TensorMap> tensor_map;

  bool is_pointer() const { return kind == Kind::Operand || kind == Kind::Workspace; }
};

/// One launch. It is skipped if its grid is empty.
struct Step {
  std::string entry;
  std::array<Expr, 3> grid{1, 1, 1};
  std::array<int, 3> block{1, 1, 1};
  int shared_bytes = 0;
  /// The entry waits for the previous kernel itself, having read only weights, so it may be launched as a
  /// programmatic dependent if those are constant.
  bool dependent_launch = false;
  std::vector<Argument> arguments;
};

/// An index that runs from 0 to `count` - 1. Grids and arguments may use it by name.
struct Loop {
  std::string name;
  Expr count;
};

struct Variant {
  Expr guard = 1;
  std::string route;     ///< The skeleton: "plain", "skinny".
  std::string schedule;  ///< For people.
  Expr workspace_bytes;
  std::vector<Step> steps;
  /// The steps run once for every combination of these indices, of which the last changes fastest.
  std::vector<Loop> loops;
};

/// Machine code of a whole PTX file. The PTX serves wherever it is missing, differs from this or does not load.
struct Cubin {
  std::string file;  ///< Relative to the manifest.
  std::uint64_t hash = 0;
};

/// A kernel's code for one target. A plan is the first variant whose guard holds.
struct Code {
  std::string target;
  std::string file;     ///< Relative to the manifest.
  int ptx_version = 0;  ///< 10 * major + minor.
  std::vector<Variant> variants;
  std::int64_t bytes = 0;  ///< Of the file. `stamp` sets this and `hash`.
  std::uint64_t hash = 0;
  std::optional<Cubin> cubin;
};

/// The geometry of a linear's weights, by which they are admitted. Its weight operands are the format's
/// planes, and then those of a gate.
struct Weights {
  WeightFormat format;
  Expr n;
  Expr k;
  std::int64_t matrices = 1;
  bool gated = false;
};

/// The `op` of a kernel that a user wrote in the DSL.
inline constexpr std::string_view kCustomOp = "custom";

struct Kernel {
  std::string name;
  std::string op;
  std::vector<std::string> tensors;
  std::vector<Variable> variables;
  std::vector<Operand> operands;
  std::vector<Weights> weights;  ///< In the order of their operands. If there are several, each is one matrix.
  std::vector<Code> code;
  /// If the output only rearranges the first operand: the strides, one for each of its axes, with which that operand's
  /// memory already is the output.
  std::optional<std::vector<Expr>> view;
  /// Names of numbers that are given at launch and are no part of a plan.
  std::vector<std::string> scalars;
  Element scalar_element = Element::F32;  ///< Or F64.
  /// What a linear does besides multiplying, in order, each with its parameters: "bias", "swiglu limit=7".
  std::vector<std::string> stages;
};

struct Manifest {
  std::vector<Kernel> kernels;
};

inline constexpr std::string_view kManifestFile = "manifest.json";

/// The version that is written, and the oldest that is read.
inline constexpr int kManifestVersion = 4;
inline constexpr int kOldestManifestVersion = 2;

/// What every driver allows a kernel, padding included.
inline constexpr std::size_t kMaxParameterBytes = 4096;
inline constexpr std::size_t kMaxArguments = kMaxParameterBytes / sizeof(std::uint64_t);

inline constexpr std::size_t kTensorMapBytes = 128;
inline constexpr std::size_t kMaxTensorRank = 5;
/// Of a mapped tensor's address and strides, and of the rows of its box.
inline constexpr int kTensorAlignment = 16;
/// The `kind` of an argument with a tensor map, as manifests spell it.
inline constexpr std::string_view kTensorMapKind = "tensor_map";

/// A C identifier, as the names in specs and manifests are.
bool is_identifier(std::string_view name);

/// As in manifests.
std::string_view name_of(OperandRole role);
std::string_view name_of(Argument::Kind kind);

/// A target's name, taken apart: "sm_90a" is {90, true}. Of two that a device can run, the greater is the better.
struct Architecture {
  int capability = 0;  ///< 10 * major + minor.
  bool exact = false;

  bool runs_on(int device) const { return exact ? device == capability : device >= capability; }
  auto operator<=>(const Architecture&) const = default;
};
std::optional<Architecture> parse_target(std::string_view target);

/// 64-bit FNV-1a. It shows up accidents; it is no signature.
std::uint64_t content_hash(std::string_view text);

/// The hash that a manifest holds of its own text. It passes over white space, and over the first `own_digits`.
std::uint64_t manifest_hash(std::string_view json, std::string_view own_digits);

/// Records in `code` the size and hash of its file.
void stamp(Code& code, std::string_view ptx);

/// Throws Status::BadBundle, naming the place as a JSON pointer, unless all that a launch relies on holds.
void validate(const Manifest& manifest);
/// The same for all of a kernel but its code.
void validate_interface(const Kernel& kernel);

/// ASCII, and the same bytes on every host. Validates first, so that nothing is written that cannot be read.
std::string to_json(const Manifest& manifest);

/// What to do with a manifest that is valid but no longer matches its own hash.
enum class Edits : std::uint8_t { Refuse, Accept };

/// Reads strictly, and validates. Throws Status::BadBundle.
Manifest parse_manifest(std::string_view json, Edits edits = Edits::Refuse);

}  // namespace ptxgen::model
