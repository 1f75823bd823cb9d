// A call that was made before runs here from end to end, since each step in Python would cost as much as its launch.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "integrations/python/core/view.hpp"

namespace ptxgen::python {

/// A launch, and the functions of its arrays' library.
struct Plan {
  Launch launch;
  std::vector<nb::object> new_outputs;
  nb::object new_workspace;  ///< Or None, as may be the rest.
  nb::object current_stream;
  nb::object finish;      ///< Turns a new output into a result.
  nb::object note_write;  ///< Is told of `out`.

  /// `arrays` are those that were given. It gives its one new output; or else any `out`, or a tuple of the new ones.
  nb::object run(std::vector<Span> arrays, nb::handle out, const nb::tuple& scalars) const;
};

/// Calls that differ only in their arrays' addresses and their scalars' values have one signature, and so one plan.
/// A call's arrays are those that are nested in its `arguments`, in order, and then any `out`.
class Plans {
 public:
  /// Gives None, and runs nothing, if the call has no plan yet, or if PyTorch must see it.
  nb::object try_run(nb::handle arguments, nb::handle out, const nb::tuple& scalars) const;

  /// Runs it in any case. `make` gives the Plan, if there is none yet.
  nb::object run(nb::handle arguments, nb::handle out, const nb::tuple& scalars, nb::handle make);

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::unordered_map<std::string, nb::object, Hash, std::equal_to<>> by_signature_;
};

/// PyTorch's own functions. It must see a call if one of `is_tracing` holds, or if it would record a gradient.
void set_torch_state(const std::vector<nb::handle>& is_tracing, nb::handle is_grad_enabled);

}  // namespace ptxgen::python
