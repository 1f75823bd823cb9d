#include "runtime/model/tensor_search.hpp"

#include <algorithm>

#include "runtime/model/fail.hpp"

namespace ptxgen::model {

bool matches(std::string_view pattern, std::string_view name) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  // The earliest place for each piece leaves the most for those after it.
  for (std::size_t at = 0; at != std::string_view::npos; at = name.find(pattern.substr(0, star))) {
    name.remove_prefix(at + star);
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return name.ends_with(pattern);
  }
  return false;
}

TensorIndex::TensorIndex(const Manifest& manifest) {
  for (const Kernel& kernel : manifest.kernels) {
    for (const std::string& name : kernel.tensors) {
      (name.find('*') == std::string::npos ? names_ : patterns_).emplace_back(name, &kernel);
    }
  }
  std::ranges::sort(names_, {}, &Entry::first);
}

std::vector<const Kernel*> TensorIndex::kernels_of(std::string_view tensor) const {
  std::vector<const Kernel*> kernels;
  for (const Entry& entry : std::ranges::equal_range(names_, tensor, {}, &Entry::first))
    kernels.push_back(entry.second);
  for (const auto& [pattern, kernel] : patterns_) {
    if (matches(pattern, tensor)) kernels.push_back(kernel);
  }
  if (kernels.empty()) {
    fail(Status::NotFound, "no kernel lists '{}' in its \"tensors\"; {}", tensor,
         names_.empty() && patterns_.empty()
             ? "this bundle's spec names none, so find the kernel by its shape"
             : "give the name of the tensor with the codes, as the model's file has it");
  }
  std::ranges::sort(kernels);
  kernels.erase(std::ranges::unique(kernels).begin(), kernels.end());
  return kernels;
}

}  // namespace ptxgen::model
