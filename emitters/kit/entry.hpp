#pragma once

#include <string>

#include "emitters/kit/extent.hpp"
#include "ir/ptx/module.hpp"
#include "ptxgen/dsl/kernel.hpp"
#include "runtime/model/manifest.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::emitters {

using model::kWorkspaceAlignment;

/// An entry and the step that launches it.
struct Launchable {
  ptx::Entry entry;
  model::Step step;
};

inline constexpr int kMostBlocksY = 65535;

/// The argument that points to an operand's first element.
model::Argument place_of(const model::Kernel& interface, const std::string& operand);

inline model::Argument in_workspace(const model::Expr& offset = 0) {
  return {.kind = model::Argument::Kind::Workspace, .value = offset};
}

/// The launch variable `name` if the extent is ranged, else its one value.
model::Expr expression(const std::string& name, const Extent& extent);

/// A kernel builder that gives each parameter its argument in the step, so that the two cannot disagree.
class EntryBuilder : public dsl::Kernel {
 public:
  /// `interface` is the kernel as `describe` gives it.
  EntryBuilder(const model::Kernel& interface, const std::string& name, const ptx::Target& target, int threads);

  /// For an entry whose blocks have different jobs. From here on names are those of `interface`, which has its operands
  /// and scalars in the kernel's order, and parameters end in `suffix`.
  void turn_to(const model::Kernel& interface, std::string suffix);

  /// Weights come back as read-only memory.
  dsl::Ptr operand(const std::string& name);

  model::Element element_of(const std::string& operand) const {
    return interface_->operands[place_of(*interface_, operand).operand].element;
  }

  /// A place within an operand or the workspace, whose offset is a multiple of `offset_alignment`.
  dsl::Ptr pointer(const std::string& name, const model::Argument& place, int offset_alignment);

  dsl::Ptr workspace() { return pointer("workspace", in_workspace(), kWorkspaceAlignment); }

  dsl::U64 tensor_map(const std::string& name, model::Argument place, model::TensorMap map);

  /// An F32 or an F64, as the interface says.
  dsl::Value scalar(const std::string& name);

  /// A constant if `value` is one, else a parameter that is evaluated at launch. `type` is U32 or U64.
  dsl::Value integer(const std::string& name, const model::Expr& value, dsl::Type type);

  /// The same, as a U32 if `max` fits one.
  dsl::Value size(const std::string& name, const model::Expr& value, std::int64_t max);

  /// The launch variable `name` or its fixed value, with what its range says of it.
  dsl::U32 extent(const std::string& name, const Extent& extent);

  Launchable finish(std::array<model::Expr, 3> grid, int shared_bytes = 0);

 private:
  const model::Kernel* interface_;
  std::string suffix_;
  model::Step step_;
};

}  // namespace ptxgen::emitters
