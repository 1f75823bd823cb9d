// A kernel's code in one context. The PTX file is cut into *pieces* of a few entries, so that they compile side by side
// and a variant costs only its own. Each piece comes from the first of these that loads:
//
//     the bundle's cubin of the whole file  ->  the cache  ->  the driver's compiler  ->  the PTX, given to the driver
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "runtime/bundle.hpp"
#include "runtime/code_cache.hpp"
#include "runtime/module.hpp"
#include "runtime/ptx_entries.hpp"

namespace ptxgen::runtime {

/// The values of m that launches will have, or nothing for all.
using Rows = std::optional<std::span<const std::int64_t>>;

/// Any thread may use it.
class LoadedCode {
 public:
  struct Step {
    cu::Function function;
    Module* module;
  };

  /// Loads nothing yet. The arguments but the last must outlive it.
  LoadedCode(const Context& context, const Bundle& bundle, const model::Kernel& kernel, const model::Code& code,
             CodeCache cache);

  /// Loads the variants that these rows need, on several threads. What it has loaded stays so if it throws.
  static void load(std::span<LoadedCode* const> all, Rows rows);

  bool has(Rows rows) const;

  /// Null until the variant is loaded.
  const std::vector<Step>* steps_of(std::size_t variant) const;

 private:
  struct Piece {
    std::span<const PtxEntry> entries;
    std::size_t bytes = 0;
    std::mutex mutex;  ///< Held while it is compiled.
    std::shared_ptr<Module> module;
  };

  struct Variant {
    std::vector<Step> steps;
    std::atomic<bool> is_loaded = false;
  };

  std::vector<std::size_t> missing_variants(Rows rows) const;

  /// Gives whether the bundle's cubin serves.
  bool load_whole_file();
  /// Gives whether it had to be compiled.
  bool load(Piece& piece);
  /// Null unless the driver takes it, and finds that entry in it.
  std::shared_ptr<Module> try_to_load(const std::string& cubin, const PtxEntry& entry) const;
  void find_functions(std::size_t variant);

  const Context& context_;
  const Bundle& bundle_;
  const model::Kernel& kernel_;
  const model::Code& code_;
  CodeCache cache_;
  std::string card_;      ///< As the compiler names it.
  std::string compiler_;  ///< What tells its cubins from those of another card or driver.

  std::vector<PtxEntry> entries_;
  std::deque<Piece> pieces_;
  std::map<std::string_view, Piece*> piece_of_entry_;

  std::mutex mutex_;  ///< Held to write what follows.
  std::shared_ptr<Module> whole_file_;
  std::vector<Variant> variants_;
};

}  // namespace ptxgen::runtime
