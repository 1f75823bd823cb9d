#include "ptxgen/ptx/instructions.hpp"

#include <map>
#include <unordered_map>

namespace ptxgen::ptx {
namespace {

using enum Type;

/// In a row's slots, the type of the form and its vector length.
constexpr Type kOwnType = None;
constexpr int kOwnWidth = 0;
constexpr int kHalfOfWidth = -1;

constexpr Slot out(Type type = kOwnType, int count = 1) { return {Role::Result, type, count}; }
constexpr Slot in(Type type = kOwnType, int count = 1) { return {Role::Source, type, count}; }
constexpr Slot reg(Type type = kOwnType, int count = 1) { return {Role::Register, type, count}; }
constexpr Slot kImmediate{Role::Immediate, U32};
constexpr Slot kSelectors{Role::Immediate, U16, 2};
constexpr Slot kLoneWord{Role::Register, B32, 1, true};
constexpr Slot kGlobal{Role::GlobalAddress, U64};
constexpr Slot kShared{Role::SharedAddress, U32};

struct Since {
  int sm = 75;
  int ptx_version = 63;
  bool exact = false;
};

/// `$t` in the spelling stands for each of `types`, `$w` for each of `widths`, and `$v` for its vector suffix.
struct Row {
  Op op;
  std::string_view spelling;
  std::vector<Type> types;
  std::vector<Slot> slots;
  Effect effect = Effect::None;
  Since since = {};
  Type source = None;
  std::vector<int> widths = {1};
};

std::vector<Row> rows() {
  using enum Op;
  constexpr Effect kPure = Effect::None, kCollective = Effect::Collective, kRead = Effect::Read, kWrite = Effect::Write;
  const std::vector<Type> integers{U32, S32, U64, S64}, numbers{U32, S32, U64, S64, F32}, logical{Pred, B32, B64};
  const std::vector<Type> narrow{U8, U16}, untyped{None};
  const std::vector<Slot> unary{out(), in()}, binary{out(), in(), in()}, ternary{out(), in(), in(), in()};
  const std::vector<Slot> compare{out(Pred), in(), in()}, shift{out(), in(), in(U32)};
  const std::vector<Slot> shuffle{out(), reg(), in(), kImmediate, kImmediate};
  const std::vector<Slot> mma{out(kOwnType, 4), reg(B32, 4), reg(B32, 2), reg(kOwnType, 4)};
  const std::vector<Slot> half_mma{out(kOwnType, 4), reg(B32, 2), kLoneWord, reg(kOwnType, 4)};
  const std::vector<Slot> quarter_mma{out(S32, 2), kLoneWord, kLoneWord, reg(S32, 2)};
  // For A and then B: a register of scales, and which of its bytes and of a quad's lanes supply them.
  std::vector<Slot> scaled_mma = mma;
  scaled_mma.insert(scaled_mma.end(), {reg(B32), kSelectors, reg(B32), kSelectors});
  const std::vector<Slot> doubles{out(F64, 4), reg(F64, 4), reg(F64, 2), reg(F64, 4)};
  const std::vector<Slot> bulk{kShared, kGlobal, in(U32), kShared, reg(B64)}, wait{out(Pred), kShared, in(U32)};
  const std::vector<int> vectors{1, 2, 4}, ranks{2, 3, 4, 5};

  constexpr Since kHopper{90, 80, true}, kBlackwell{120, 87, true};
  constexpr Slot kMap{Role::TensorMap, U64}, kAt{Role::Coordinates, U32, kOwnWidth};
  constexpr Slot kSums{Role::Accumulator, F32, kHalfOfWidth};
  std::vector<int> columns;
  for (int n = 8; n <= 256; n += 8) columns.push_back(n);
  // The immediates: whether to add to the sums, the signs of A and B, and whether each that is in shared memory and
  // has 16 bits is transposed.
  const std::vector<Slot> from_registers{kSums, reg(B32, 4), reg(B64), kImmediate, kImmediate, kImmediate, kImmediate};
  const std::vector<Slot> shared_bytes{kSums, reg(B64), reg(B64), kImmediate, kImmediate, kImmediate};
  std::vector<Slot> shared_halves = shared_bytes;
  shared_halves.insert(shared_halves.end(), 2, kImmediate);

  // clang-format off
  return {
    {Move,        "mov.$t",  {Pred, B16, B32, B64}, unary},
    {Pack,        "mov.$t",  {B32}, {out(), reg(B16, 2)}},
    {Unpack,      "mov.$t",  {B32}, {out(B16, 2), reg()}},
    {Pack,        "mov.$t",  {B64}, {out(), reg(B32, 2)}},
    {Unpack,      "mov.$t",  {B64}, {out(B32, 2), reg()}},
    {UnpackBytes, "mov.$t",  {B32}, {out(B8, 4), reg()}, kPure, kBlackwell},
    {Select,      "selp.$t", {B16, B32, B64}, {out(), in(), in(), reg(Pred)}},
    {ToGlobal,    "cvta.to.global.$t", {U64}, {out(), reg()}},
    {ParameterAddress, "mov.$t",        {U64}, {out(), {Role::ParamName}}, kPure, {90, 80}},
    {FromParameter,    "cvta.param.$t", {U64}, {out(), reg()}, kPure, {75, 77}},
    {MapToBlock,       "mapa.shared::cluster.$t", {U32}, {out(), reg(), in()}, kPure, {90, 78}},
    {Convert,     "cvt.$t.u32",     {U64, U16}, {out(), reg(U32)}, kPure, {}, U32},
    {Convert,     "cvt.$t.s32",     {S64},   {out(), reg(S32)}, kPure, {}, S32},
    {Convert,     "cvt.$t.u64",     {U32},   {out(), reg(U64)}, kPure, {}, U64},
    {Convert,     "cvt.$t.u16",     {U32},   {out(), reg(U16)}, kPure, {}, U16},
    {Convert,     "cvt.rn.$t.u32",  {F32},   {out(), reg(U32)}, kPure, {}, U32},
    {Convert,     "cvt.rn.$t.s32",  {F32},   {out(), reg(S32)}, kPure, {}, S32},
    {Convert,     "cvt.rni.$t.f32", {S32},   {out(), reg(F32)}, kPure, {}, F32},
    {Convert,     "cvt.$t.f32",     {F64},   {out(), reg(F32)}, kPure, {}, F32},
    {Convert,     "cvt.rn.$t.f64",  {F32},   {out(), reg(F64)}, kPure, {}, F64},
    {Convert,     "cvt.$t.f16",     {F32},   {out(), reg(F16)}, kPure, {}, F16},
    {Convert,     "cvt.rn.$t.f32",  {F16},   {out(), reg(F32)}, kPure, {}, F32},
    {Convert,     "cvt.rn.$t.f32",  {BF16},  {out(), reg(F32)}, kPure, {80, 70}, F32},
    {ConvertPair, "cvt.rn.$t.f32",  {F16x2, BF16x2}, {out(), in(F32), in(F32)}, kPure, {80, 70}, F32},
    {ConvertPair, "cvt.rn.$t.e2m1x2", {F16x2}, {out(), reg(B8)}, kPure, kBlackwell, E2M1},

    {Add,       "add.$t",      integers, binary},
    {Add,       "add.rn.$t",   {F32, F64}, binary},
    {Sub,       "sub.$t",      integers, binary},
    {Sub,       "sub.rn.$t",   {F32}, binary},
    {Mul,       "mul.lo.$t",   integers, binary},
    {Mul,       "mul.rn.$t",   {F32, F64}, binary},
    {MulTowardZero, "mul.rz.$t", {F32}, binary},
    {MulHigh,   "mul.hi.$t",   {U32, U64}, binary},
    {MulWide,   "mul.wide.$t", {U32}, {out(U64), in(), in()}},
    {Fma,       "fma.rn.$t",   {F32, F64}, ternary},
    {Fma,       "fma.rn.$t",   {F16x2}, {out(), reg(), reg(), reg()}},
    {Fma,       "fma.rn.$t",   {BF16x2}, {out(), reg(), reg(), reg()}, kPure, {80, 70}},
    {Div,       "div.$t",      {U32, U64}, binary},
    {Div,       "div.rn.$t",   {F32}, binary},
    {Min,       "min.$t",      numbers, binary},
    {Max,       "max.$t",      numbers, binary},
    {Max,       "max.$t",      {BF16x2}, {out(), reg(), reg()}, kPure, {80, 70}},
    {Abs,       "abs.$t",      {F32}, unary},
    {Abs,       "abs.$t",      {BF16x2}, {out(), reg()}, kPure, {80, 70}},
    {Neg,       "neg.$t",      {F32, F64}, unary},
    {Equal,     "setp.eq.$t",  numbers, compare},
    {Equal,     "setp.eq.$t",  {F64}, compare},
    {NotEqual,  "setp.ne.$t",  integers, compare},
    {NotEqual,  "setp.neu.$t", {F32}, compare},
    {Less,      "setp.lt.$t",  numbers, compare},
    {LessEqual, "setp.le.$t",  numbers, compare},

    {Reciprocal,  "rcp.approx.ftz.$t",   {F32}, unary},
    {InverseRoot, "rsqrt.approx.ftz.$t", {F32}, unary},
    {Exp2,        "ex2.approx.ftz.$t",   {F32}, unary},
    {Log2,        "lg2.approx.ftz.$t",   {F32}, unary},
    {Tanh,        "tanh.approx.$t",      {F32}, unary, kPure, {75, 70}},

    {And,        "and.$t",  logical, binary},
    {Or,         "or.$t",   logical, binary},
    {Xor,        "xor.$t",  logical, binary},
    {Not,        "not.$t",  logical, unary},
    {ShiftLeft,  "shl.$t",  {B32, B64}, shift},
    {ShiftRight, "shr.$t",  integers, shift},
    {Lop3,       "lop3.$t", {B32}, {out(), in(), in(), in(), kImmediate}},
    {CountOnes,  "popc.$t", {B32}, unary},
    {Permute,    "prmt.$t", {B32}, ternary},

    {ShuffleXor,   "shfl.sync.bfly.$t", {B32}, shuffle, kCollective},
    {ShuffleIndex, "shfl.sync.idx.$t",  {B32}, shuffle, kCollective},
    {VoteAny,      "vote.sync.any.$t",  {Pred}, {out(), reg(), kImmediate}, kCollective},
    {Elect,        "elect.sync", untyped, {{Role::ElectResult, Pred}, kImmediate}, kCollective, {90, 80}},

    {MmaM8N8K16,  "mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32",      {S32}, quarter_mma, kCollective, {75, 65}, U8},
    {MmaM8N8K16,  "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32",      {S32}, quarter_mma, kCollective, {75, 65}, S8},
    {MmaM16N8K8,  "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64",    {F64}, doubles,  kCollective, {90, 78}, F64},
    {MmaM16N8K8,  "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32",    {F32}, half_mma, kCollective, {75, 65}, F16},
    {MmaM16N8K16, "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",   {F32}, mma,      kCollective, {80, 70}, F16},
    {MmaM16N8K16, "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", {F32}, mma,      kCollective, {80, 70}, BF16},
    {MmaM16N8K16, "mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32",     {S32}, half_mma, kCollective, {80, 70}, S8},
    {MmaM16N8K32, "mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32",     {S32}, mma,      kCollective, {80, 70}, U8},
    {MmaM16N8K32, "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32",     {S32}, mma,      kCollective, {80, 70}, S8},
    {MmaM16N8K32, "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32", {F32}, mma,      kCollective, {89, 84}, E4M3},
    {MmaScaled,   "mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.e4m3.e4m3.f32.ue8m0",
                  {F32}, scaled_mma, kCollective, kBlackwell, E4M3},
    {MmaScaled,   "mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.e2m1.e4m3.f32.ue8m0",
                  {F32}, scaled_mma, kCollective, kBlackwell, E2M1},

    {WarpgroupMma,       "wgmma.mma_async.sync.aligned.m64n$wk16.f32.bf16.bf16", {F32}, from_registers, kWrite, kHopper, BF16, columns},
    {WarpgroupMma,       "wgmma.mma_async.sync.aligned.m64n$wk16.f32.f16.f16",   {F32}, from_registers, kWrite, kHopper, F16,  columns},
    {WarpgroupMmaShared, "wgmma.mma_async.sync.aligned.m64n$wk16.f32.bf16.bf16", {F32}, shared_halves,  kWrite, kHopper, BF16, columns},
    {WarpgroupMmaShared, "wgmma.mma_async.sync.aligned.m64n$wk16.f32.f16.f16",   {F32}, shared_halves,  kWrite, kHopper, F16,  columns},
    {WarpgroupMmaShared, "wgmma.mma_async.sync.aligned.m64n$wk32.f32.e4m3.e4m3", {F32}, shared_bytes,   kWrite, kHopper, E4M3, columns},
    {WarpgroupFence,     "wgmma.fence.sync.aligned",        untyped, {}, kWrite, kHopper},
    {WarpgroupCommit,    "wgmma.commit_group.sync.aligned", untyped, {}, kWrite, kHopper},
    {WarpgroupWait,      "wgmma.wait_group.sync.aligned",   untyped, {kImmediate}, kWrite, kHopper},
    {RaiseRegisters,     "setmaxnreg.inc.sync.aligned.u32", untyped, {kImmediate}, kWrite, kHopper},
    {LowerRegisters,     "setmaxnreg.dec.sync.aligned.u32", untyped, {kImmediate}, kWrite, kHopper},

    // Narrow accesses extend into, or truncate from, a 32-bit register.
    {LoadParam,    "ld.param.$t",       {B32, B64}, {out(), {Role::ParamAddress}}},
    {LoadGlobal,   "ld.global.$t",      narrow, {out(U32), kGlobal}, kRead},
    {LoadGlobal,   "ld.global$v.$t",    {B32}, {out(kOwnType, kOwnWidth), kGlobal}, kRead, {}, None, vectors},
    {LoadReadOnly, "ld.global.nc.$t",   narrow, {out(U32), kGlobal}, kRead},
    {LoadReadOnly, "ld.global.nc$v.$t", {B32}, {out(kOwnType, kOwnWidth), kGlobal}, kRead, {}, None, vectors},
    {LoadShared,   "ld.shared.$t",      narrow, {out(U32), kShared}, kRead},
    {LoadShared,   "ld.shared$v.$t",    {B32}, {out(kOwnType, kOwnWidth), kShared}, kRead, {}, None, vectors},
    {StoreGlobal,  "st.global.$t",      narrow, {kGlobal, reg(U32)}, kWrite},
    {StoreGlobal,  "st.global$v.$t",    {B32}, {kGlobal, reg(kOwnType, kOwnWidth)}, kWrite, {}, None, vectors},
    {StoreShared,  "st.shared.$t",      narrow, {kShared, reg(U32)}, kWrite},
    {StoreShared,  "st.shared$v.$t",    {B32}, {kShared, reg(kOwnType, kOwnWidth)}, kWrite, {}, None, vectors},

    {PeekGlobal,     "ld.relaxed.gpu.global.$t", {B32}, {out(), kGlobal}, kRead},
    {PrefetchGlobal, "prefetch.global.L2", untyped, {kGlobal}, kWrite},

    {StoreToBlock, "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32", untyped, {kShared, reg(B32, 4), kShared}, kWrite, {90, 81}},
    {LoadMatrices,            "ldmatrix.sync.aligned.m8n8.x4.shared.b16",       untyped, {out(B32, 4), kShared}, kRead, {75, 65}},
    {LoadMatricesTransposed,  "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16", untyped, {out(B32, 4), kShared}, kRead, {75, 65}},
    {StoreMatrices,           "stmatrix.sync.aligned.m8n8.x4.shared.b16",       untyped, {kShared, reg(B32, 4)}, kWrite, {90, 78}},
    {StoreMatricesTransposed, "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16", untyped, {kShared, reg(B32, 4)}, kWrite, {90, 78}},

    // The immediate is the copy's size. The last operand says how many of those bytes are read; the rest become zeros.
    {CopyAsync,        "cp.async.cg.shared.global", untyped, {kShared, kGlobal, kImmediate, in(U32)}, kWrite, {80, 70}},
    {CopyAsyncCached,  "cp.async.ca.shared.global", untyped, {kShared, kGlobal, kImmediate, in(U32)}, kWrite, {80, 70}},
    {CopyAsyncArrive,  "cp.async.mbarrier.arrive.noinc.shared.b64", untyped, {kShared}, kWrite, {80, 70}},
    {CopyAsyncCommit,  "cp.async.commit_group", untyped, {}, kWrite, {80, 70}},
    {CopyAsyncWait,    "cp.async.wait_group", untyped, {kImmediate}, kWrite, {80, 70}},
    {CopyAsyncWaitAll, "cp.async.wait_all", untyped, {}, kWrite, {80, 70}},
    {CopyBulk,         "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint", untyped, bulk, kWrite, {90, 80}},
    {CopyBulkToBlock,  "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.L2::cache_hint", untyped, bulk, kWrite, {90, 86}},
    {EvictFirstPolicy, "createpolicy.fractional.L2::evict_first.$t", {B64}, {out()}, kPure, {80, 74}},

    {LoadTensor,           "cp.async.bulk.tensor.$wd.shared::cluster.global.tile.mbarrier::complete_tx::bytes", untyped,
                           {kShared, kMap, kAt, kShared}, kWrite, kHopper, None, ranks},
    {LoadTensorWithPolicy, "cp.async.bulk.tensor.$wd.shared::cluster.global.tile.mbarrier::complete_tx::bytes.L2::cache_hint", untyped,
                           {kShared, kMap, kAt, kShared, reg(B64)}, kWrite, kHopper, None, ranks},
    {LoadTensorToCluster,  "cp.async.bulk.tensor.$wd.shared::cluster.global.tile.mbarrier::complete_tx::bytes.multicast::cluster", untyped,
                           {kShared, kMap, kAt, kShared, reg(B16)}, kWrite, kHopper, None, ranks},
    {StoreTensor,          "cp.async.bulk.tensor.$wd.global.shared::cta.tile.bulk_group", untyped, {kMap, kAt, kShared}, kWrite, kHopper, None, ranks},
    {StoreCommit,          "cp.async.bulk.commit_group",    untyped, {}, kWrite, {90, 80}},
    {StoreWaitRead,        "cp.async.bulk.wait_group.read", untyped, {kImmediate}, kWrite, {90, 80}},
    {StoreWait,            "cp.async.bulk.wait_group",      untyped, {kImmediate}, kWrite, {90, 80}},
    {PrefetchTensorMap,    "prefetch.tensormap",            untyped, {kMap}, kWrite, {90, 80}},

    {Barrier,              "bar.sync",      untyped, {in(U32), kImmediate}, kWrite},
    {WarpBarrier,          "bar.warp.sync", untyped, {kImmediate}, kWrite},
    {FenceProxyAsync,      "fence.proxy.async.shared::cta", untyped, {}, kWrite, {90, 80}},
    {MbarrierInit,         "mbarrier.init.shared.b64",   untyped, {kShared, in(U32)}, kWrite, {80, 70}},
    {MbarrierArrive,       "mbarrier.arrive.shared.b64", untyped, {{Role::Discard}, kShared}, kWrite, {80, 71}},
    {MbarrierArriveExpect, "mbarrier.arrive.expect_tx.shared::cta.b64", untyped, {{Role::Discard}, kShared, in(U32)}, kWrite, {90, 80}},
    {MbarrierTestWait,     "mbarrier.test_wait.parity.shared.b64",      untyped, wait, kWrite, {80, 71}},
    {MbarrierTryWait,      "mbarrier.try_wait.parity.shared::cta.b64",  untyped, wait, kWrite, {90, 78}},
    {MbarrierTryWaitInCluster, "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64", untyped, wait, kWrite, {90, 80}},
    {MbarrierArriveInCluster, "mbarrier.arrive.shared::cluster.b64", untyped, {{Role::Discard}, kShared}, kWrite, {90, 80}},
    {FenceMbarrierInit,    "fence.mbarrier_init.release.cluster", untyped, {}, kWrite, {90, 80}},
    {ClusterArrive,        "barrier.cluster.arrive.aligned",   untyped, {}, kWrite, {90, 78}},
    {ClusterWait,          "barrier.cluster.wait.aligned",     untyped, {}, kWrite, {90, 78}},
    {GridWait,             "griddepcontrol.wait",              untyped, {}, kWrite, {90, 78}},
    {GridLaunchDependents, "griddepcontrol.launch_dependents", untyped, {}, kWrite, {90, 78}},

    {Branch, "bra", untyped, {{Role::Label}}, Effect::Control},
    {Return, "ret", untyped, {}, Effect::Control},
  };
  // clang-format on
}

void substitute(std::string& text, std::string_view placeholder, std::string_view replacement) {
  if (const auto at = text.find(placeholder); at != std::string::npos)
    text.replace(at, placeholder.size(), replacement);
}

Form expand(const Row& row, Type type, int width) {
  Form form{{row.op, type, row.source, width},
            std::string{row.spelling},
            row.slots,
            row.effect,
            row.since.sm,
            row.since.ptx_version,
            row.since.exact};
  substitute(form.spelling, "$w", std::to_string(width));
  substitute(form.spelling, "$t", name(type));
  substitute(form.spelling, "$v", width == 1 ? "" : ".v" + std::to_string(width));
  for (Slot& slot : form.slots) {
    if (slot.type == kOwnType) slot.type = type;
    if (slot.count == kOwnWidth) slot.count = width;
    if (slot.count == kHalfOfWidth) slot.count = width / 2;
  }
  return form;
}

struct FormTable {
  std::vector<Form> forms;
  std::map<Opcode, const Form*> by_opcode;
  std::unordered_map<std::string_view, std::vector<const Form*>> by_spelling;

  FormTable() {
    for (const Row& row : rows()) {
      for (const Type type : row.types) {
        for (const int width : row.widths) forms.push_back(expand(row, type, width));
      }
    }
    for (const Form& form : forms) {
      by_opcode.emplace(form, &form);
      by_spelling[form.spelling].push_back(&form);
    }
  }
};

const FormTable& table() {
  static const FormTable instance;
  return instance;
}

}  // namespace

bool opens_bracket(const Slot& slot) {
  return slot.role == Role::GlobalAddress || slot.role == Role::SharedAddress || slot.role == Role::ParamAddress ||
         slot.role == Role::TensorMap;
}

bool closes_bracket(const Form& form, const Slot& slot) {
  if (slot.role == Role::TensorMap) return &slot == &form.slots.back();
  return opens_bracket(slot) || slot.role == Role::Coordinates;
}

std::span<const Form> forms() { return table().forms; }

const Form* find_form(const Opcode& opcode) {
  const auto found = table().by_opcode.find(opcode);
  return found == table().by_opcode.end() ? nullptr : found->second;
}

std::span<const Form* const> forms_spelled(std::string_view spelling) {
  const auto found = table().by_spelling.find(spelling);
  return found == table().by_spelling.end() ? std::span<const Form* const>{} : found->second;
}

}  // namespace ptxgen::ptx
