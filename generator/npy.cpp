#include "generator/npy.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include <fmt/format.h>

#include "generator/bytes.hpp"
#include "generator/error.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using Extents = std::vector<std::int64_t>;

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr std::size_t kHeaderAlignment = 64;
constexpr std::size_t kMaxAxes = 64;

struct Dtype {
  std::string_view code;
  std::string_view name;
  int bytes;
};

Dtype dtype_of(Element element) {
  switch (element) {
    case Element::F16:
      return {"<f2", "float16", 2};
    case Element::F32:
      return {"<f4", "float32", 4};
    case Element::F64:
      return {"<f8", "float64", 8};
    case Element::C64:
      return {"<c8", "complex64", 8};
    case Element::C128:
      return {"<c16", "complex128", 16};
    case Element::I8:
      return {"|i1", "int8", 1};
    case Element::I16:
      return {"<i2", "int16", 2};
    case Element::I32:
      return {"<i4", "int32", 4};
    case Element::I64:
      return {"<i8", "int64", 8};
    case Element::BF16:
    case Element::U16:
      return {"<u2", "uint16", 2};
    case Element::U32:
      return {"<u4", "uint32", 4};
    case Element::U64:
      return {"<u8", "uint64", 8};
    default:
      return {"|u1", "uint8", 1};
  }
}

/// The bytes of one item, if an array of dtype `code` can hold `element`s. ml_dtypes saves its types as V1 and V2.
std::optional<int> item_bytes(std::string_view code, Element element) {
  if (code == dtype_of(element).code) return dtype_of(element).bytes;
  if (code == "|u1") return 1;
  if (dtype_of(element).bytes == 1 && (code == "|i1" || code == "|V1" || code == "<V1")) return 1;
  if (element == Element::BF16 && (code == "<i2" || code == "|V2" || code == "<V2")) return 2;
  return std::nullopt;
}

Extents shape_in_items(const ArrayType& type) {
  Extents shape = type.shape;
  if (!shape.empty()) shape.back() = model::bytes_of(type.element, shape.back()) / dtype_of(type.element).bytes;
  return shape;
}

std::string tuple_text(const Extents& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

struct Header {
  std::string code;
  bool fortran_order = false;
  Extents shape;
  std::size_t bytes = 0;
};

std::string_view skip_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

/// What follows `key` in a Python dict literal.
std::string_view value_of(std::string_view dict, std::string_view key) {
  const std::size_t colon = dict.find(':', dict.find(key));
  return colon == std::string_view::npos ? "" : skip_spaces(dict.substr(colon + 1));
}

std::optional<Extents> parse_tuple(std::string_view text) {
  if (!text.starts_with('(')) return std::nullopt;
  Extents shape;
  for (text = skip_spaces(text.substr(1)); !text.starts_with(')');) {
    std::int64_t extent = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), extent);
    if (error != std::errc{} || extent < 0 || shape.size() == kMaxAxes) return std::nullopt;
    shape.push_back(extent);
    text = skip_spaces(text.substr(end - text.data()));
    if (text.starts_with(',')) text = skip_spaces(text.substr(1));
  }
  return shape;
}

std::optional<Header> parse_header(std::string_view contents) {
  if (!contents.starts_with(kNpyMagic) || contents.size() < 12) return std::nullopt;
  const std::uint8_t* bytes = view_bytes(contents).data();
  const int version = bytes[kNpyMagic.size()];
  const std::size_t start = version == 1 ? 10 : 12;
  const std::size_t length = version == 1 ? load<std::uint16_t>(bytes + 8) : load<std::uint32_t>(bytes + 8);
  if (version < 1 || version > 3 || start + length > contents.size()) return std::nullopt;

  const std::string_view dict = contents.substr(start, length);
  const std::string_view descr = value_of(dict, "descr");
  const std::string_view order = value_of(dict, "fortran_order");
  const auto shape = parse_tuple(value_of(dict, "shape"));
  if (descr.empty() || !shape || !(order.starts_with("True") || order.starts_with("False"))) return std::nullopt;
  const std::string_view code = descr.front() == '[' ? "structured" : descr.substr(1, descr.find(descr.front(), 1) - 1);
  return Header{std::string{code}, order.starts_with("True"), *shape, start + length};
}

/// The bytes of the last axis, of the last two, and so on; -1 from where they overflow.
Extents trailing_bytes(const Extents& shape, std::int64_t item) {
  Extents bytes{item};
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    std::int64_t product = 0;
    bytes.push_back(bytes.back() < 0 || __builtin_mul_overflow(bytes.back(), shape[axis], &product) ? -1 : product);
  }
  return bytes;
}

std::string to_row_major(std::string_view data, const Extents& shape, std::size_t item) {
  std::string reordered(data.size(), 0);
  const Extents strides = trailing_bytes(shape, static_cast<std::int64_t>(item));
  for (std::size_t from = 0; from < data.size(); from += item) {
    std::size_t rest = from / item;
    std::size_t to = 0;
    for (std::size_t axis = 0; axis < shape.size(); rest /= shape[axis++]) {
      to += rest % shape[axis] * strides[shape.size() - 1 - axis];
    }
    data.copy(&reordered[to], item, from);
  }
  return reordered;
}

}  // namespace

std::string npy_header(const ArrayType& type) {
  std::string dict = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}",
                                 dtype_of(type.element).code, tuple_text(shape_in_items(type)));
  const std::size_t unpadded = kNpyMagic.size() + 4 + dict.size() + 1;
  dict.append((kHeaderAlignment - unpadded % kHeaderAlignment) % kHeaderAlignment, ' ').push_back('\n');
  const std::string version_and_length{1, 0, static_cast<char>(dict.size() % 256),
                                       static_cast<char>(dict.size() / 256)};
  return std::string{kNpyMagic} + version_and_length + dict;
}

std::string npy_data(std::string contents, const ArrayType& type, std::string_view file) {
  const auto refusal = [&](const std::string& message) { return InputError(fmt::format("{}: {}", file, message)); };
  const auto header = parse_header(contents);
  if (!header) throw refusal("no valid .npy header; write it with numpy.save, or name a raw file otherwise than *.npy");

  const Dtype dtype = dtype_of(type.element);
  const auto item = item_bytes(header->code, type.element);
  if (!item) {
    throw refusal(fmt::format("the array's dtype is {}, but {} is stored as little-endian {} ('{}')",
                              quote(header->code), info(type.element).name, dtype.name, dtype.code));
  }
  contents.erase(0, header->bytes);
  const Extents found = trailing_bytes(header->shape, *item);
  if (found.back() != std::ssize(contents)) {
    throw refusal(fmt::format("{} bytes follow the header, which does not fit its shape {}; the file is damaged",
                              contents.size(), tuple_text(header->shape)));
  }

  const Extents wanted = trailing_bytes(shape_in_items(type), dtype.bytes);
  const bool is_flat = std::ranges::count_if(header->shape, [](std::int64_t extent) { return extent != 1; }) <= 1;
  const bool rows_fit = is_flat || wanted.size() < 2 || std::ranges::find(found, wanted[1]) != found.end();
  if (found.back() != wanted.back() || !rows_fit) {
    throw refusal(fmt::format("the array has shape {} and {} bytes; expected {} of shape {}, which is {} bytes",
                              tuple_text(header->shape), found.back(), dtype.name, tuple_text(shape_in_items(type)),
                              wanted.back()));
  }
  if (header->fortran_order && !is_flat && type.shape.size() == 1) {
    throw refusal(
        "the array is in Fortran order, but this operand is one flat run; save it in the order of its memory");
  }
  if (header->fortran_order) return to_row_major(contents, header->shape, *item);
  return contents;
}

}  // namespace ptxgen::generator
