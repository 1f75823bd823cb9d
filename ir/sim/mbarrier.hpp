#pragma once

#include <array>
#include <optional>
#include <string>

#include "ir/sim/ordering.hpp"

namespace ptxgen::sim {

/// An mbarrier's counts, and what each of its phases publishes to those who wait for it.
class Mbarrier {
 public:
  static constexpr int kBytes = 8;

  Mbarrier(int agent, std::uint32_t count, Event initialised);

  Event initialised() const { return initialised_; }
  /// The first fence.mbarrier_init by the thread that initialised it.
  std::optional<Event> initialisation_fence() const { return initialisation_fence_; }
  void fence_initialisation(Event fence) {
    if (fence.agent == initialised_.agent && !initialisation_fence_) initialisation_fence_ = fence;
  }

  Event end_of_last_phase() const { return {agent_, phase_}; }
  Event end_of_this_phase() const { return {agent_, phase_ + 1}; }

  /// Arriving threads release into this before they arrive.
  Clock& arrivals() { return arrivals_; }
  const Clock& published() const { return published_; }

  /// A wait sees what other blocks stored only if it has the cluster's scope.
  void note_remote_store() { remote_stores_[phase_ % 2] = true; }
  bool published_remote_stores() const { return remote_stores_[(phase_ + 1) % 2]; }

  void arrive(std::uint32_t expected_bytes);
  void complete_bytes(std::uint32_t bytes);
  bool has_passed(std::uint32_t parity) const;

  /// What the current phase still waits for, in words.
  std::string describe() const;

 private:
  void add_bytes(std::int64_t bytes);
  void advance_if_complete();

  int agent_;
  Event initialised_;
  std::optional<Event> initialisation_fence_;
  std::uint32_t count_;
  std::uint32_t missing_arrivals_;
  std::int64_t missing_bytes_ = 0;  ///< Negative while copies are ahead of their announcement.
  std::int32_t phase_ = 0;
  std::array<bool, 2> remote_stores_{};  ///< By the parity of the phase.
  Clock arrivals_;
  Clock published_;
};

}  // namespace ptxgen::sim
