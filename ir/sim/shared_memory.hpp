// A block's shared memory, which remembers who last wrote each part and who has read it since.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "ir/sim/addresses.hpp"
#include "ir/sim/ordering.hpp"

namespace ptxgen::sim {

/// An instruction as one thread of the cluster runs it.
struct Site {
  int thread = 0;
  int line = 0;
};

enum class Writer : std::uint8_t { Nothing, Store, AsyncStore, Copy, BulkCopy, Mbarrier };

class SharedMemory {
 public:
  /// Every write covers whole cells of `cell_bytes`, a power of two, so one record for each cell is exact.
  SharedMemory(const Ordering& ordering, int warps, std::uint32_t base, std::uint32_t bytes, int cell_bytes);

  std::uint32_t base() const { return base_; }

  /// Starts a new block.
  void reset();

  // Each checks the access and returns where its bytes are.
  const std::byte* read(Site site, std::uint32_t address, std::uint32_t bytes);
  /// A read of at most one chunk through the asynchronous proxy, which may go on until `done`.
  const std::byte* read_async(Site site, std::uint32_t address, std::uint32_t bytes, Event done);
  /// A copy's bytes may be filled in at once, since nobody can look at them before `done`.
  std::byte* write(Site site, std::uint32_t address, std::uint32_t bytes, Writer writer, Event done);

  void check_bounds(std::uint32_t address, std::uint32_t bytes) const;

  /// Notes an access that the block must outlive. Copies and asynchronous reads note themselves.
  void must_outlive(Site site, Event done);
  bool has_anything_to_outlive() const { return !to_outlive_.empty(); }
  std::optional<Site> access_in_flight(const Clock& seen) const;

 private:
  struct Cell {
    Event written;
    int line = 0;
    std::int16_t thread = 0;
    Writer writer = Writer::Nothing;
    std::uint32_t reading_warps = 0;
  };

  /// A warp's latest reads of a cell; valid only while the cell lists the warp.
  struct Reads {
    LaneMask lanes;
    std::int32_t time;
    int line;
  };

  struct Access {
    Event event;
    Site site;
  };

  [[noreturn]] void refuse_unordered(std::uint32_t cell, const char* verb) const;
  void check_reads_are_over(std::uint32_t cell, int thread, Writer writer, const char* verb);
  void check_async_reads_are_over(std::uint32_t offset, std::uint32_t bytes, int thread, const char* verb);
  void check_written(std::uint32_t cell, int thread) const;
  void check_fenced(std::uint32_t cell, int thread, const char* verb) const;
  void keep_older_reads(std::uint32_t cell, int warp, const Reads& reads);

  const Ordering& ordering_;
  std::uint32_t base_;
  int first_warp_;
  int cell_shift_;
  std::vector<std::byte> data_;
  std::vector<Cell> cells_;
  std::unique_ptr<Reads[]> reads_;  ///< By warp, then cell.
  /// By cell and thread: the rare reads that a warp's later ones displaced without being ordered after them.
  std::map<std::pair<std::uint32_t, int>, Access> older_reads_;
  std::vector<std::vector<Access>> async_reads_;  ///< By chunk, the latest of each agent. Empty until the first.
  std::vector<Access> to_outlive_;                ///< By agent.
};

}  // namespace ptxgen::sim
