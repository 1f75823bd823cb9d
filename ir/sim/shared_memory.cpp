#include "ir/sim/shared_memory.hpp"

#include <algorithm>

#include "ir/sim/fault.hpp"

namespace ptxgen::sim {

SharedMemory::SharedMemory(const Ordering& ordering, int warps, std::uint32_t base, std::uint32_t bytes, int cell_bytes)
    : ordering_{ordering},
      base_{base},
      first_warp_{static_cast<int>(rank_of_address(base)) * warps},
      cell_shift_{std::countr_zero(static_cast<unsigned>(cell_bytes))},
      data_(bytes),
      cells_((bytes + cell_bytes - 1) / cell_bytes),
      reads_{std::make_unique_for_overwrite<Reads[]>(cells_.size() * warps)} {}

void SharedMemory::reset() {
  std::ranges::fill(cells_, Cell{});
  older_reads_.clear();
  for (std::vector<Access>& reads : async_reads_) reads.clear();
  to_outlive_.clear();
}

void SharedMemory::check_bounds(std::uint32_t address, std::uint32_t bytes) const {
  if (std::uint64_t{address - base_} + bytes <= data_.size()) return;
  fail(Check::Bounds, "{} bytes at shared offset {} are out of bounds: the block has {} bytes", bytes,
       static_cast<std::int32_t>(address - base_), data_.size());
}

inline void SharedMemory::check_written(std::uint32_t cell, int thread) const {
  const Cell& last = cells_[cell];
  if (last.writer == Writer::Nothing || last.writer == Writer::Mbarrier || !ordering_.precedes(last.written, thread)) {
    refuse_unordered(cell, "reads");
  }
}

const std::byte* SharedMemory::read(Site site, std::uint32_t address, std::uint32_t bytes) {
  check_bounds(address, bytes);
  const std::uint32_t offset = address - base_, last = (offset + bytes - 1) >> cell_shift_;
  const int warp = site.thread / kLanes - first_warp_;
  const Reads mine{kLaneBit[site.thread % kLanes], ordering_.now(site.thread).time, site.line};
  Reads* const warp_reads = reads_.get() + warp * cells_.size();
  for (std::uint32_t index = offset >> cell_shift_; index <= last; ++index) {
    Cell& cell = cells_[index];
    check_written(index, site.thread);
    Reads& reads = warp_reads[index];
    const bool has_read = (cell.reading_warps >> warp & 1) != 0;
    if (has_read && reads.time == mine.time) {
      reads.lanes |= mine.lanes;
      continue;
    }
    if (has_read && reads.lanes != mine.lanes && !ordering_.warp_has_met_since(first_warp_ + warp, reads.time)) {
      keep_older_reads(index, warp, reads);
    }
    reads = mine;
    cell.reading_warps |= 1U << warp;
  }
  return &data_[offset];
}

const std::byte* SharedMemory::read_async(Site site, std::uint32_t address, std::uint32_t bytes, Event done) {
  check_bounds(address, bytes);
  const std::uint32_t offset = address - base_, last = (offset + bytes - 1) >> cell_shift_;
  for (std::uint32_t index = offset >> cell_shift_; index <= last; ++index) {
    check_written(index, site.thread);
    if (cells_[index].writer != Writer::BulkCopy) check_fenced(index, site.thread, "reads");
  }
  async_reads_.resize((data_.size() + kChunkBytes - 1) / kChunkBytes);
  std::vector<Access>& reads = async_reads_[offset / kChunkBytes];
  const auto own = std::ranges::find(reads, done.agent, [](const Access& read) { return read.event.agent; });
  (own == reads.end() ? reads.emplace_back() : *own) = {done, site};
  must_outlive(site, done);
  return &data_[offset];
}

std::byte* SharedMemory::write(Site site, std::uint32_t address, std::uint32_t bytes, Writer writer, Event done) {
  check_bounds(address, bytes);
  const bool is_copy = writer == Writer::Copy || writer == Writer::BulkCopy;
  const char* const verb = is_copy ? "copies to" : "writes";
  const std::uint32_t offset = address - base_, end = (offset + bytes) >> cell_shift_;
  if (!async_reads_.empty()) check_async_reads_are_over(offset, bytes, site.thread, verb);
  for (std::uint32_t index = offset >> cell_shift_; index < end; ++index) {
    Cell& cell = cells_[index];
    if (cell.writer == Writer::Mbarrier || !ordering_.precedes(cell.written, site.thread)) {
      refuse_unordered(index, verb);
    }
    if (cell.reading_warps != 0) check_reads_are_over(index, site.thread, writer, verb);
    if (writer == Writer::BulkCopy && (cell.writer == Writer::Store || cell.writer == Writer::AsyncStore)) {
      check_fenced(index, site.thread, verb);
    }
    cell = {done, site.line, static_cast<std::int16_t>(site.thread), writer};
  }
  if (is_copy || writer == Writer::AsyncStore) must_outlive(site, done);
  return data_.data() + offset;
}

void SharedMemory::must_outlive(Site site, Event done) {
  if (done.agent >= std::ssize(to_outlive_)) to_outlive_.resize(done.agent + 1);
  to_outlive_[done.agent] = {done, site};
}

std::optional<Site> SharedMemory::access_in_flight(const Clock& seen) const {
  const auto found = std::ranges::find_if(to_outlive_, [&](const Access& last) { return !seen.has_seen(last.event); });
  return found == to_outlive_.end() ? std::nullopt : std::optional{found->site};
}

void SharedMemory::refuse_unordered(std::uint32_t cell, const char* verb) const {
  const std::uint32_t offset = cell << cell_shift_;
  const Cell& last = cells_[cell];
  switch (last.writer) {
    case Writer::Nothing:
      fail(Check::Unwritten, "{} shared offset {}, which nothing wrote before", verb, offset);
    case Writer::Mbarrier:
      fail(Check::Mbarrier, "{} shared offset {}, which holds the mbarrier from line {}", verb, offset, last.line);
    case Writer::Store:
      fail(Check::Race, "{} shared offset {} in a race with the store by {} at line {}", verb, offset,
           ordering_.describe(last.thread), last.line);
    default:
      fail(Check::MissingWait, "{} shared offset {} without waiting for the {} that {} issued at line {}", verb, offset,
           last.writer == Writer::AsyncStore ? "st.async" : "copy", ordering_.describe(last.thread), last.line);
  }
}

void SharedMemory::check_reads_are_over(std::uint32_t cell, int thread, Writer writer, const char* verb) {
  const auto check = [&](const Access& read) {
    const int reader = read.site.thread;
    if (!ordering_.precedes(read.event, thread)) {
      fail(Check::Race, "{} shared offset {} in a race with the load by {} at line {}", verb, cell << cell_shift_,
           ordering_.describe(reader), read.site.line);
    }
    if (writer == Writer::BulkCopy && !ordering_.loads_have_returned(reader / kLanes, read.event.time, thread)) {
      fail(Check::ProxyFence,
           "{} shared offset {} while the load by {} at line {} may be in flight, since nothing waited for it", verb,
           cell << cell_shift_, ordering_.describe(reader), read.site.line);
    }
  };
  for (std::uint32_t warps = cells_[cell].reading_warps; warps != 0; warps &= warps - 1) {
    const int warp = std::countr_zero(warps);
    const Reads& reads = reads_[warp * cells_.size() + cell];
    for_each_lane(reads.lanes, [&](int lane) {
      const int reader = (first_warp_ + warp) * kLanes + lane;
      check({{ordering_.now(reader).agent, reads.time}, {reader, reads.line}});
    });
  }
  auto older = older_reads_.lower_bound({cell, 0});
  for (; older != older_reads_.end() && older->first.first == cell; older = older_reads_.erase(older)) {
    check(older->second);
  }
}

void SharedMemory::check_async_reads_are_over(std::uint32_t offset, std::uint32_t bytes, int thread, const char* verb) {
  for (std::uint32_t at = offset; at < offset + bytes; at += kChunkBytes) {
    std::vector<Access>& reads = async_reads_[at / kChunkBytes];
    for (const Access& read : reads) {
      if (ordering_.precedes(read.event, thread)) continue;
      fail(Check::MissingWait, "{} shared offset {} while it may still be read by what {} issued at line {}", verb, at,
           ordering_.describe(read.site.thread), read.site.line);
    }
    // Writers of the rest of a chunk must be checked too.
    if (bytes >= kChunkBytes) reads.clear();
  }
}

void SharedMemory::check_fenced(std::uint32_t cell, int thread, const char* verb) const {
  const Cell& last = cells_[cell];
  if (ordering_.precedes_with_fence(last.written, thread)) return;
  fail(Check::ProxyFence, "{} shared offset {}, which {} stored to at line {}, with no fence.proxy.async between", verb,
       cell << cell_shift_, ordering_.describe(last.thread), last.line);
}

void SharedMemory::keep_older_reads(std::uint32_t cell, int warp, const Reads& reads) {
  for_each_lane(reads.lanes, [&](int lane) {
    const int reader = (first_warp_ + warp) * kLanes + lane;
    older_reads_[{cell, reader}] = {{ordering_.now(reader).agent, reads.time}, {reader, reads.line}};
  });
}

}  // namespace ptxgen::sim
