// What an operation's emitter is given besides its problem, and what it gives back.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "emitters/kit/card.hpp"
#include "emitters/kit/pins.hpp"
#include "ir/ptx/module.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::emitters {

struct Job {
  model::Kernel interface;  ///< The kernel as its callers see it: everything but `code`.
  std::int64_t align;       ///< A power of two. Each operand is also aligned to its own element.
  const Card& card;
  Pins pins;  ///< None of them has a refusal.

  const ptx::Target& target() const { return card.target; }
  /// What the names of its entries begin with. The prefix keeps them from being PTX's reserved words.
  std::string entry_prefix() const { return "ptxgen_" + interface.name; }
};

/// One kernel for one target. The module has been verified.
struct Emitted {
  ptx::Module module;
  std::vector<model::Variant> variants;
};

}  // namespace ptxgen::emitters
