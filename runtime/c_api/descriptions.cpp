// Describing a kernel, with no GPU.
#include "runtime/c_api/boundary.hpp"
#include "runtime/c_api/handles.hpp"

using namespace ptxgen;
using namespace ptxgen::c_api;

ptxgen_status ptxgen_kernel_describe(const ptxgen_kernel* kernel, ptxgen_kernel_info* info) {
  return guarded([&] {
    const model::Kernel& model = required(kernel, "kernel").model;
    write_struct(info, "info",
                 {.name = model.name.c_str(),
                  .operand_count = model.operands.size(),
                  .variable_count = model.variables.size(),
                  .scalar_count = model.scalars.size()});
  });
}

ptxgen_status ptxgen_kernel_operand(const ptxgen_kernel* kernel, size_t index, ptxgen_operand_info* info) {
  return guarded([&] {
    const model::Operand& operand = item_at(required(kernel, "kernel").model.operands, index, "operand");
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the view is of a whole literal.
    const char* const element = model::info(operand.element).name.data();
    write_struct(info, "info",
                 {.name = operand.name.c_str(),
                  .element = element,
                  .role = static_cast<std::int64_t>(operand.role),
                  .alignment = static_cast<std::uint64_t>(operand.alignment)});
  });
}

ptxgen_status ptxgen_kernel_variable(const ptxgen_kernel* kernel, size_t index, ptxgen_variable_info* info) {
  return guarded([&] {
    const auto& [name, min, max, multiple_of] = item_at(required(kernel, "kernel").model.variables, index, "variable");
    write_struct(info, "info", {.name = name.c_str(), .min = min, .max = max, .multiple_of = multiple_of});
  });
}

ptxgen_status ptxgen_kernel_scalar(const ptxgen_kernel* kernel, size_t index, ptxgen_scalar_info* info) {
  return guarded([&] {
    const model::Kernel& described = required(kernel, "kernel").model;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the view is of a whole literal.
    const char* const element = model::info(described.scalar_element).name.data();
    write_struct(info, "info", {.name = item_at(described.scalars, index, "scalar").c_str(), .element = element});
  });
}

ptxgen_status ptxgen_kernel_operand_shape(const ptxgen_kernel* kernel, size_t index, const int64_t* values,
                                          size_t value_count, int64_t* shape, int64_t* strides, size_t capacity,
                                          size_t* rank) {
  return guarded([&] {
    const auto layouts = model::operand_layouts(required(kernel, "kernel").model, array(values, value_count, "values"));
    const model::Layout& layout = item_at(layouts, index, "operand");
    required(rank, "rank") = layout.shape.size();
    if (shape) std::copy_n(layout.shape.begin(), std::min(capacity, *rank), shape);
    if (strides) std::copy_n(layout.strides.begin(), std::min(capacity, *rank), strides);
  });
}

ptxgen_status ptxgen_kernel_operand_bytes(const ptxgen_kernel* kernel, size_t index, const int64_t* values,
                                          size_t value_count, uint64_t* bytes) {
  return guarded([&] {
    const auto layouts = model::operand_layouts(required(kernel, "kernel").model, array(values, value_count, "values"));
    required(bytes, "bytes") = item_at(layouts, index, "operand").bytes;
  });
}

ptxgen_status ptxgen_kernel_workspace_bytes(const ptxgen_kernel* kernel, const int64_t* values, size_t value_count,
                                            uint64_t* bytes) {
  return guarded([&] {
    const model::Values sizes = array(values, value_count, "values");
    required(bytes, "bytes") = model::workspace_bytes(required(kernel, "kernel").model, sizes);
  });
}

ptxgen_status ptxgen_kernel_view(const ptxgen_kernel* kernel, const int64_t* values, size_t value_count,
                                 int64_t* strides, size_t capacity, size_t* rank) {
  return guarded([&] {
    const model::Values sizes = array(values, value_count, "values");
    const std::vector<std::int64_t> view = model::view_strides(required(kernel, "kernel").model, sizes);
    required(rank, "rank") = view.size();
    if (capacity > 0) std::copy_n(view.begin(), std::min(capacity, view.size()), &required(strides, "strides"));
  });
}
