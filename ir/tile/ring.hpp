// A pipeline from global to shared memory. Producer warps fill its stages in turn, and consumer warps drain them in
// the same order. Each stage has two barriers:
//
//     full   completes when every producer's copies have landed
//     empty  completes when every consumer has read them
#pragma once

#include <functional>

#include "ptxgen/tile/lane_copy.hpp"
#include "ptxgen/tile/shared.hpp"

namespace ptxgen::tile {

inline constexpr int kBarrierBytes = 8;

/// Whose stores a wait must show.
enum class Scope : std::uint8_t { Block, Cluster };

/// Waits, in a loop that is labelled `name`, until the mbarrier's phase of that parity is complete.
void wait_for_phase(dsl::Kernel& k, const char* name, const dsl::Ptr& barrier, const dsl::U32& parity,
                    Scope scope = Scope::Block);

struct RingShape {
  int stages = 2;
  int stage_bytes = 0;
  int producers = 1;         ///< Warps.
  int consumers = 1;         ///< Warps.
  bool bulk_copies = false;  ///< Every producer calls `Stage::copy_in_bulk` once for each stage.
  bool lane_copies = false;  ///< Producers may call `Stage::copy_async`.

  /// The most stages whose copies are under way at once. More than memory can serve only wait in its queues, where
  /// they delay every other load.
  int in_flight = stages;

  bool lane_stores = false;  ///< Producers may store what they loaded, from any alignment.

  /// The blocks of a cluster that fill each other's stages, and so wait for each other's consumers.
  int blocks = 1;
  /// Teams of `consumers` warps each, which take the stages in turn. It divides `stages`.
  int teams = 1;
  /// Whether lanes, and not bulk copies alone, bring what warpgroup MMAs read.
  bool lanes_fill_tiles = !bulk_copies;

  int bytes() const;
};

/// Whether other blocks will read the same bytes, so that they should stay in L2.
enum class Reuse : std::uint8_t { None, Likely };

/// A stage while it is being filled.
class Stage {
 public:
  using BulkCopy = std::function<void(const dsl::Ptr& to, const dsl::Ptr& from, const dsl::U32& bytes)>;

  Stage(dsl::Kernel& kernel, const RingShape& shape, const dsl::Ptr& memory, const dsl::Ptr& full)
      : k_(kernel), shape_(shape), memory_(memory), full_(full) {}

  dsl::Kernel& kernel() const { return k_; }
  const RingShape& shape() const { return shape_; }
  const dsl::Ptr& memory() const { return memory_; }

  /// Runs `issue` in one lane, with a function that starts a copy. Together they must move `total_bytes`.
  void copy_in_bulk(const dsl::U32& total_bytes, const std::function<void(const BulkCopy&)>& issue) const;

  /// Runs `issue` in one lane. The tensor copies that land in this stage must bring `total_bytes`.
  void expect_tensors(int total_bytes, const std::function<void()>& issue) const;

  /// The box at `corner`, whose innermost coordinate is first. It lands in every block of the ring.
  void copy_tensor(const dsl::Ptr& to, const dsl::U64& map, const std::vector<dsl::U32>& corner, Reuse reuse) const;

  /// Each lane starts a copy of 4, 8 or 16 aligned bytes, of which only `valid_bytes` are read and the rest become
  /// zeros.
  void copy_async(const dsl::Ptr& to, const dsl::Ptr& from, int bytes, const dsl::U32& valid_bytes,
                  const dsl::Pred& guard) const;

  /// The same for a piece, through registers if the ring has `lane_stores`.
  void copy_piece(const dsl::Ptr& to, const dsl::Ptr& from, const dsl::U32& valid_bytes, const dsl::Pred& guard) const;

  /// What passes through registers is all loaded before any of it is stored.
  void copy(const LaneCopies& copies) const;

 private:
  dsl::Kernel& k_;
  const RingShape& shape_;
  dsl::Ptr memory_;
  dsl::Ptr full_;
};

class Ring {
 public:
  /// `memory` has `shape.bytes()` bytes. The ring may be used after the block's next barrier.
  Ring(dsl::Kernel& kernel, const RingShape& shape, const dsl::Ptr& memory);

  const RingShape& shape() const { return shape_; }

  /// Resets the ring's position to its first stage. Call it after `setmaxnreg`, so that the position is not live across
  /// that instruction, where ptxas might spill it.
  void restart() const;

  /// A producer warp waits until the next stage is free, and starts its share of the copies.
  void fill(const std::function<void(const Stage&)>& copy) const;

  /// A producer warp has filled its last stage.
  void finish_filling() const;

  /// A consumer warp says so before its first stage.
  void join_team(const dsl::U32& team) const;

  /// A full stage that a consumer warp holds.
  struct Held {
    dsl::Ptr memory;
    dsl::U32 index;
  };
  /// A consumer warp waits until the next stage is full.
  Held take() const;
  /// It has issued its last load of the stage. What follows hides the wait for those loads.
  void free(const Held& stage) const { free(finish_loading(stage)); }
  /// The same in two steps, so that work between them hides it too.
  struct Loaded {
    dsl::Ptr empty;
  };
  Loaded finish_loading(const Held& stage) const;
  void free(const Loaded& stage) const { release(stage.empty, true); }
  /// Like `free`, but it waits for no loads. Use it only if all that bulk copies brought was read by warpgroup MMAs,
  /// and those have been waited for.
  void free_after_mmas(const Held& stage) const;

  /// Takes a stage, reads it and frees it.
  void drain(const std::function<void(const dsl::Ptr& stage)>& read) const;

 private:
  friend class RingReader;

  struct Slot {
    dsl::Ptr memory, full, empty;
  };

  Slot slot(const dsl::U32& index) const;

  void advance(const dsl::U32& index, int stride = 1) const;
  void release(const dsl::Ptr& empty, const dsl::Pred& guard) const;

  dsl::Kernel& k_;
  RingShape shape_;
  dsl::Ptr memory_;
  dsl::Var index_;
  dsl::Var lap_parity_;
};

/// A consumer warp whose reads are asynchronous, so that it still holds one stage when it takes the next. Only
/// warpgroup MMAs may read what bulk copies brought, and they must have been waited for before a stage is freed.
class RingReader {
 public:
  explicit RingReader(const Ring& ring) : ring_(ring), newest_(ring.k_, 0), earlier_(ring.k_, 0) {}

  const Ring& ring() const { return ring_; }

  /// Waits until the next stage is full.
  dsl::Ptr take() const;

  /// Frees the stage before the newest, if there was one. Call it once after each `take`.
  void free_earlier() const;

  /// Frees the newest stage, if it holds one, and starts afresh.
  void free_newest() const;

 private:
  void free(const dsl::Var& held) const;

  const Ring& ring_;
  dsl::Var newest_, earlier_;  ///< Addresses of empty barriers, or 0.
};

}  // namespace ptxgen::tile
