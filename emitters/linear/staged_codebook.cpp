#include "emitters/linear/staged_codebook.hpp"

namespace ptxgen::emitters {

using namespace dsl;

void stage_codebook(Kernel& k, const DecoderTraits& traits, const Ptr& to, int warps) {
  constexpr int kBarrier = 15, kPiece = ptx::Table::kAlignment;
  if (traits.codebook == nullptr) return;
  const Ptr from = k.table(traits.codebook->name, traits.codebook->words);
  const int threads = warps * kWarpSize, bytes = traits.codebook_bytes();
  // Loads wait for their data, so four go together.
  k.loop("codebook", {k.thread() * kPiece, bytes, 4 * threads * kPiece}, [&](const U32& first) {
    const auto offset = [&](int i) { return U32{first + i * threads * kPiece}; };
    std::array<Words, 4> pieces;
    for (int i = 0; i < 4; ++i) pieces[i] = load_words_if(offset(i) < bytes, from + offset(i), kPiece);
    for (int i = 0; i < 4; ++i) store_words(to + offset(i), pieces[i], offset(i) < bytes);
  });
  k.barrier(kBarrier, threads);
}

}  // namespace ptxgen::emitters
