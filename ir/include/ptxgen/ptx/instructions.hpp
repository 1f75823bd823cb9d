// The instruction table. Each row expands into forms, one per spelling; everything that prints, parses, verifies or
// builds an instruction goes through a form.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ptxgen/ptx/target.hpp"
#include "ptxgen/ptx/type.hpp"

namespace ptxgen::ptx {

// clang-format off
enum class Op : std::uint8_t {
  // Moves and conversions
  Move, Pack, Unpack, UnpackBytes, Select, Convert, ConvertPair, ToGlobal, ParameterAddress, FromParameter, MapToBlock,
  // Arithmetic
  Add, Sub, Mul, MulTowardZero, MulHigh, MulWide, Fma, Div, Min, Max, Abs, Neg,
  Equal, NotEqual, Less, LessEqual,
  // Approximations
  Reciprocal, InverseRoot, Exp2, Log2, Tanh,
  // Bits
  And, Or, Xor, Not, ShiftLeft, ShiftRight, Lop3, Permute, CountOnes,
  // Across a warp
  ShuffleXor, ShuffleIndex, VoteAny, Elect, MmaM8N8K16, MmaM16N8K8, MmaM16N8K16, MmaM16N8K32, MmaScaled,
  // Across a warpgroup
  WarpgroupMma, WarpgroupMmaShared, WarpgroupFence, WarpgroupCommit, WarpgroupWait, RaiseRegisters, LowerRegisters,
  // Memory
  LoadParam, LoadGlobal, LoadReadOnly, LoadShared, StoreGlobal, StoreShared, PeekGlobal, PrefetchGlobal,
  StoreToBlock, LoadMatrices, LoadMatricesTransposed, StoreMatrices, StoreMatricesTransposed,
  // Asynchronous copies
  CopyAsync, CopyAsyncCached, CopyAsyncArrive, CopyAsyncCommit, CopyAsyncWait, CopyAsyncWaitAll,
  CopyBulk, CopyBulkToBlock, EvictFirstPolicy,
  LoadTensor, LoadTensorWithPolicy, LoadTensorToCluster, StoreTensor, StoreCommit, StoreWaitRead, StoreWait,
  PrefetchTensorMap,
  // Synchronisation
  Barrier, WarpBarrier, FenceProxyAsync,
  MbarrierInit, MbarrierArrive, MbarrierArriveExpect, MbarrierTestWait, MbarrierTryWait,
  MbarrierTryWaitInCluster, MbarrierArriveInCluster, FenceMbarrierInit, ClusterArrive, ClusterWait,
  GridWait, GridLaunchDependents,
  // Control
  Branch, Return,
};
// clang-format on

/// What an instruction does besides defining its results.
enum class Effect : std::uint8_t {
  None,        ///< Its results depend on its operands alone.
  Collective,  ///< Also on the other lanes' operands, so the whole warp must run it together.
  Read,        ///< Also on memory.
  Write,       ///< It changes memory or synchronises.
  Control,
};

enum class Role : std::uint8_t {
  Result,
  Source,    ///< A register or an immediate; for Op::Move also a special register or the shared array's address.
  Register,  ///< A source that PTX takes from registers only.
  Immediate,
  Accumulator,  ///< Registers that are both read and written.
  Discard,      ///< The sink `_`.
  ElectResult,  ///< A predicate result, spelled `_|%p`.
  GlobalAddress,
  SharedAddress,
  ParamAddress,
  ParamName,  ///< A parameter itself, for its address.
  TensorMap,  ///< A register with a map's generic address, spelled `[%map]`, or `[%map, {...}]` if coordinates follow.
  Coordinates,  ///< Registers, innermost axis first.
  Label,
};

/// One comma-separated operand. A vector is in braces.
struct Slot {
  Role role = Role::Source;
  Type type = Type::None;
  int count = 1;
  bool always_braced = false;

  bool is_vector() const { return count > 1 || always_braced; }
};

/// What picks a form: `source` is a conversion's or an MMA's input type, `width` a memory access's vector length, a
/// tensor's rank, or the columns of a warpgroup's MMA.
struct Opcode {
  Op op = Op::Return;
  Type type = Type::None;
  Type source = Type::None;
  int width = 1;

  auto operator<=>(const Opcode&) const = default;
};

struct Form : Opcode {
  std::string spelling;
  std::vector<Slot> slots;
  Effect effect = Effect::None;
  int sm = 0;           ///< The lowest capability that has it.
  int ptx_version = 0;  ///< The lowest that has it.
  bool exact = false;   ///< Only the `a` target of that capability has it.

  bool is_on(const Target& target) const { return exact ? target.exact && target.sm == sm : target.sm >= sm; }
};

/// Whether a `[` stands before a slot, and a `]` after one of the form's own. A tensor's coordinates share their map's.
bool opens_bracket(const Slot& slot);
bool closes_bracket(const Form& form, const Slot& slot);

std::span<const Form> forms();

/// Null if the table has no such form.
const Form* find_form(const Opcode& opcode);

/// Several forms can share a spelling and differ in their operands, as `mov.b32` does.
std::span<const Form* const> forms_spelled(std::string_view spelling);

inline bool is_result(Role role) { return role == Role::Result || role == Role::ElectResult; }

}  // namespace ptxgen::ptx
