// The C pair against the runtime's own choice of target, and its plans.
#include "runtime/model/plan.hpp"

#include <algorithm>
#include <bit>
#include <random>
#include <set>

#include <doctest/doctest.h>

#include "recording_driver.hpp"
#include "runtime/bundle.hpp"
#include "runtime/model/error.hpp"
#include "runtime/target_choice.hpp"
#include "subjects.hpp"

namespace ptxgen::test {
namespace {

using model::Argument;

const runtime::Bundle& bundle() {
  static const runtime::Bundle opened = runtime::Bundle::open(PTXGEN_TEST_BUNDLE);
  return opened;
}

/// Resets the driver, and gives the code that the runtime would load.
const model::Code& load(const Subject& subject, int capability = 90, int driver_version = 13000) {
  driver = {};
  driver.device.capability = capability;
  driver.device.driver_version = driver_version;
  driver.device.sm_count = capability + 7;
  const model::Code& code = runtime::choose_code(bundle().find(subject.name), driver.device);
  driver.parameter_bytes = [&code](const std::string& entry) {
    std::vector<std::size_t> bytes;
    for (const model::Variant& variant : code.variants) {
      const auto step = std::ranges::find(variant.steps, entry, &model::Step::entry);
      if (step == variant.steps.end() || !bytes.empty()) continue;
      for (const Argument& next : step->arguments)
        bytes.push_back(next.is_pointer() || next.kind == Argument::Kind::U64 ? 8 : 4);
    }
    return bytes;
  };
  REQUIRE(subject.load() == CUDA_SUCCESS);
  return code;
}

/// With buffers so far apart that none can overlap.
Call call_at(const Subject& subject, const Sizes& sizes) {
  Call call{.sizes = sizes, .workspace = 1ULL << 60, .workspace_bytes = SIZE_MAX};
  for (std::size_t i = 0; i < bundle().find(subject.name).operands.size(); ++i) call.operands.push_back((i + 1) << 50);
  return call;
}

std::vector<Enqueued> launches_of(const model::Code& code, const model::Plan& plan, const Call& call, bool overlap) {
  std::vector<Enqueued> launches;
  for (const model::PlannedStep& planned : plan.steps) {
    const model::Step& step = code.variants[plan.variant].steps[planned.index];
    auto& numbers = launches.emplace_back(Enqueued{step.entry, {planned.grid.begin(), planned.grid.end()}}).numbers;
    numbers.insert(numbers.end(), step.block.begin(), step.block.end());
    numbers.push_back(step.shared_bytes);
    numbers.push_back(step.dependent_launch && overlap ? 1 : 0);
    auto tensor = planned.tensors.begin();
    for (std::size_t i = 0; i < step.arguments.size(); ++i) {
      const Argument& argument = step.arguments[i];
      std::uint64_t& value = numbers.emplace_back(planned.arguments[i]);
      if (argument.kind == Argument::Kind::Operand) value += call.operands[argument.operand];
      if (argument.kind == Argument::Kind::Workspace) value += call.workspace;
      if (argument.kind == Argument::Kind::Scalar) value = std::bit_cast<std::uint32_t>(kAlpha);
      if (const auto& map = argument.tensor_map) {
        std::vector<std::uint64_t> fields{static_cast<std::uint64_t>(map->element_bytes), value};
        fields.insert(fields.end(), tensor->shape.begin(), tensor->shape.begin() + std::ssize(map->shape));
        fields.insert(fields.end(), tensor->strides.begin(), tensor->strides.begin() + std::ssize(map->strides));
        fields.insert(fields.end(), map->box.begin(), map->box.end());
        fields.push_back(map->swizzle);
        value = digest(fields);
        ++tensor;
      }
    }
  }
  return launches;
}

/// Mostly in range, and of any magnitude.
Sizes random_sizes(const model::Kernel& kernel, std::mt19937_64& random) {
  Sizes sizes;
  for (const model::Variable& variable : kernel.variables) {
    const auto bits = 1 + random() % std::bit_width<std::uint64_t>(variable.max);
    const auto magnitude = static_cast<std::int64_t>(random() >> (64 - bits));
    const bool negative = random() % (variable.min < 0 ? 2 : 50) == 0;
    sizes.push_back(negative ? -magnitude : magnitude);
  }
  return sizes;
}

void check_refused(const Subject& subject, const Call& call, const char* words) {
  driver.launches.clear();
  CHECK(subject.launch(call) == CUDA_ERROR_INVALID_VALUE);
  CHECK_MESSAGE(driver.report.find(words) != std::string::npos, driver.report);
  CHECK(driver.launches.empty());
}

TEST_CASE("every device and driver loads the text that the runtime would, or is refused as there") {
  std::set<CUresult> outcomes;
  for (const Subject& subject : subjects()) {
    for (const int capability : {70, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121}) {
      for (const int version : {9020, 11080, 12000, 12080}) {
        for (const int shared_bytes : {48 << 10, 99 << 10, 227 << 10}) {
          driver = {{.capability = capability, .max_shared_bytes = shared_bytes, .driver_version = version}};
          const CUresult result = *outcomes.insert(subject.load()).first;
          try {
            const model::Code& code = runtime::choose_code(bundle().find(subject.name), driver.device);
            CHECK((result == CUDA_SUCCESS && driver.ptx == bundle().ptx(code)));
          } catch (const model::Error& error) {
            const bool too_old = error.status() == model::Status::DriverTooOld;
            CHECK(result == (too_old ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION : CUDA_ERROR_NO_BINARY_FOR_GPU));
          }
          CHECK(subject.unload() == CUDA_SUCCESS);
          CHECK(driver.modules == 0);
        }
      }
    }
  }
  CHECK(outcomes.size() == 3);
}

TEST_CASE("a launch enqueues the runtime's plan, or nothing where the runtime has none") {
  std::mt19937_64 random{1};
  std::set<std::string> seen;
  for (const Subject& subject : subjects()) {
    const model::Kernel& kernel = bundle().find(subject.name);
    for (const int capability : {75, 86, 90, 120}) {
      const model::Code& code = load(subject, capability);
      for (std::size_t i = 0; i < 150; ++i) {
        Call call = call_at(subject, i < subject.samples.size() ? subject.samples[i] : random_sizes(kernel, random));
        call.flags = i % 2 * PTXGEN_CONSTANT_WEIGHTS;
        INFO(subject.name, " on ", code.target, ", call ", i);
        try {
          const model::Plan plan = model::make_plan(kernel, code, call.sizes, driver.device.sm_count);
          REQUIRE(subject.workspace(call.sizes, &call.workspace_bytes) == CUDA_SUCCESS);
          CHECK(call.workspace_bytes == model::workspace_bytes(kernel, call.sizes));
          driver.launches.clear();
          CHECK(subject.launch(call) == CUDA_SUCCESS);
          CHECK(driver.launches == launches_of(code, plan, call, call.flags != 0 || kernel.weights.empty()));
          if (plan.steps.size() > code.variants[plan.variant].steps.size()) seen.insert("loop");
          if (!plan.steps.empty() && !plan.steps.back().tensors.empty()) seen.insert("tensor map");
        } catch (const model::Error&) {
          check_refused(subject, call, "");
          seen.insert("refusal");
        }
      }
    }
  }
  CHECK(seen == std::set<std::string>{"loop", "refusal", "tensor map"});
}

TEST_CASE("grids are sized for a green context's multiprocessors" * doctest::skip(CUDA_VERSION < 12040)) {
  int smaller_grids = 0;
  for (const Subject& subject : subjects()) {
    const model::Kernel& kernel = bundle().find(subject.name);
    const model::Code& code = load(subject);
    driver.sm_count_of_partition = 1;
    REQUIRE(subject.load() == CUDA_SUCCESS);
    for (const Sizes& sizes : subject.samples) {
      const Call call = call_at(subject, sizes);
      const auto planned_for = [&](int sm_count) {
        return launches_of(code, model::make_plan(kernel, code, sizes, sm_count), call, kernel.weights.empty());
      };
      driver.launches.clear();
      CHECK(subject.launch(call) == CUDA_SUCCESS);
      CHECK(driver.launches == planned_for(1));
      if (driver.launches != planned_for(driver.device.sm_count)) ++smaller_grids;
    }
  }
  CHECK(smaller_grids > 0);
}

TEST_CASE("a bad argument is named, and nothing is enqueued") {
  const Subject subject = subjects().front();
  const Call good = call_at(subject, {100});
  check_refused(subject, good, "not loaded");
  load(subject);
  const auto refuses = [&](const char* words, const std::function<void(Call&)>& spoil) {
    Call call = good;
    spoil(call);
    check_refused(subject, call, words);
  };
  refuses("m = 101", [](Call& call) { call.sizes = {101}; });
  refuses("x is null", [](Call& call) { call.operands[0] = 0; });
  refuses("w is misaligned", [](Call& call) { call.operands[1] += 8; });
  refuses("y overlaps x", [](Call& call) { call.operands[2] = call.operands[0] + 100 * 512 * 4 - 16; });
  refuses("y overlaps x", [](Call& call) { call.operands[2] = call.operands[0] - 100 * 192 * 4 + 16; });
  refuses("y runs off", [](Call& call) { call.operands[2] = -16; });
  refuses("workspace is too small", [](Call& call) { call.workspace_bytes = 16; });
  refuses("workspace overlaps w", [](Call& call) { call.workspace = call.operands[1]; });
  refuses("flags", [](Call& call) { call.flags = 2; });

  Call touching = good;
  touching.operands[2] = touching.operands[0] + 100 * 512 * 4;
  CHECK(subject.launch(touching) == CUDA_SUCCESS);
}

TEST_CASE("a driver whose graphs lack dependent launches records ordinary ones") {
  const Subject subject = subjects().front();
  Call call = call_at(subject, {1});
  call.flags = PTXGEN_CONSTANT_WEIGHTS;
  for (const int version : {12020, 12030}) {
    const model::Code& code = load(subject, 90, version);
    driver.capturing = true;
    const model::Plan plan = model::make_plan(bundle().find(subject.name), code, call.sizes, driver.device.sm_count);
    REQUIRE(launches_of(code, plan, call, true) != launches_of(code, plan, call, false));
    CHECK(subject.launch(call) == CUDA_SUCCESS);
    CHECK(driver.launches == launches_of(code, plan, call, version == 12030));
  }
}

TEST_CASE("a driver that is too old, or lacks its compiler, is told what it needs") {
  const Subject subject = subjects().front();
  driver = {};
  driver.device.driver_version = 9020;
  CHECK(subject.load() == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  CHECK(driver.report == "it needs a driver for CUDA 10.2, but the installed one supports 9.2");
  driver = {.has_jit = false};
  CHECK(subject.load() == CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
  CHECK(driver.report.find("libnvidia-ptxjitcompiler") != std::string::npos);
}

TEST_CASE("whichever driver call fails, loading says so and leaves no module") {
  const Subject subject = subjects().front();
  std::set<std::string> reports;
  for (int calls = 0;; ++calls) {
    driver = {.calls_until_failure = calls};
    const CUresult result = subject.load();
    if (driver.calls_until_failure >= 0) break;
    CHECK(result == CUDA_ERROR_UNKNOWN);
    CHECK(driver.modules == 0);
    reports.insert(driver.report);
    check_refused(subject, call_at(subject, {1}), "not loaded");
  }
  CHECK(reports.contains("the log"));
}

}  // namespace
}  // namespace ptxgen::test
