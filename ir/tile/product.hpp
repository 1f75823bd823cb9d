// Products of tiles, one for each family of instructions. Both add A[rows, depth] times the transpose of
// B[columns, depth] to a lane's sums. B is in shared memory, and A there or in registers.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/tile/accumulator.hpp"
#include "ir/tile/ring.hpp"
#include "ir/tile/warpgroup.hpp"

namespace ptxgen::tile {

/// What one MMA of 16-bit floats takes of the depth.
inline constexpr int kMmaDepth = 16;

/// With mma.sync, over the `kMmaDepth` from `depth` on. `a` gives the operand of each of the accumulator's fragments,
/// or several that add up to it. `after_loads` comes between the loads of both operands and their MMAs.
void add_warp_product(Accumulator& sums, dsl::Type type,
                      const std::function<std::vector<FragmentA>(std::size_t fragment)>& a, const SharedTile& b,
                      int depth, const dsl::Kernel::Body& after_loads = {});

/// With wgmma, on the stages of some rings. Its MMAs are asynchronous, and go in batches. Each has 64 rows, 16 to a
/// warp, and 32 bytes of the depth.
///
///     product.loop(steps, [&](const U32& step) {
///       const std::vector<Ptr> stages = product.take();
///       product.overlap([&] { product.add(sums, type, a_in(stages), kWarpgroupRows, b_in(stages), {0, 64}); });
///     });
class WarpgroupProduct {
 public:
  /// Of one fragment. They may be read only once a wait has covered their batch.
  using Sums = std::span<const dsl::Var>;

  struct Depths {
    int begin, end;
    bool from_zero = false;  ///< The sums' earlier values are dropped.
  };

  WarpgroupProduct(dsl::Kernel& k, const std::vector<const Ring*>& rings);

  /// When it ends, all batches have been waited for and all stages freed.
  void loop(const dsl::Range& steps, const std::function<void(const dsl::U32& step)>& body);

  /// The next stage of each ring. The next wait frees those before them, so it must cover all that read those.
  std::vector<dsl::Ptr> take();

  /// Lets the MMAs see what lanes copied into a stage that was taken from the ring in another way.
  void fence(const Ring& ring) const;

  /// Starts the MMAs that `adds` asks for as one batch.
  void start(const std::function<void()>& adds) const;
  /// Until at most `pending` batches are unfinished.
  void wait(int pending);
  /// Starts a batch, and waits for the one before it.
  void overlap(const std::function<void()>& adds);

  /// For F16 or BF16 in registers.
  void add(Sums sums, dsl::Type type, const FragmentA& a, const SharedTile& b, int depth) const;

  /// For F16, BF16 or E4M3 in shared memory, where the fragments of `a` are `pitch` rows apart. E4M3's sums keep only
  /// 14 bits, so they start from zero in each call.
  void add(std::span<const Sums> fragments, dsl::Type type, const SharedTile& a, int pitch, const SharedTile& b,
           Depths depths) const;

 private:
  void multiply(ptx::Op op, dsl::Type source, Sums sums, const std::vector<dsl::Value>& operands) const;

  dsl::Kernel& k_;
  std::vector<RingReader> readers_;
  bool has_taken_ = false;  ///< Since the last wait.
};

}  // namespace ptxgen::tile
