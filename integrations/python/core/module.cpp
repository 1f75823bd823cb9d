// ptxgen._core, whose interface is ptxgen/_core.pyi.
#include <algorithm>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <string>
#include <string_view>
#include <vector>

#include "integrations/python/core/cuda.hpp"
#include "integrations/python/core/plans.hpp"
#include "ptxgen_compile.hpp"

namespace ptxgen::python {
namespace {

using Integers = View::Integers;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

ptxgen_stream stream_of(std::uintptr_t handle) { return reinterpret_cast<ptxgen_stream>(handle); }

void set_python_error(const Error& error) {
  std::string message = error.what();
  PyObject* type = PyExc_RuntimeError;
  switch (error.status()) {
    case PTXGEN_INVALID_ARGUMENT:
    case PTXGEN_BAD_BUNDLE:
    case PTXGEN_BAD_WEIGHTS:
    case PTXGEN_BAD_SPEC:
      type = PyExc_ValueError;
      break;
    case PTXGEN_NOT_FOUND:
      type = PyExc_LookupError;
      break;
    case PTXGEN_OUT_OF_MEMORY:
      type = PyExc_MemoryError;
      break;
    case PTXGEN_CAPTURING:
      message += ". From Python, make the same call once before the capture";
      break;
    default:
      break;
  }
  PyErr_SetString(type, message.c_str());
}

void bind_devices(nb::module_& module) {
  module.def("open_driver", cuda::open);
  module.def(
      "best_target",
      [](int device) {
        const cuda::OnDevice on_device{device};
        return best_target(nullptr);
      },
      WithoutGil{});
  module.def(
      "wait_for",
      [](int device, std::uintptr_t stream) {
        const cuda::OnDevice on_device{device};
        cuda::wait_for(stream_of(stream));
      },
      WithoutGil{});
}

void bind_views(nb::module_& module) {
  module.attr("FULL_ALIGNMENT") = kFullAlignment;
  module.attr("HOST") = kHost;
  module.attr("FOREIGN_DEVICE") = kForeignDevice;
  nb::class_<View>(module, "View")
      .def_static("of_bytes", View::of_bytes)
      .def_static("of_capsule", View::of_capsule)
      .def_static("allocate", View::allocate)
      .def("exported", &View::exported)
      .def("overlaps", [](nb::handle self, nb::handle other) { return span_of(self).overlaps(span_of(other)); })
      .def_ro("address", &View::address)
      .def_ro("device", &View::device)
      .def_ro("type", &View::type)
      .def_ro("shape", &View::shape)
      .def_ro("strides", &View::strides)
      .def_rw("writable", &View::writable);
  module.def("set_reader", set_reader);
  module.def("view_of", view_of, nb::arg().none());
}

nb::bytes manifest_of(const Bundle& bundle) {
  const std::vector<ptxgen_file> files = bundle.files();
  const auto manifest = std::ranges::find(files, std::string_view{"manifest.json"}, &ptxgen_file::path);
  return nb::bytes(manifest->data, manifest->bytes);
}

std::vector<std::string> names_for_tensor(const Bundle& bundle, const std::string& tensor) {
  std::vector<std::string> names;
  for (const Kernel& kernel : bundle.find_tensor(tensor)) names.emplace_back(kernel.describe().name);
  return names;
}

nb::tuple layout_of(const Kernel& kernel, std::size_t operand, const Integers& values) {
  const OperandShape shape = kernel.operand_shape(operand, values);
  return nb::make_tuple(shape.extents, shape.strides, kernel.operand_bytes(operand, values));
}

void check_weights(const Kernel& kernel, const nb::list& arrays, const Integers& values) {
  std::vector<ptxgen_host_buffer> operands;
  for (const nb::handle array : arrays) {
    const Span span = array.is_none() ? Span{} : span_of(array);
    operands.push_back({reinterpret_cast<const void*>(span.address), span.bytes});
  }
  const nb::gil_scoped_release release;
  kernel.check_weights(operands, values);
}

void bind_bundles(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel")
      .def("layout", layout_of)
      .def("workspace_bytes", [](const Kernel& self, const Integers& values) { return self.workspace_bytes(values); })
      .def("check_weights", check_weights);
  nb::class_<Bundle>(module, "Bundle")
      .def_static(
          "compile", [](const std::string& spec) { return compile_cached(spec); }, WithoutGil{})
      .def_static("open", Bundle::open, WithoutGil{})
      .def("save", save, WithoutGil{})
      .def("manifest", manifest_of)
      .def("find", &Bundle::find)
      .def("find_tensor", names_for_tensor)
      .def(
          "prepare",
          [](const Bundle& self, int device) {
            const cuda::OnDevice on_device{device};
            self.prepare(nullptr);
          },
          WithoutGil{});
}

void bind_launches(nb::module_& module) {
  nb::enum_<Launch::Mode>(module, "Mode")
      .value("ENQUEUE", Launch::Mode::Enqueue)
      .value("WAIT", Launch::Mode::Wait)
      .value("STAGE", Launch::Mode::Stage);
  nb::class_<Launch>(module, "Launch")
      .def(nb::init<Kernel, Integers, std::vector<std::size_t>, int, Launch::Mode, bool>());
  const auto optional = nb::arg().none();
  nb::class_<Plan>(module, "Plan")
      .def(nb::init<Launch, std::vector<nb::object>, nb::object, nb::object, nb::object, nb::object>(), nb::arg(),
           nb::arg(), optional, optional, optional, optional);
  nb::class_<Plans>(module, "Plans")
      .def(nb::init<>())
      .def("try_run", &Plans::try_run, nb::arg(), optional, nb::arg())
      .def("run", &Plans::run, nb::arg(), optional, nb::arg(), nb::arg());
  module.def("set_torch_state", set_torch_state);
}

}  // namespace
}  // namespace ptxgen::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_core, module) {
  using namespace ptxgen::python;
  // Kernels are kept for the life of the process.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const ptxgen::Error& error) {
      set_python_error(error);
    }
  });
  module.attr("VERSION") = ptxgen::version();
  bind_devices(module);
  bind_views(module);
  bind_bundles(module);
  bind_launches(module);
}
