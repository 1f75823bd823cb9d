// What every operation's emitter needs around its kernels: their interface, and the module that holds them.
#pragma once

#include <unordered_map>

#include "emitters/kit/entry.hpp"
#include "emitters/kit/job.hpp"

namespace ptxgen::emitters {

/// Adds the launch variable if the extent is ranged, and gives the extent's expression.
model::Expr declare(model::Kernel& kernel, const std::string& name, const Extent& extent, std::int64_t min,
                    std::int64_t multiple_of = 1);

/// A row-major operand, aligned to its element.
model::Operand matrix(std::string name, model::OperandRole role, model::Element element, const model::Expr& rows,
                      const model::Expr& columns, std::optional<std::int64_t> stride = {});

/// A dense input of one axis.
model::Operand list(std::string name, model::Element element, const model::Expr& count);

/// "k = 4096" or "k <= 4096".
std::string to_string(const std::string& name, const Extent& extent);

/// Puts the variant's guard and schedule into the entry's head comment.
void label(ptx::Entry& entry, const model::Variant& variant);

class ModuleBuilder {
 public:
  ModuleBuilder(const std::string& title, const ptx::Target& target);

  /// Adds a variant of one step.
  void add(model::Variant variant, Launchable launchable);

  /// Adds a variant of any number of steps. Steps with equal code share an entry.
  void add(model::Variant variant, std::vector<Launchable> launchables);

  Emitted finish();

 private:
  Emitted emitted_;
  std::unordered_map<std::string, std::string> entry_by_code_;
};

/// The module of a kernel that is always one launch. `what` is its operation's account of the problem.
Emitted single_launch(const Job& job, const std::string& what, Launchable launchable);

}  // namespace ptxgen::emitters
