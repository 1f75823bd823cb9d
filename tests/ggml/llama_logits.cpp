// Takes llama.cpp through what a server does, and writes all the logits to standard output as f32s.
//
//     llama_logits FOLDER_OF_BACK_ENDS MODEL GPU_LAYERS SEQUENCES_SHARE_A_CACHE
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "ggml-backend.h"
#include "llama-cpp.h"

namespace {

class Sequences {
 public:
  explicit Sequences(llama_context* context) : context_(context) {}

  /// One batch, with so many new tokens for each sequence.
  void extend(const std::vector<int>& counts) {
    const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context_)));
    llama_batch_ext* const batch = llama_batch_ext_init(context_);
    std::vector<int> outputs;
    for (int sequence = 0; sequence < std::ssize(counts); ++sequence) {
      llama_pos position = llama_memory_seq_pos_max(llama_get_memory(context_), sequence) + 1;
      for (int left = counts[sequence]; left > 0; --left, ++position) {
        const int index = llama_batch_ext_add_token(batch, sequence, 37 * tokens_++ % vocabulary);
        llama_batch_ext_set_pos(batch, index, &position);
        if (left == 1) outputs.push_back(index);
      }
    }
    for (const int index : outputs) llama_batch_ext_set_output_logits(batch, index, true);
    const int status = llama_process(context_, LLAMA_PROCESS_TYPE_DECODE, batch);
    llama_batch_ext_free(batch);
    if (status != 0) throw std::runtime_error("llama_process gave " + std::to_string(status));
    for (const int index : outputs)
      std::fwrite(llama_get_logits_ith(context_, index), sizeof(float), vocabulary, stdout);
  }

  /// Forgets the first tokens of the first sequence, and moves the others up, which turns their keys back.
  void shift(int count) {
    llama_memory_seq_rm(llama_get_memory(context_), 0, 0, count);
    llama_memory_seq_add(llama_get_memory(context_), 0, count, -1, -count);
  }

 private:
  llama_context* context_;
  int tokens_ = 1;
};

void run(const char* file, int gpu_layers, bool unified) {
  llama_model_params loading = llama_model_default_params();
  loading.n_gpu_layers = gpu_layers;
  const llama_model_ptr model{llama_model_load_from_file(file, loading)};
  if (!model) throw std::runtime_error("could not load the model");
  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = 512;
  settings.n_ubatch = 40;
  settings.n_seq_max = 2;
  settings.kv_unified = unified;
  settings.n_threads = settings.n_threads_batch = 1;
  const llama_context_ptr context{llama_init_from_model(model.get(), settings)};
  if (!context) throw std::runtime_error("could not make a context");

  Sequences sequences{context.get()};
  sequences.extend({2});
  std::fputs("phase: other sizes\n", stderr);
  sequences.extend({43});
  for (int token = 0; token < 4; ++token) sequences.extend({1});
  sequences.extend({0, 9});
  sequences.extend({1, 1});
  sequences.extend({3, 3});
  std::fputs("phase: a shift\n", stderr);
  sequences.shift(5);
  sequences.extend({1, 1});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw std::runtime_error("expected four arguments");
  llama_log_set([](ggml_log_level /*level*/, const char* text, void* /*data*/) { std::fputs(text, stderr); }, nullptr);
  ggml_backend_load_all_from_path(argv[1]);
  run(argv[2], std::stoi(argv[3]), std::stoi(argv[4]) != 0);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "llama_logits: %s\n", error.what());
  return 1;
}
