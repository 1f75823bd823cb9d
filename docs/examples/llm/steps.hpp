// A list of launches whose operands are known by name, and the memory behind those names.
#pragma once

#include <algorithm>
#include <cuda.h>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ptxgen.hpp"

inline void check(CUresult result) {
  const char* name = nullptr;
  if (result == CUDA_SUCCESS) return;
  cuGetErrorName(result, &name);
  throw std::runtime_error(std::string{"the driver says "} + (name ? name : "nothing that has a name"));
}

/// A GGUF file, read at the places that describe.py has listed.
class Tensors {
 public:
  Tensors(const std::filesystem::path& model, const std::filesystem::path& list) : file_(model, std::ios::binary) {
    if (!file_) throw std::runtime_error("cannot open " + model.string());
    std::ifstream lines{list};
    Place place;
    for (std::string name; lines >> name >> place.offset >> place.bytes;) places_[name] = place;
    if (!lines.eof()) throw std::runtime_error("cannot read " + list.string());
  }

  bool has(const std::string& name) const { return places_.contains(name); }

  std::vector<char> read(const std::string& name) {
    const Place& place = places_.at(name);
    std::vector<char> bytes(place.bytes);
    if (!file_.seekg(place.offset).read(bytes.data(), place.bytes))
      throw std::runtime_error("the model's file ends before " + name + " does");
    return bytes;
  }

 private:
  struct Place {
    std::streamoff offset = 0;
    std::streamsize bytes = 0;
  };

  std::ifstream file_;
  std::map<std::string, Place> places_;
};

/// Its device memory lasts as long as the context.
class Steps {
 public:
  /// From an operand's name to that of a tensor, or else of a buffer, which is made when it is first named.
  using Names = std::map<std::string, std::string>;

  Steps(Tensors& tensors, CUstream stream) : tensors_(tensors), stream_(stream) {}

  /// The kernel must have been prepared.
  void add(const ptxgen::Kernel& kernel, const Names& names) {
    const std::size_t count = kernel.describe().operand_count;
    Step step{kernel, std::vector<ptxgen_device_buffer>(count), std::nullopt};
    std::vector<std::vector<char>> contents;
    std::vector<ptxgen_host_buffer> weights(count);
    for (std::size_t i = 0; i < count; ++i) {
      const ptxgen_operand_info operand = kernel.operand(i);
      const std::string& name = names.at(operand.name);
      if (operand.role == PTXGEN_ROLE_WEIGHT) {
        const std::vector<char>& bytes = contents.emplace_back(tensors_.read(name));
        weights[i] = {bytes.data(), bytes.size()};
      } else {
        if (!buffers_.contains(name)) make_buffer(name, kernel.operand_bytes(i, {}));
        step.operands[i] = buffers_.at(name);
      }
    }
    if (!contents.empty()) step.bank = kernel.admit(weights, {}, stream_);

    workspace_bytes_ = std::max(workspace_bytes_, kernel.workspace_bytes({}));
    steps_.push_back(std::move(step));
  }

  CUdeviceptr address(const std::string& name) const { return buffers_.at(name).address; }

  /// All the steps as one graph.
  CUgraphExec capture() {
    const ptxgen::LaunchOptions options{.workspace = allocate(workspace_bytes_)};
    // A copy to the device may return before it has landed.
    check(cuCtxSynchronize());
    CUgraph graph = nullptr;
    check(cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (const Step& step : steps_) {
      step.bank ? step.kernel.launch(*step.bank, step.operands, {}, stream_, options)
                : step.kernel.launch(step.operands, {}, stream_, options);
    }
    check(cuStreamEndCapture(stream_, &graph));
    CUgraphExec ready = nullptr;
    check(cuGraphInstantiateWithFlags(&ready, graph, 0));
    check(cuGraphDestroy(graph));
    return ready;
  }

 private:
  struct Step {
    ptxgen::Kernel kernel;
    std::vector<ptxgen_device_buffer> operands;
    std::optional<ptxgen::Bank> bank;
  };

  static ptxgen_device_buffer allocate(std::uint64_t bytes) {
    CUdeviceptr address = 0;
    if (bytes > 0) check(cuMemAlloc(&address, bytes));
    return {address, bytes};
  }

  void make_buffer(const std::string& name, std::uint64_t bytes) {
    const std::vector<char> contents = tensors_.has(name) ? tensors_.read(name) : std::vector<char>{};
    buffers_[name] = allocate(contents.empty() ? bytes : contents.size());
    if (!contents.empty()) check(cuMemcpyHtoD(address(name), contents.data(), contents.size()));
  }

  Tensors& tensors_;
  CUstream stream_;
  std::vector<Step> steps_;
  std::map<std::string, ptxgen_device_buffer> buffers_;
  std::uint64_t workspace_bytes_ = 0;
};
