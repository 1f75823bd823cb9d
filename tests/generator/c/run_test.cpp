// The C pair on whichever driver the loader finds, simulated or real, against the runtime's bits.
#include <algorithm>
#include <random>
#include <string_view>

#include <doctest/doctest.h>

#include "ptxgen.hpp"
#include "subjects.hpp"

namespace ptxgen::test {
namespace {

using Bytes = std::vector<unsigned char>;

/// Small and finite in every format, or else ids of experts, or scales near one.
CUdeviceptr upload_noise(std::size_t size, std::mt19937& random, std::string_view element = "") {
  Bytes bytes(std::max<std::size_t>(size, 1));
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const unsigned noise = random() % 16;
    bytes[i] = element == "i32" ? (i % 4 == 0 ? noise % 4 : 0) : (element == "ue8m0" ? 0x78 : 0x30) + noise;
  }
  CUdeviceptr address = 0;
  REQUIRE(cuMemAlloc(&address, bytes.size()) == CUDA_SUCCESS);
  REQUIRE(cuMemcpyHtoD(address, bytes.data(), bytes.size()) == CUDA_SUCCESS);
  return address;
}

Bytes output_of(const ptxgen_device_buffer& output, const std::function<void()>& launch) {
  Bytes bytes(std::max<std::size_t>(output.bytes, 1));
  REQUIRE(cuMemsetD8(output.address, 0xFF, bytes.size()) == CUDA_SUCCESS);
  REQUIRE(cuCtxSynchronize() == CUDA_SUCCESS);
  launch();
  REQUIRE(cuCtxSynchronize() == CUDA_SUCCESS);
  REQUIRE(cuMemcpyDtoH(bytes.data(), output.address, bytes.size()) == CUDA_SUCCESS);
  return bytes;
}

void replay_captured(const Subject& subject, Call call) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  REQUIRE(cuStreamCreate(&call.stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS);
  REQUIRE(cuStreamBeginCapture(call.stream, CU_STREAM_CAPTURE_MODE_GLOBAL) == CUDA_SUCCESS);
  CHECK(subject.launch(call) == CUDA_SUCCESS);
  REQUIRE(cuStreamEndCapture(call.stream, &graph) == CUDA_SUCCESS);
  REQUIRE(cuGraphInstantiateWithFlags(&executable, graph, 0) == CUDA_SUCCESS);
  CHECK(cuGraphLaunch(executable, call.stream) == CUDA_SUCCESS);
  CHECK(cuStreamSynchronize(call.stream) == CUDA_SUCCESS);
  cuGraphExecDestroy(executable);
  cuGraphDestroy(graph);
  cuStreamDestroy(call.stream);
}

TEST_CASE("a launch, eager or replayed, gives the runtime's bits") {
  CUcontext context = nullptr;
  REQUIRE(cuInit(0) == CUDA_SUCCESS);
  REQUIRE(cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS);
  REQUIRE(cuCtxSetCurrent(context) == CUDA_SUCCESS);
  const Bundle bundle = Bundle::open(PTXGEN_TEST_BUNDLE);
  std::mt19937 random{1};

  for (const Subject& subject : subjects()) {
    const Kernel kernel = bundle.find(subject.name);
    const std::vector<float> scalars(kernel.describe().scalar_count, kAlpha);
    REQUIRE(subject.load() == CUDA_SUCCESS);
    for (const Sizes& sizes : subject.samples) {
      INFO(subject.name, ", sample ", &sizes - subject.samples.data());
      Call call{.sizes = sizes, .flags = PTXGEN_CONSTANT_WEIGHTS};
      std::vector<ptxgen_device_buffer> buffers;
      for (std::size_t i = 0; i < kernel.describe().operand_count; ++i) {
        // With room on both sides, for negative strides.
        const std::uint64_t bytes = kernel.operand_bytes(i, sizes), margin = (bytes + 255) / 256 * 256;
        call.operands.push_back(upload_noise(2 * margin, random, kernel.operand(i).element) + margin);
        buffers.push_back({call.operands.back(), bytes});
      }
      REQUIRE(subject.workspace(sizes, &call.workspace_bytes) == CUDA_SUCCESS);
      call.workspace = upload_noise(call.workspace_bytes, random);

      const Bytes expected = output_of(buffers.back(), [&] {
        kernel.launch(buffers, sizes, nullptr,
                      {.workspace = {call.workspace, call.workspace_bytes}, .scalars = scalars});
      });
      CHECK(output_of(buffers.back(), [&] { CHECK(subject.launch(call) == CUDA_SUCCESS); }) == expected);
      CHECK(output_of(buffers.back(), [&] { replay_captured(subject, call); }) == expected);
    }
    CHECK(subject.unload() == CUDA_SUCCESS);
  }
}

}  // namespace
}  // namespace ptxgen::test
