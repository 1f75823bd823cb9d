// The C++ layer as a C++17 program meets it, over the shared library.
#include <array>
#include <cstdlib>
#include <new>

#include "drop_in.hpp"

namespace {

thread_local std::size_t allocations = 0;

}  // namespace

void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace ptxgen::test {
namespace {

using Numbers = std::vector<std::int64_t>;
using Words = std::vector<std::uint32_t>;

constexpr const char* kFixture = "tests/runtime/fixtures/gather";

struct Gather : DropIn {
  Bank admit(const ptxgen_allocator* allocator = nullptr) const {
    return kernel.admit(weights, {4, 16}, nullptr, {allocator});
  }

  // The bundle is a temporary, so the kernel has to keep it open.
  Kernel kernel = Bundle::open(kFixture).find("gather");
  std::vector<std::uint8_t> codes = std::vector<std::uint8_t>(32, 1);
  std::vector<std::uint8_t> scales = {100};
  std::array<ptxgen_host_buffer, 4> weights = {{{}, {codes.data(), codes.size()}, {scales.data(), scales.size()}, {}}};
  ptxgen_device_buffer x = upload(Words{10, 20, 30, 40, 50, 60});
  ptxgen_device_buffer y = allocate(x.bytes);
  ptxgen_device_buffer workspace = allocate(kernel.workspace_bytes({6, 16}));
  Words expected = {114, 124, 134, 144, 154, 164};
};

TEST_CASE("a bundle opens from its own files, and describes its kernels") {
  const Bundle bundle = Bundle::open_memory(Bundle::open(kFixture).files());
  REQUIRE(bundle.kernels().size() == 1);
  const Kernel kernel = bundle.kernels().front();
  CHECK(kernel.get() == bundle.find("gather").get());
  CHECK(kernel.describe().operand_count == 4);
  CHECK(kernel.operand(1).role == PTXGEN_ROLE_WEIGHT);
  CHECK(kernel.variable(1).multiple_of == 16);
  CHECK(kernel.operand_shape(1, {8, 48}).extents == Numbers{2, 48});
  CHECK(kernel.operand_shape(1, {8, 48}).strides == Numbers{48, 1});
  CHECK_FALSE(kernel.view({8, 16}).has_value());
  check_fails(PTXGEN_NOT_FOUND, "no kernel 'scatter'", [&] { bundle.find("scatter"); });
}

TEST_CASE("values come from braces, arrays, containers or a pointer") {
  const Kernel kernel = Bundle::open(kFixture).find("gather");
  const std::int64_t array[] = {8, 16};
  CHECK(kernel.operand_bytes(0, {0, 16}) == 0);
  CHECK(kernel.operand_bytes(0, array) == 32);
  CHECK(kernel.operand_bytes(0, Numbers{8, 16}) == 32);
  CHECK(kernel.operand_bytes(0, {array, 2}) == 32);
  check_fails(PTXGEN_INVALID_ARGUMENT, "but 1 value", [&] { kernel.operand_bytes(0, {8}); });
  check_fails(PTXGEN_INVALID_ARGUMENT, "but 0 value", [&] { kernel.operand_bytes(0, {}); });
}

TEST_CASE_FIXTURE(Gather, "a launch takes its weights from a bank or from pointers") {
  SUBCASE("a bank, after a move") {
    std::vector<Bank> banks;
    banks.push_back(admit());
    kernel.launch(banks[0], {x, {}, {}, y}, {6, 16}, nullptr, {workspace});
    CHECK(download<std::uint32_t>(y) == expected);
  }
  SUBCASE("pointers") {
    kernel.launch({device_buffer(reinterpret_cast<void*>(x.address), x.bytes), upload(codes), upload(scales), y},
                  {6, 16}, nullptr, {workspace, PTXGEN_LAUNCH_CONSTANT_WEIGHTS});
    CHECK(download<std::uint32_t>(y) == expected);
  }
}

TEST_CASE_FIXTURE(Gather, "weights are checked and fingerprinted") {
  kernel.check_weights(weights, {4, 16});
  const Bank bank = admit();
  CHECK(bank.describe().fingerprint == kernel.fingerprint(weights, {4, 16}));
  codes[3] = 2;
  CHECK(bank.describe().fingerprint != kernel.fingerprint(weights, {4, 16}));
  codes[3] = 0x7F;
  check_fails(PTXGEN_BAD_WEIGHTS, "w[0, 3]", [&] { kernel.check_weights(weights, {4, 16}); });
  check_fails(PTXGEN_BAD_WEIGHTS, "w[0, 3]", [&] { admit(); });
}

TEST_CASE_FIXTURE(Gather, "a bank gives its memory back when it goes") {
  int held = 0;
  const ptxgen_allocator allocator{sizeof allocator, &held,
                                   [](void* user, std::uint64_t bytes, std::uint64_t) {
                                     ++*static_cast<int*>(user);
                                     return allocate(bytes).address;
                                   },
                                   [](void* user, std::uint64_t, std::uint64_t) { --*static_cast<int*>(user); }};
  {
    const Bank bank = admit(&allocator);
    CHECK(held > 0);
  }
  collect();
  CHECK(held == 0);
}

// With no rows no step runs, which leaves out the simulator's allocations.
TEST_CASE_FIXTURE(Gather, "a cached launch allocates nothing") {
  const Bank bank = admit();
  const auto allocations_of_a_launch = [&] {
    const std::size_t before = allocations;
    kernel.launch(bank, {x, {}, {}, y}, {0, 16}, nullptr, {workspace});
    return allocations - before;
  };
  CHECK(allocations_of_a_launch() > 0);
  CHECK(allocations_of_a_launch() == 0);
}

TEST_CASE_FIXTURE(Gather, "the plan cache is counted and limited") {
  const Bank bank = admit();
  kernel.prepare(nullptr);
  reset_counters();
  for (int i = 0; i < 3; ++i) kernel.launch(bank, {x, {}, {}, y}, {6, 16}, nullptr, {workspace});
  CHECK(counters().plan_hits == 2);
  std::uint64_t routed = 0;
  for (const ptxgen_route_counter& route : route_counters()) routed += route.launches;
  CHECK(routed == 3);

  set_plan_cache_limit(0);
  CHECK(counters().cached_plans == 0);
  set_plan_cache_limit(16 << 20);
}

TEST_CASE_FIXTURE(DropIn, "a builder takes experts one by one, and gives a bank only once it has them all") {
  const Kernel kernel = Bundle::open("tests/runtime/fixtures/pick").find("pick");
  std::array<std::uint8_t, 34> block{};
  const std::array<ptxgen_host_buffer, 4> planes = {{{}, {block.data(), 34}, {block.data(), 34}, {}}};
  BankBuilder builder = kernel.begin_bank({0}, nullptr);
  for (std::uint8_t expert = 0; expert < 3; ++expert) {
    check_fails(PTXGEN_INVALID_ARGUMENT, "the bank lacks", [&] { builder.seal(); });
    block[2] = expert;
    kernel.check_expert(expert, planes, {0});
    builder.admit(expert, planes, nullptr);
  }
  const Bank bank = builder.seal();
  check_fails(PTXGEN_INVALID_ARGUMENT, "'bank' is null", [&] { builder.admit(0, planes, nullptr); });

  const ptxgen_device_buffer y = allocate(8);
  kernel.launch(bank, {upload(Words{2, 1}), {}, {}, y}, {2}, nullptr);
  CHECK(download<std::uint32_t>(y) == Words{0x202, 0x101});
  block[1] = 0x7C;
  check_fails(PTXGEN_BAD_WEIGHTS, "in expert or group 2, d of", [&] { kernel.check_expert(2, planes, {0}); });
}

TEST_CASE_FIXTURE(DropIn, "a launch takes its scalars from the options") {
  const Kernel kernel = Bundle::open("tests/runtime/fixtures/window").find("window");
  CHECK(std::string(kernel.scalar(0).name) == "alpha");
  const ptxgen_device_buffer y = allocate(kernel.operand_bytes(1, {1}));
  kernel.launch({upload(std::vector<float>(10, 3)), y}, {1}, nullptr, {{}, 0, {0.5F}});
  CHECK(download<float>(y) == std::vector<float>{1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 0, 0});
}

}  // namespace
}  // namespace ptxgen::test
