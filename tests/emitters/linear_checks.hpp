// Linears against the reference: on the GPU if there is one, else in the simulator.
#pragma once

#include <cstring>

#include "generator/check/trial.hpp"
#include "tests/devices.hpp"
#include "tests/emitters/support.hpp"

namespace ptxgen::test {

/// Few multiprocessors, so that in the simulator small problems give each block several panels.
inline constexpr int kFewSms = 2;

inline void check(const emitters::Problem& problem, const emitters::Emitted& emitted, const generator::Trial& trial) {
  const generator::Device device = device_for(*emitted.module.target, kFewSms);
  INFO(emitted.module.comment.back(), " on ", emitted.module.target->name, ": ", emitted.variants.back().schedule);
  const generator::Verdict verdict = trial.check(device, device.load(describe(problem), emitted));
  CHECK(verdict.failure == "");
  CHECK(verdict.compared > 0);
}

inline void check_everywhere(const emitters::Problem& problem, const generator::Trial& trial) {
  for (const char* name : {"sm_75", "sm_80", "sm_90a"}) check(problem, emit(problem, target(name)), trial);
}

template <class Word>
void put(generator::Bytes& bytes, std::size_t index, Word value) {
  std::memcpy(&bytes.at(sizeof value * index), &value, sizeof value);
}

}  // namespace ptxgen::test
