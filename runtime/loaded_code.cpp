#include "runtime/loaded_code.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "runtime/model/plan.hpp"
#include "runtime/model/requirements.hpp"
#include "runtime/parallel.hpp"
#include "runtime/ptx_compiler.hpp"

namespace ptxgen::runtime {
namespace {

/// Of text. Starting the compiler would take longer than compiling less.
constexpr std::size_t kLeastPieceBytes = 32 << 10;

/// Each takes about 40 MB, and a container may have far less of a large host than it can see.
constexpr int kMostThreads = 16;

}  // namespace

LoadedCode::LoadedCode(const Context& context, const Bundle& bundle, const model::Kernel& kernel,
                       const model::Code& code, CodeCache cache)
    : context_(context),
      bundle_(bundle),
      kernel_(kernel),
      code_(code),
      cache_(std::move(cache)),
      entries_(entries_of(bundle.ptx(code))),
      variants_(code.variants.size()) {
  const DeviceInfo device = context.device();
  card_ = model::parse_target(code.target).value().exact ? code.target : fmt::format("sm_{}", device.capability);
  compiler_ = fmt::format("{} {}", card_, device.driver_version);
  for (const PtxEntry& entry : entries_) {
    if (pieces_.empty() || pieces_.back().bytes >= kLeastPieceBytes) pieces_.emplace_back().entries = {&entry, 0};
    Piece& piece = pieces_.back();
    piece.entries = {piece.entries.data(), piece.entries.size() + 1};
    piece.bytes += entry.text.size();
    piece_of_entry_[entry.name] = &piece;
  }
}

void LoadedCode::load(std::span<LoadedCode* const> all, Rows rows) {
  // The largest go first, so that all threads end at about the same time.
  std::multimap<std::size_t, std::pair<LoadedCode*, Piece*>, std::greater<>> by_size;
  for (LoadedCode* code : all) {
    const std::vector<std::size_t> variants = code->missing_variants(rows);
    if (variants.empty() || code->load_whole_file()) continue;
    std::set<Piece*> pieces;
    for (const std::size_t variant : variants) {
      for (const model::Step& step : code->code_.variants[variant].steps) {
        Piece* const piece = code->piece_of_entry_.at(step.entry);
        if (pieces.insert(piece).second) by_size.emplace(piece->bytes, std::pair{code, piece});
      }
    }
  }
  std::vector<std::pair<LoadedCode*, Piece*>> tasks;
  tasks.reserve(by_size.size());
  for (const auto& [bytes, task] : by_size) tasks.push_back(task);
  std::atomic<bool> compiled = false;
  for_each_index(tasks.size(), std::min(usable_cores(), kMostThreads), [&](std::size_t i) {
    if (tasks[i].first->load(*tasks[i].second)) compiled = true;
  });
  if (compiled) all.front()->cache_.trim();
  for (LoadedCode* code : all) {
    for (const std::size_t variant : code->missing_variants(rows)) code->find_functions(variant);
  }
}

bool LoadedCode::has(Rows rows) const { return missing_variants(rows).empty(); }

const std::vector<LoadedCode::Step>* LoadedCode::steps_of(std::size_t variant) const {
  return variants_.at(variant).is_loaded ? &variants_[variant].steps : nullptr;
}

std::vector<std::size_t> LoadedCode::missing_variants(Rows rows) const {
  std::vector<std::size_t> missing;
  for (std::size_t i = 0; i < variants_.size(); ++i) {
    const auto serves = [&](std::int64_t m) { return may_serve_rows(kernel_, code_, i, m); };
    if (!variants_[i].is_loaded && (!rows || std::ranges::any_of(*rows, serves))) missing.push_back(i);
  }
  return missing;
}

bool LoadedCode::load_whole_file() {
  const std::lock_guard lock(mutex_);
  if (const std::string* const cubin = bundle_.cubin(code_); cubin && !whole_file_ && !entries_.empty())
    whole_file_ = try_to_load(*cubin, entries_.front());
  return whole_file_ != nullptr;
}

bool LoadedCode::load(Piece& piece) {
  const std::lock_guard lock(piece.mutex);
  if (piece.module) return false;
  const std::string ptx = with_only(bundle_.ptx(code_), entries_, piece.entries);
  const std::uint64_t key = model::content_hash(compiler_ + ptx);
  if (const auto cubin = cache_.find(key)) piece.module = try_to_load(*cubin, piece.entries.front());
  if (piece.module) return false;
  if (const auto cubin = compile(context_.driver(), ptx, card_)) {
    piece.module = try_to_load(*cubin, piece.entries.front());
    if (piece.module) cache_.keep(key, *cubin);
  }
  if (!piece.module) piece.module = std::make_shared<Module>(context_, code_, ptx);
  return true;
}

std::shared_ptr<Module> LoadedCode::try_to_load(const std::string& cubin, const PtxEntry& entry) const try {
  auto module = std::make_shared<Module>(context_, code_, cubin);
  // A driver that loads lazily may look at the code only now.
  module->function(std::string{entry.name}, 0);
  return module;
} catch (const Error&) {
  return nullptr;
}

void LoadedCode::find_functions(std::size_t variant) {
  const std::lock_guard lock(mutex_);
  if (variants_[variant].is_loaded) return;
  const auto shared_bytes = model::shared_bytes_by_entry(code_);
  std::vector<Step> steps;
  for (const model::Step& step : code_.variants[variant].steps) {
    Module* const module = (whole_file_ ? whole_file_ : piece_of_entry_.at(step.entry)->module).get();
    steps.push_back({module->function(step.entry, shared_bytes.at(step.entry)), module});
  }
  variants_[variant].steps = std::move(steps);
  variants_[variant].is_loaded = true;
}

}  // namespace ptxgen::runtime
