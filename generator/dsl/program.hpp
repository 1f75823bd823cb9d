// The kernels of a program that uses the DSL, as the source of a bundle.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "generator/bundle.hpp"
#include "ptxgen/dsl.hpp"

namespace ptxgen::generator {

/// It refers to `kernels`. With no `targets` it has a spec's default ones. Throws InputError.
BundleSource source_of_program(const std::filesystem::path& program, const std::vector<dsl::Definition>& kernels,
                               std::span<const std::string> targets);

}  // namespace ptxgen::generator
