// Each check stays quiet on a correct kernel and fires after one small edit to it.
#pragma once

#include <doctest/doctest.h>

#include "form_kernel.hpp"
#include "kernels.hpp"

namespace ptxgen::test {

inline doctest::String fault_of(const std::function<void(const Device&)>& action) {
  try {
    action(simulator());
  } catch (const DriverError& error) {
    return error.what();
  }
  return "";
}

/// The output is allocated, but nothing has written it.
inline doctest::String fault_of(const Kernel& kernel) {
  return fault_of([&](const Device& sim) { sim.launch(kernel, sim.upload(sample_input()), sim.allocate(1024)); });
}

inline doctest::String fault_of(const Sample& sample) {
  return fault_of([&](const Device& sim) { sim.run(sample.kernel, sample.input, sample.expected.size()); });
}

inline Kernel edited(Kernel kernel, std::string_view from, std::string_view to) {
  kernel.text = replaced(kernel.text, from, to);
  return kernel;
}

inline Sample edited(Sample sample, std::string_view from, std::string_view to) {
  sample.kernel = edited(sample.kernel, from, to);
  return sample;
}

struct Mistake {
  const char* from;
  const char* to;
  const char* message;
};

/// Takes a Kernel or a Sample.
void check_twins(const auto& correct, std::initializer_list<Mistake> mistakes) {
  CHECK(fault_of(correct) == "");
  for (const Mistake& mistake : mistakes) {
    CHECK(fault_of(edited(correct, mistake.from, mistake.to)) == doctest::Contains(mistake.message));
  }
}

}  // namespace ptxgen::test
