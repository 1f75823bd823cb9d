// Continues a list of tokens with a model of Llama's architecture. One graph computes a token.
#include <charconv>
#include <iostream>

#include "steps.hpp"

namespace {

/// From the buffers `token` and `position` to the next `token`, and its `logit`.
void add_llama(Steps& steps, const ptxgen::Bundle& bundle, const Tensors& tensors) {
  const auto kernel_of = [&](const std::string& tensor) {
    const std::vector<ptxgen::Kernel> kernels = bundle.find_tensor(tensor);
    if (kernels.empty())
      throw std::runtime_error("no kernel serves " + tensor + "; run describe.py and generate again");
    return kernels.front();
  };
  const auto linear = [&](const std::string& matrix, Steps::Names names) {
    names["w"] = matrix + ".weight";
    steps.add(kernel_of(names["w"]), names);
  };

  steps.add(bundle.find("embed"), {{"ids", "token"}, {"w", "token_embd.weight"}, {"y", "hidden"}});
  for (int layer = 0; tensors.has("blk." + std::to_string(layer) + ".attn_norm.weight"); ++layer) {
    const std::string block = "blk." + std::to_string(layer) + ".";
    steps.add(kernel_of(block + "attn_q.weight"), {{"x", "hidden"},
                                                   {"norm_weight", block + "attn_norm.weight"},
                                                   {"w0", block + "attn_q.weight"},
                                                   {"w1", block + "attn_k.weight"},
                                                   {"w2", block + "attn_v.weight"},
                                                   {"y0", "attn_q"},
                                                   {"y1", "attn_k"},
                                                   {"y2", "attn_v"}});

    const auto with_cache = [&](Steps::Names names) {
      names.insert({{"k_cache", block + "keys"}, {"v_cache", block + "values"}, {"positions", "position"}});
      return names;
    };
    steps.add(bundle.find("turn"), with_cache({{"q", "attn_q"},
                                               {"k", "attn_k"},
                                               {"v", "attn_v"},
                                               {"slots", "position"},
                                               {"frequency_factors", "rope_freqs.weight"},
                                               {"y", "turned"}}));
    steps.add(bundle.find("attend"), with_cache({{"q", "turned"}, {"y", "mixed"}}));
    linear(block + "attn_output", {{"x", "mixed"}, {"residual", "hidden"}, {"y", "hidden"}});

    linear(block + "ffn_up", {{"x", "hidden"},
                              {"norm_weight", block + "ffn_norm.weight"},
                              {"w_gate", block + "ffn_gate.weight"},
                              {"y", block + "gated"}});
    linear(block + "ffn_down", {{"x", block + "gated"}, {"residual", "hidden"}, {"y", "hidden"}});
  }
  linear(tensors.has("output.weight") ? "output" : "token_embd",
         {{"x", "hidden"}, {"norm_weight", "output_norm.weight"}, {"y", "logits"}});
  steps.add(bundle.find("choose"), {{"x", "logits"}, {"ids", "token"}, {"values", "logit"}});
}

int number_below(std::int64_t limit, const std::string& text, const std::string& what) {
  int number = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || *end != '\0' || number < 0 || number >= limit)
    throw std::runtime_error(what + " must be from 0 to " + std::to_string(limit - 1) + ", not " + text);
  return number;
}

CUstream start_driver() {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  return stream;
}

void decode(const std::filesystem::path& model, const std::filesystem::path& folder, const std::string& count,
            const std::vector<std::string>& prompt) {
  Tensors tensors{model, folder / "tensors.txt"};
  const ptxgen::Bundle bundle = ptxgen::Bundle::open(folder / "llama");
  const std::int64_t vocabulary = bundle.find("embed").operand_shape(1, {}).extents.front();
  const std::int64_t context = bundle.find("attend").operand_shape(1, {}).extents.front();
  if (std::ssize(prompt) > context) throw std::runtime_error("the prompt is longer than the --context of describe.py");
  const std::int64_t end = std::ssize(prompt) - 1 + number_below(context - std::ssize(prompt) + 2, count, "COUNT");
  std::vector<int> tokens;
  tokens.reserve(prompt.size());
  for (const std::string& token : prompt) tokens.push_back(number_below(vocabulary, token, "a token"));

  CUstream stream = start_driver();
  bundle.prepare(stream);
  Steps steps{tensors, stream};
  add_llama(steps, bundle, tensors);
  CUgraphExec graph = steps.capture();

  for (int position = 0; position < end; ++position) {
    // After the prompt, the graph has left its own choice there.
    if (position < std::ssize(tokens)) check(cuMemsetD32Async(steps.address("token"), tokens[position], 1, stream));
    check(cuMemsetD32Async(steps.address("position"), position, 1, stream));
    check(cuGraphLaunch(graph, stream));
    if (position + 1 < std::ssize(tokens)) continue;

    int token = 0;
    float logit = 0;
    check(cuStreamSynchronize(stream));
    check(cuMemcpyDtoH(&token, steps.address("token"), sizeof token));
    check(cuMemcpyDtoH(&logit, steps.address("logit"), sizeof logit));
    std::cout << token << ' ' << logit << '\n' << std::flush;
  }
  check(cuStreamSynchronize(stream));
  check(cuGraphExecDestroy(graph));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 5) throw std::runtime_error("usage: decode MODEL FOLDER COUNT TOKEN...");
  decode(argv[1], argv[2], argv[3], {argv + 4, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::cerr << "decode: " << error.what() << '\n';
  return 1;
}
