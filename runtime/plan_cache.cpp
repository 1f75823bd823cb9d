#include "runtime/plan_cache.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <string_view>

namespace ptxgen::runtime {
namespace {

template <class Item>
std::uint64_t heap_bytes(const std::vector<Item>& items) {
  return items.capacity() * sizeof(Item);
}

std::uint64_t footprint(const model::Plan& plan) {
  std::uint64_t bytes =
      sizeof plan + heap_bytes(plan.operands) + heap_bytes(plan.weights.parts) + heap_bytes(plan.steps);
  for (const model::Layout& layout : plan.operands) bytes += heap_bytes(layout.shape) + heap_bytes(layout.strides);
  for (const model::PlannedStep& step : plan.steps) bytes += heap_bytes(step.arguments) + heap_bytes(step.tensors);
  return bytes;
}

}  // namespace

bool PlanKey::operator==(const PlanKey& other) const {
  return context == other.context && context_id == other.context_id && code == other.code &&
         std::ranges::equal(values, other.values);
}

std::size_t PlanCache::Hash::operator()(const PlanKey& key) const {
  constexpr std::uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;
  std::uint64_t hash = std::hash<const void*>{}(key.code);
  const auto mix = [&](std::uint64_t word) { hash = (hash ^ hash >> 32) * kGoldenRatio + word; };
  mix(std::hash<const void*>{}(key.context));
  for (const std::int64_t value : key.values) mix(value);
  return hash;
}

PlanCache& PlanCache::global() {
  // Never destroyed, so that it outlives the callers' own static objects.
  static auto* const cache = [] {
    const char* const setting = std::getenv("PTXGEN_PLAN_CACHE");
    return new PlanCache(!setting || std::string_view(setting) != "0");
  }();
  return *cache;
}

std::shared_ptr<const model::Plan> PlanCache::find(const PlanKey& key, const std::function<model::Plan()>& build) {
  std::unique_lock lock(mutex_);
  if (const auto found = index_.find(key); found != index_.end()) {
    ++counters_.hits;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->plan;
  }

  lock.unlock();
  const auto start = std::chrono::steady_clock::now();
  auto plan = std::make_shared<const model::Plan>(build());
  const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
  lock.lock();

  ++counters_.builds;
  counters_.build_nanoseconds += time.count();
  // Another thread may have built it meanwhile.
  if (enabled_ && !index_.contains(key)) insert(key, plan);
  return plan;
}

void PlanCache::insert(const PlanKey& key, const std::shared_ptr<const model::Plan>& plan) {
  const std::uint64_t bytes = sizeof(Entry) + sizeof(PlanKey) + key.values.size_bytes() + footprint(*plan);
  if (bytes > limit_) return;
  // It joins the list only after the last step that can throw.
  Entries fresh{{{key.values.begin(), key.values.end()}, key, plan, bytes}};
  fresh.front().key.values = fresh.front().values;
  index_.emplace(fresh.front().key, fresh.begin());
  entries_.splice(entries_.begin(), fresh);
  bytes_ += bytes;
  evict_to_limit();
}

PlanCache::Entries::iterator PlanCache::erase(Entries::iterator entry) {
  bytes_ -= entry->bytes;
  index_.erase(entry->key);
  return entries_.erase(entry);
}

void PlanCache::evict_to_limit() {
  for (; bytes_ > limit_; ++counters_.evictions) erase(std::prev(entries_.end()));
}

void PlanCache::forget(const Context& context, const model::Code& code) {
  const std::lock_guard lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    entry = entry->key.code == &code && entry->key.context == context.handle() ? erase(entry) : std::next(entry);
  }
}

void PlanCache::set_limit(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  limit_ = bytes;
  evict_to_limit();
}

PlanCache::Statistics PlanCache::statistics() const {
  const std::lock_guard lock(mutex_);
  return {counters_, entries_.size(), bytes_};
}

void PlanCache::reset_counters() {
  const std::lock_guard lock(mutex_);
  counters_ = {};
}

}  // namespace ptxgen::runtime
