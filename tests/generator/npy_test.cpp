#include "generator/npy.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "support.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;

std::string npy_file(std::string_view descr, std::string_view shape, std::string_view data, bool fortran = false) {
  const std::string dict =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", descr, fortran ? "True" : "False", shape);
  return std::string{"\x93NUMPY\x01\x00", 8} + static_cast<char>(dict.size()) + '\0' + dict + std::string{data};
}

std::string read_halves(const std::string& file) { return npy_data(file, {Element::F16, {2, 3}}, "x.npy"); }

std::string refusal(const std::string& file) {
  return test::refusal_of([&] { read_halves(file); });
}

constexpr std::string_view kData = "aabbccddeeff";

TEST_CASE("a header is padded to 64 bytes and names the dtype and shape") {
  const std::string header = npy_header({Element::F32, {2, 3}});
  CHECK(header.size() == 128);
  CHECK(header.starts_with(std::string{"\x93NUMPY\x01\x00\x76\x00", 10} +
                           "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }  "));
  CHECK(header.ends_with(" \n"));
  CHECK_MENTIONS(npy_header({Element::BF16, {5}}), "'<u2', 'fortran_order': False, 'shape': (5,)");
  CHECK_MENTIONS(npy_header({Element::Q8_1, {0, 64}}), "'|u1', 'fortran_order': False, 'shape': (0, 72)");
}

TEST_CASE("an array is read from any form that holds the same rows") {
  CHECK(read_halves(npy_header({Element::F16, {2, 3}}) + std::string{kData}) == kData);
  CHECK(read_halves(npy_file("<f2", "(6,)", kData)) == kData);
  CHECK(read_halves(npy_file("<f2", "(1, 2, 3)", kData)) == kData);
  CHECK(read_halves(npy_file("|u1", "(2, 3, 2)", kData)) == kData);
  CHECK(read_halves(npy_file("<f2", "(2, 3)", "aaddbbeeccff", true)) == kData);
  CHECK(npy_data(npy_file("<V2", "(2, 3)", kData), {Element::BF16, {2, 3}}, "x.npy") == kData);

  std::string version_2 = npy_file("<f2", "(2, 3)", kData);
  version_2[6] = 2;
  CHECK(read_halves(version_2.insert(10, 2, '\0')) == kData);
}

TEST_CASE("an array that would be misread is refused") {
  CHECK_MENTIONS(refusal(npy_file("<f2", "(3, 2)", kData)), "x.npy: the array has shape (3, 2)");
  CHECK_MENTIONS(refusal(npy_file("<f2", "(1, 3)", "aabbcc")), "expected float16 of shape (2, 3)");
  CHECK_MENTIONS(refusal(npy_file("<f4", "(3,)", kData)), "dtype is \"<f4\"");
  CHECK_MENTIONS(refusal(npy_file(">f2", "(2, 3)", kData)), "little-endian");
  CHECK_MENTIONS(refusal(npy_file("<f2", "(4611686018427387904, 4)", kData)), "damaged");
  CHECK_MENTIONS(refusal(npy_file("<f2", "(-2, -3)", kData)), "no valid .npy header");

  const std::string whole = npy_file("<f2", "(2, 3)", kData);
  for (std::size_t length = 0; length < whole.size(); ++length)
    CHECK_MENTIONS(refusal(whole.substr(0, length)), "x.npy: ");
}

}  // namespace
}  // namespace ptxgen::generator
