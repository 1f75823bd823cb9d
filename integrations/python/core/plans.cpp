#include "integrations/python/core/plans.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ptxgen::python {
namespace {

constexpr std::size_t kMostPlans = 4096;

/// Guarded by the GIL, and never released.
struct {
  std::vector<nb::handle> is_tracing;
  nb::handle is_grad_enabled;
} torch_state;

bool holds(nb::handle function) { return PyObject_IsTrue(function().ptr()) != 0; }

/// In the signature, each item opens with a tag and states its length, so different calls never give the same bytes.
class Call {
 public:
  Call(nb::handle arguments, nb::handle out, std::size_t scalar_count) : bytes_(kUsualBytes) {
    spans_.reserve(kUsualArrays);
    is_described_ = put('n', scalar_count) && add(arguments) && (out.is_none() || add_out(out));
  }

  bool is_described() const { return is_described_; }
  std::string_view signature() const { return {bytes_.data(), size_}; }
  std::vector<Span> take_spans() { return std::move(spans_); }

  bool must_be_seen_by_torch() const {
    return has_tensor_ && (std::ranges::any_of(torch_state.is_tracing, holds) ||
                           (needs_gradient_ && holds(torch_state.is_grad_enabled)));
  }

 private:
  static constexpr std::size_t kUsualBytes = 512, kUsualArrays = 8;
  static constexpr int kDeepest = 8;

  void append(const void* data, std::size_t count) {
    if (size_ + count > bytes_.size()) bytes_.resize(2 * (size_ + count));
    if (count != 0) std::memcpy(bytes_.data() + size_, data, count);
    size_ += count;
  }

  template <class... Numbers>
  bool put(char tag, Numbers... numbers) {
    append(&tag, 1);
    (append(&numbers, sizeof numbers), ...);
    return true;
  }

  static std::uintptr_t identity(nb::handle object) { return reinterpret_cast<std::uintptr_t>(object.ptr()); }

  bool add(nb::handle item) {
    PyObject* const object = item.ptr();
    if (item.is_none() || PyBool_Check(object)) return put('c', identity(item));
    if (PyUnicode_CheckExact(object)) return add_text(object);
    if (PyFloat_CheckExact(object)) return put('f', PyFloat_AsDouble(object));
    if (PyLong_CheckExact(object)) {
      int overflow = 0;
      return put('i', PyLong_AsLongLongAndOverflow(object, &overflow)) && overflow == 0;
    }
    if (!PyTuple_CheckExact(object) && !PyList_CheckExact(object) && !PyDict_CheckExact(object)) return add_array(item);
    // A list may hold itself.
    const bool is_added = ++depth_ <= kDeepest && add_contents(item);
    --depth_;
    return is_added;
  }

  bool add_text(PyObject* text) {
    Py_ssize_t size = 0;
    const char* const characters = PyUnicode_AsUTF8AndSize(text, &size);
    if (!characters) throw nb::python_error();
    put('s', size);
    append(characters, size);
    return true;
  }

  bool add_contents(nb::handle items) {
    if (PyTuple_CheckExact(items.ptr())) return add_all(nb::borrow<nb::tuple>(items));
    if (PyList_CheckExact(items.ptr())) return add_all(nb::borrow<nb::list>(items));
    put('d', PyDict_Size(items.ptr()));
    for (const auto [key, value] : nb::borrow<nb::dict>(items)) {
      if (!add(key) || !add(value)) return false;
    }
    return true;
  }

  template <class Sequence>
  bool add_all(const Sequence& items) {
    put('t', items.size());
    for (const nb::handle item : items) {
      if (!add(item)) return false;
    }
    return true;
  }

  bool add_array(nb::handle item) {
    static const nb::handle requires_grad = PyUnicode_InternFromString("requires_grad");
    nb::object array = nb::borrow(item);
    const std::optional<Layout> layout = read(array);
    if (!layout) return false;
    put('a', identity(item.type()), layout->device, layout->type.first, layout->type.second, layout->writable,
        layout->address % kFullAlignment == 0, layout->shape.size());
    append(layout->shape.data(), layout->shape.size_bytes());
    append(layout->strides.data(), layout->strides.size_bytes());
    spans_.push_back(layout->span());
    if (layout->is_tensor) {
      has_tensor_ = true;
      needs_gradient_ = needs_gradient_ || nb::getattr(array, requires_grad).is(Py_True);
    } else {
      views_.push_back(std::move(array));
    }
    return true;
  }

  bool add_out(nb::handle out) {
    if (!add_array(out)) return false;
    const auto overlaps = [&](const Span& input) { return input.overlaps(spans_.back()); };
    return put('o', std::any_of(spans_.begin(), spans_.end() - 1, overlaps));
  }

  std::vector<char> bytes_;
  std::size_t size_ = 0;
  std::vector<Span> spans_;
  std::vector<nb::object> views_;  ///< What DLPack has lent must be held until the launch.
  int depth_ = 0;
  bool is_described_ = false;
  bool has_tensor_ = false;
  bool needs_gradient_ = false;
};

/// It holds the plan, which another thread may drop from the cache during the launch.
nb::object run_plan(nb::handle plan, Call& call, nb::handle out, const nb::tuple& scalars) {
  const nb::object held = nb::borrow(plan);
  return nb::inst_ptr<Plan>(held)->run(call.take_spans(), out, scalars);
}

}  // namespace

nb::object Plan::run(std::vector<Span> arrays, nb::handle out, const nb::tuple& scalars) const {
  std::vector<double> numbers;
  for (const nb::handle scalar : scalars) numbers.push_back(nb::cast<double>(nb::float_(scalar)));
  std::vector<nb::object> outputs;
  outputs.reserve(new_outputs.size());
  for (const nb::object& allocate : new_outputs) arrays.push_back(span_of(outputs.emplace_back(allocate())));
  nb::object workspace;
  if (!new_workspace.is_none()) {
    workspace = new_workspace();
    arrays.push_back(span_of(workspace));
  }
  const std::uintptr_t stream = current_stream.is_none() ? 0 : nb::cast<std::uintptr_t>(current_stream());
  {
    const nb::gil_scoped_release release;
    launch.run(arrays, reinterpret_cast<ptxgen_stream>(stream), numbers);
  }

  if (!finish.is_none()) {
    for (nb::object& output : outputs) output = finish(output);
  }
  if (outputs.size() == 1) return outputs.front();
  if (!out.is_none()) {
    if (!note_write.is_none()) note_write(out);
    return nb::borrow(out);
  }
  nb::list all;
  for (const nb::object& output : outputs) all.append(output);
  return nb::tuple(all);
}

nb::object Plans::try_run(nb::handle arguments, nb::handle out, const nb::tuple& scalars) const {
  Call call{arguments, out, scalars.size()};
  if (!call.is_described() || call.must_be_seen_by_torch()) return nb::none();
  const auto found = by_signature_.find(call.signature());
  return found == by_signature_.end() ? nb::none() : run_plan(found->second, call, out, scalars);
}

nb::object Plans::run(nb::handle arguments, nb::handle out, const nb::tuple& scalars, nb::handle make) {
  Call call{arguments, out, scalars.size()};
  if (const auto found = by_signature_.find(call.signature()); call.is_described() && found != by_signature_.end())
    return run_plan(found->second, call, out, scalars);
  // It names whatever is wrong with an array.
  const nb::object plan = make();
  if (!call.is_described())
    throw nb::type_error("a keyword is neither an array, nor a number, a string or a list of Python's own types");
  if (!nb::isinstance<Plan>(plan)) throw nb::type_error("make gave no Plan");
  if (by_signature_.size() >= kMostPlans) by_signature_.clear();
  by_signature_.emplace(call.signature(), plan);
  return run_plan(plan, call, out, scalars);
}

void set_torch_state(const std::vector<nb::handle>& is_tracing, nb::handle is_grad_enabled) {
  for (const nb::handle function : is_tracing) function.inc_ref();
  torch_state = {is_tracing, is_grad_enabled.inc_ref()};
}

}  // namespace ptxgen::python
