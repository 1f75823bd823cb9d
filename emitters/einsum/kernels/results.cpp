#include "emitters/einsum/kernels/results.hpp"

namespace ptxgen::emitters {

using namespace dsl;

Results::Results(EntryBuilder& k, const IndexProgram& program, const KernelTensors& tensors)
    : program_(program), tensors_(tensors) {
  if (program.continues) continues_ = k.size("continues", *program.continues, 1) != 0;
  if (!program.accumulates) return;
  alpha_ = {k.scalar("alpha")};
  beta_ = {k.scalar("beta")};
}

Numbers Results::finished(Numbers sums, const PlacesIn& places_in, const Pred& guard) const {
  if (program_.accumulates) {
    // With a beta of 0 the output may hold anything, NaNs too.
    const Pred is_read = guard & !(continues_ | (beta_.real == Value::from_bits(beta_.real.type(), 0)));
    const Numbers before = tensors_.formats[program_.output()].load(places_in(program_.output()), is_read);
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] = multiply_add(alpha_, sums[i], multiply_add(beta_, before[i]));
  }
  if (program_.continues) {
    const Numbers earlier = tensors_.formats[last()].load(places_in(last()), guard & continues_);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = earlier[i] + sums[i];
  }
  return sums;
}

void Results::store(const Numbers& results, const PlacesIn& places_in, const Pred& guard) const {
  for (int tensor = program_.output(); tensor <= last(); ++tensor)
    tensors_.formats[tensor].store(places_in(tensor), results, guard);
}

}  // namespace ptxgen::emitters
