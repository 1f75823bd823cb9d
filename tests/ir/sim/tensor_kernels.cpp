#include <cstring>
#include <numeric>

#include <fmt/ranges.h>

#include "hopper_kernels.hpp"

namespace ptxgen::test {
namespace {

using ptx::Op;

constexpr unsigned kTileBytes = 4096;
constexpr std::size_t kTensorWords = 1 << 13;

std::byte* bytes_of(Words& words) { return reinterpret_cast<std::byte*>(words.data()); }

unsigned box_bytes(const Tensor& tensor) {
  return std::reduce(tensor.box.begin(), tensor.box.end(), tensor.element_bytes, std::multiplies{});
}

/// Calls `visit(offset in the box, offset in the tensor)` for each element of the box that lies inside the tensor.
void for_each_element(const Tensor& tensor, const std::vector<int>& corner, const auto& visit) {
  for (unsigned offset = 0; offset < box_bytes(tensor); offset += tensor.element_bytes) {
    std::uint64_t global = 0;
    bool inside = true;
    for (unsigned axis = 0, rest = offset / tensor.element_bytes; axis < corner.size(); rest /= tensor.box[axis++]) {
      const auto index = static_cast<std::uint64_t>(corner[axis] + std::int64_t{rest % tensor.box[axis]});
      inside = inside && index < tensor.extents[axis];
      global += index * (axis == 0 ? tensor.element_bytes : tensor.strides[axis - 1]);
    }
    if (inside) visit(offset, global);
  }
}

/// Sets the registers from %r20 on, and gives the operand that names them with the map.
std::pair<std::string, std::string> coordinates(const std::vector<int>& corner) {
  std::string moves;
  std::vector<std::string> names;
  for (const int coordinate : corner) {
    names.push_back(fmt::format("%r{}", 20 + names.size()));
    moves += fmt::format("mov.b32 {}, {};\n", names.back(), coordinate);
  }
  return {moves, fmt::format("[%rd5, {{{}}}]", fmt::join(names, ", "))};
}

std::string describe(const std::string& spelling, const Tensor& tensor, const std::vector<int>& corner) {
  return fmt::format("{}: box {} of {} at {}, {}-byte elements, swizzle {}", spelling, tensor.box, tensor.extents,
                     corner, tensor.element_bytes, tensor.swizzle_bytes);
}

/// Its rows end inside a chunk, and its strides leave gaps.
Tensor padded_tensor(int rank, unsigned element_bytes, unsigned swizzle_bytes) {
  const unsigned row_bytes = swizzle_bytes == 0 ? 48 : swizzle_bytes;
  Tensor tensor{element_bytes, {(row_bytes + 16) / element_bytes + 1}, {}, {row_bytes / element_bytes}, swizzle_bytes};
  for (std::uint64_t stride = row_bytes + 48; std::ssize(tensor.box) < rank;
       stride = stride * tensor.extents.back() + 16) {
    const bool is_long = tensor.box.size() == 1 && rank < 4;
    tensor.extents.push_back(is_long ? 13 : 3);
    tensor.box.push_back(is_long ? 10 : 2);
    tensor.strides.push_back(stride);
  }
  return tensor;
}

/// The box overhangs the end of the first axis and of the last.
std::vector<int> far_corner(const Tensor& tensor) {
  std::vector<int> corner(tensor.box.size(), 1);
  corner.front() = static_cast<int>(32 / tensor.element_bytes);
  corner.back() = static_cast<int>(tensor.extents.back() - tensor.box.back() + 1);
  return corner;
}

}  // namespace

std::string fill_shared(unsigned threads, unsigned bytes) {
  std::string text;
  for (unsigned at = 0; at < bytes; at += 16 * threads) {
    text += fmt::format("ld.global.v4.b32 {1}, [%rd2+{0}]; st.shared.v4.b32 [%r2+{0}], {1};\n", at,
                        "{%r10, %r11, %r12, %r13}");
  }
  return text + fmt::format("fence.proxy.async.shared::cta;\nbar.sync 0, {};\n", threads);
}

Sample tensor_load_sample(Op op, const Tensor& tensor, const std::vector<int>& corner, unsigned shared_offset) {
  const std::string& spelling = ptx::find_form({.op = op, .width = static_cast<int>(corner.size())})->spelling;
  const auto [moves, source] = coordinates(corner);
  const unsigned blocks = op == Op::LoadTensorToCluster ? 2 : 1, bytes = box_bytes(tensor);
  const char* const extra = op == Op::LoadTensor ? "" : op == Op::LoadTensorWithPolicy ? ", %rd10" : ", %h0";
  const std::string barrier =
      blocks == 1 ? "bar.sync 0, 256;" : "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;";
  // Only block 0 copies.
  const std::string body =
      fmt::format(R"({moves}
  mov.b32 %r10, %ctaid.x; or.b32 %r11, %r10, %r0; setp.eq.u32 %p10, %r11, 0;
  createpolicy.fractional.L2::evict_first.b64 %rd10; mov.b16 %h0, 3;
  @%p0 prefetch.tensormap [%rd5];
  @%p0 mbarrier.init.shared.b64 [%r1+8192], 1;
  @%p0 fence.mbarrier_init.release.cluster;
  {barrier}
  @%p0 mbarrier.arrive.expect_tx.shared::cta.b64 _, [%r1+8192], {bytes};
  @%p10 {spelling} [%r1+{offset}], {source}, [%r1+8192]{extra};
wait:
  mbarrier.try_wait.parity.shared::cta.b64 %p11, [%r1+8192], 0;
  @!%p11 bra wait;
  {barrier}
  setp.le.u32 %p12, {chunks}, %r0;
  @%p12 ret;
  ld.shared.v4.b32 {{%r12, %r13, %r14, %r15}}, [%r2+{offset}];
  mul.wide.u32 %rd11, %r10, {bytes}; add.u64 %rd11, %rd11, %rd3;
  st.global.v4.b32 [%rd11], {{%r12, %r13, %r14, %r15}};)",
                  fmt::arg("moves", moves), fmt::arg("barrier", barrier), fmt::arg("bytes", bytes),
                  fmt::arg("chunks", bytes / 16), fmt::arg("spelling", spelling), fmt::arg("offset", shared_offset),
                  fmt::arg("source", source), fmt::arg("extra", extra));
  Sample sample{
      describe(spelling, tensor, corner),
      small_kernel(256, 8200, body, {.shared_alignment = 1024, .cluster_blocks = blocks, .tensors = {tensor}}),
      Words(blocks * bytes / 4), sample_input(kTensorWords)};
  for_each_element(tensor, corner, [&](unsigned offset, std::uint64_t global) {
    const unsigned landing = swizzle(shared_offset + offset, tensor.swizzle_bytes) - shared_offset;
    for (unsigned block = 0; block < blocks; ++block) {
      std::memcpy(bytes_of(sample.expected) + block * bytes + landing, bytes_of(sample.input) + global,
                  tensor.element_bytes);
    }
  });
  return sample;
}

Sample tensor_store_sample(Tensor tensor, const std::vector<int>& corner, std::string_view wait) {
  const std::string& spelling =
      ptx::find_form({.op = Op::StoreTensor, .width = static_cast<int>(corner.size())})->spelling;
  const auto [moves, target] = coordinates(corner);
  tensor.is_output = true;
  // The last store shows that the wait has freed the source.
  const std::string body = fill_shared(256, kTileBytes) + moves +
                           fmt::format(R"(@%p0 {} {}, [%r1];
  cp.async.bulk.commit_group;
  {} 0;
  bar.sync 1, 256;
  st.shared.b32 [%r2], %r0;)",
                                       spelling, target, wait);
  Sample sample{describe(spelling, tensor, corner),
                small_kernel(256, kTileBytes, body, {.shared_alignment = 1024, .tensors = {tensor}}),
                Words(kTensorWords)};
  // A store does not stop at the end of a row, but at the next multiple of 16 bytes.
  tensor.extents[0] = (tensor.extents[0] * tensor.element_bytes + 15) / 16 * 16 / tensor.element_bytes;
  for_each_element(tensor, corner, [&](unsigned offset, std::uint64_t global) {
    std::memcpy(bytes_of(sample.expected) + global, bytes_of(sample.input) + swizzle(offset, tensor.swizzle_bytes),
                tensor.element_bytes);
  });
  return sample;
}

std::vector<Sample> tensor_samples() {
  std::vector<Sample> all;
  for (int rank = 2; rank <= 5; ++rank) {
    for (unsigned turn = rank; const unsigned swizzle_bytes : {0, 32, 64, 128}) {
      const Tensor tensor = padded_tensor(rank, 1U << ++turn % 3, swizzle_bytes);
      const Op load =
          std::array{Op::LoadTensor, Op::LoadTensorWithPolicy, Op::LoadTensorToCluster, Op::LoadTensor}[turn % 4];
      all.push_back(tensor_load_sample(load, tensor, far_corner(tensor)));
      all.push_back(tensor_store_sample(tensor, far_corner(tensor),
                                        turn % 2 == 0 ? "cp.async.bulk.wait_group" : "cp.async.bulk.wait_group.read"));
    }
  }
  const Tensor tensor = padded_tensor(2, 2, 128);
  for (const std::vector<int>& corner : {std::vector{-8, -3}, {128, 0}, {0, 13}, {-64, -10}}) {
    all.push_back(tensor_load_sample(Op::LoadTensor, tensor, corner));
  }
  // The swizzle follows the address, not the offset in the box.
  all.push_back(tensor_load_sample(Op::LoadTensor, tensor, {0, 0}, 384));
  return all;
}

}  // namespace ptxgen::test
