// A kernel's embedded PTX and cubins, and the C that loads them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "generator/c/interface.hpp"

namespace ptxgen::generator::c {

using TextByPath = std::map<std::string_view, std::string_view>;

/// The order in which loading tries them. A loaded kernel's `code` is an index into this.
std::vector<const model::Code*> best_first(const model::Kernel& kernel);

/// The data that `print_loader` refers to.
std::string print_embedded_code(const Interface& interface, const TextByPath& modules);

/// The load and unload functions. A loaded kernel's `functions` are its code's entries, sorted by name.
std::string print_loader(const Interface& interface);

}  // namespace ptxgen::generator::c
