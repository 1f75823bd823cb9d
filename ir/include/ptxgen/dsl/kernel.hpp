// Builds one entry: its parameters, variables, control flow and synchronisation.
//
// Everything here that returns void is a statement, and so are stores and assignments. Write one per C++ statement.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ptxgen/dsl/memory.hpp"
#include "ptxgen/dsl/value.hpp"
#include "ptxgen/dsl/warp.hpp"

namespace ptxgen::ptx {
struct Entry;
}

namespace ptxgen::dsl {

class Kernel;

/// A register that changes. A value that was read from it stays as it was.
class Var {
 public:
  Var(Kernel& kernel, const Value& initial);

  Value get() const;
  void set(const Value& value) const;

  /// The register itself, so valid only until it next changes. It is for instructions that update it in place.
  Value in_place(Facts facts = {}) const;

 private:
  friend class Kernel;

  detail::Graph* graph_;
  Type type_;
  int node_;
};

/// The values begin, begin + step, ... below end. The step is positive, and `end + step` must not wrap.
/// Integer literals alone make a range of U32s.
struct Range {
  Value begin;
  Value end;
  Value step = 1;
};

class Kernel {
 public:
  using Body = std::function<void()>;

  Kernel(std::string name, const ptx::Target& target, int threads);
  ~Kernel();

  const ptx::Target& target() const;
  bool has(const ptx::Opcode& opcode) const;
  int threads() const;

  /// Limits the registers so that this many blocks fit a multiprocessor.
  void set_blocks_per_sm(int blocks);

  /// Neighbouring blocks along x run together, and can reach each other's shared memory.
  void set_cluster(int blocks);
  int cluster() const;
  U32 rank_in_cluster() { return block() % cluster(); }

  // Parameters are in the order of these calls.
  Value parameter(const std::string& name, Type type);
  Ptr pointer_parameter(const std::string& name, Space space, std::int64_t alignment);
  /// Gives the address by which tensor copies name the map.
  U64 tensor_map_parameter(const std::string& name);

  /// Constant words in global memory, which come with the module. They are aligned to 16 bytes.
  Ptr table(std::string name, std::vector<std::uint32_t> words);

  U32 thread();
  U32 lane();
  /// Taken from lane 0, which tells ptxas that it is the same across the warp.
  U32 warp();
  U32 block(int axis = 0);
  U32 blocks(int axis = 0);
  Ptr shared_memory(int alignment = ptx::kSharedAlignment);

  /// A rolled loop whose label is `name`; a host `for` unrolls. `after_last` follows it unless the range is empty.
  void loop(const std::string& name, const Range& range, const std::function<void(const Value&)>& body,
            const Body& after_last = {});

  /// Runs `attempt` until it gives true.
  void repeat_until(const std::string& name, const std::function<Pred()>& attempt);

  void when(const Pred& condition, const Body& body);
  void either(const Pred& condition, const Body& if_true, const Body& if_false);

  /// Gives all the block's warps their jobs, in order. A role's body gets the warp's number within that role.
  struct Role {
    int warps;
    std::function<void(const U32& warp)> body;
  };
  void warp_roles(const std::vector<Role>& roles);

  /// Runs `body` in one lane of the warp, all of which must be here.
  void in_one_lane(const Body& body);

  /// Names what follows, for readers of the PTX.
  void phase(std::string comment);

  /// What has been built so far stands before what is built next. ptxas starts from that order, so this shortens the
  /// lives of values whose users would otherwise come far apart. It emits nothing.
  void keep_order();

  /// Ends the stretch of code within which ptxas orders instructions as it likes, by a branch that is never taken.
  void end_basic_block();

  /// Waits until `threads` threads of the block are at a barrier with this `id`, which is below 16.
  void barrier(const U32& id, int threads);
  void block_barrier() { barrier(0, threads()); }
  void warp_barrier();
  /// For the whole cluster, to which it also shows the mbarriers that have been set up.
  void cluster_barrier();

  // Dependent launch. On targets without it kernels never overlap, and these emit nothing.
  void wait_for_previous_kernel();
  void let_next_kernel_start(const Pred& guard = true);

  /// Any instruction of the table.
  std::vector<Value> emit(const ptx::Opcode& opcode, const std::vector<Value>& inputs = {}, const Pred& guard = true);

  ptx::Entry finish(std::vector<std::string> comment = {});

 private:
  friend class Var;

  std::unique_ptr<detail::Graph> graph_;
  std::unique_ptr<ptx::Entry> entry_;
  int ended_blocks_ = 0;
};

}  // namespace ptxgen::dsl
