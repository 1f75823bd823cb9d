#include "integrations/python/core/view.hpp"

#include <algorithm>
#include <memory>
#include <new>
#include <span>
#include <unordered_map>

#include "integrations/python/core/cuda.hpp"

namespace ptxgen::python {
namespace {

using nb::dlpack::dltensor;

/// The start of DLPackExchangeAPI, in version 1 of DLPack.
struct Exchange {
  std::uint32_t major;
  std::uint32_t minor;
  void* others[4];
  int (*borrow)(void* array, dltensor* tensor);
};

struct Reader {
  nb::handle function;
  const Exchange* exchange = nullptr;
};

/// Guarded by the GIL. Its types and functions are never released, so an address always means one type.
std::unordered_map<PyObject*, Reader>& readers() {
  static std::unordered_map<PyObject*, Reader> by_type;
  return by_type;
}

View with_owner(const Layout& layout, nb::object owner) {
  const auto copy = [](std::span<const std::int64_t> all) { return View::Integers(all.begin(), all.end()); };
  return {layout.address,       layout.device,   layout.type,     copy(layout.shape),
          copy(layout.strides), layout.writable, std::move(owner)};
}

Layout layout_of(const View& view) {
  return {view.address, view.device, view.type, view.shape, view.strides, view.writable};
}

Layout layout_of(const dltensor& tensor) {
  const auto [kind, ordinal] = tensor.device;
  const bool on_gpu = kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value;
  const bool on_host = kind == nb::device::cpu::value || kind == nb::device::cuda_host::value;
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  return {reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset,
          on_gpu ? ordinal : (on_host ? kHost : kForeignDevice),
          {tensor.dtype.code, tensor.dtype.bits * tensor.dtype.lanes},
          {tensor.shape, rank},
          {tensor.strides, rank}};
}

std::optional<Layout> borrow(const Exchange& exchange, nb::handle array) {
  dltensor tensor;
  if (exchange.borrow(array.ptr(), &tensor) != 0) {
    // It has no memory of its own, as under vmap.
    PyErr_Clear();
    return std::nullopt;
  }
  Layout layout = layout_of(tensor);
  layout.is_tensor = true;
  return layout;
}

/// As `read`, but it takes a tensor's memory for its values.
std::optional<Layout> read_memory(nb::object& array) {
  if (const auto found = readers().find(array.type().ptr()); found != readers().end()) {
    const Reader reader = found->second;
    if (reader.exchange) return borrow(*reader.exchange, array);
    array = reader.function(array);
  }
  if (!nb::isinstance<View>(array)) return std::nullopt;
  return layout_of(*nb::inst_ptr<View>(array));
}

template <class Owned>
nb::capsule capsule_of(std::unique_ptr<Owned> owned) {
  return {owned.release(), [](void* pointer) noexcept { delete static_cast<Owned*>(pointer); }};
}

}  // namespace

Span Layout::span() const {
  if (std::ranges::count(shape, 0) != 0) return {address, address, 0};
  const std::int64_t size = type.second / 8;
  std::int64_t below = 0, above = 0;
  for (std::size_t i = 0; i < shape.size(); ++i) (strides[i] < 0 ? below : above) += (shape[i] - 1) * strides[i];
  return {address, address + below * size, static_cast<std::uint64_t>((above - below + 1) * size)};
}

std::optional<View> View::of_bytes(std::uint64_t address, int device, Type type, Integers shape, Integers strides,
                                   bool writable, nb::object owner) {
  const int size = type.second / 8;
  if (address % size != 0) return std::nullopt;
  for (std::int64_t& stride : strides) {
    if (stride % size != 0) return std::nullopt;
    stride /= size;
  }
  return View{address, device, type, std::move(shape), std::move(strides), writable, std::move(owner)};
}

View View::of_capsule(nb::handle capsule) {
  auto array = std::make_unique<nb::ndarray<nb::ro>>(nb::cast<nb::ndarray<nb::ro>>(capsule, /*convert=*/false));
  const Layout layout = layout_of(dltensor{.data = const_cast<void*>(array->data()),
                                           .device = {array->device_type(), array->device_id()},
                                           .ndim = static_cast<std::int32_t>(array->ndim()),
                                           .dtype = array->dtype(),
                                           .shape = const_cast<std::int64_t*>(array->shape_ptr()),
                                           .strides = const_cast<std::int64_t*>(array->stride_ptr())});
  return with_owner(layout, capsule_of(std::move(array)));
}

View View::allocate(Integers shape, Type type, int device) {
  View view{.device = device, .type = type, .shape = std::move(shape)};
  view.strides.resize(view.shape.size());
  std::int64_t count = 1;
  for (std::size_t i = view.shape.size(); i-- > 0; count *= view.shape[i]) view.strides[i] = count;
  const std::size_t bytes = count * (type.second / 8);
  if (device == kHost) {
    constexpr std::align_val_t kAlignment{256};
    void* const memory = operator new(bytes, kAlignment);
    view.address = reinterpret_cast<std::uintptr_t>(memory);
    view.owner = nb::capsule(memory, [](void* pointer) noexcept { operator delete(pointer, kAlignment); });
  } else {
    auto memory = std::make_unique<cuda::Memory>(device, bytes);
    view.address = memory->address();
    view.owner = capsule_of(std::move(memory));
  }
  return view;
}

nb::object View::exported() const {
  const std::vector<std::size_t> extents(shape.begin(), shape.end());
  const bool on_host = device == kHost;
  return nb::cast(nb::ndarray<nb::array_api>(reinterpret_cast<void*>(address), extents.size(), extents.data(), owner,
                                             strides.data(), {type.first, static_cast<std::uint8_t>(type.second), 1},
                                             on_host ? nb::device::cpu::value : nb::device::cuda::value,
                                             on_host ? 0 : device));
}

void set_reader(nb::handle type, nb::handle reader) {
  Reader entry{reader.inc_ref()};
  if (PyCapsule_CheckExact(reader.ptr())) {
    entry.exchange = static_cast<const Exchange*>(PyCapsule_GetPointer(reader.ptr(), "dlpack_exchange_api"));
    if (!entry.exchange) throw nb::python_error();
    if (entry.exchange->major != 1 || !entry.exchange->borrow)
      throw nb::type_error("this version of DLPack's exchange API is unknown; upgrade ptxgen");
  }
  readers()[type.inc_ref().ptr()] = entry;
}

std::optional<Layout> read(nb::object& array) {
  // PyTorch may leave a negation or a conjugation for later, which DLPack does not say.
  static const nb::handle is_neg = PyUnicode_InternFromString("is_neg"),
                          is_conj = PyUnicode_InternFromString("is_conj");
  const std::optional<Layout> layout = read_memory(array);
  if (!layout || !layout->is_tensor) return layout;
  const bool is_complex = layout->type.first == static_cast<int>(nb::dlpack::dtype_code::Complex);
  if (array.attr(is_neg)().is(Py_True) || (is_complex && array.attr(is_conj)().is(Py_True))) return std::nullopt;
  return layout;
}

std::optional<View> view_of(nb::handle array) {
  nb::object kept = nb::borrow(array);
  const std::optional<Layout> layout = read(kept);
  if (!layout) return std::nullopt;
  return with_owner(*layout, kept);
}

Span span_of(nb::handle array) {
  nb::object kept = nb::borrow(array);
  const std::optional<Layout> layout = read_memory(kept);
  if (!layout) throw nb::type_error("an operand's memory cannot be reached");
  return layout->span();
}

}  // namespace ptxgen::python
