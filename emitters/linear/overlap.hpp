// How cost models combine the times of things that run side by side. They use only the four basic operations and square
// roots, since those round alike on every host.
#pragma once

#include <cmath>

namespace ptxgen::emitters {

inline double square(double value) { return value * value; }

/// The larger of two times, and somewhat more where they are close, as then neither hides the other in full.
inline double overlapped(double a, double b) { return std::sqrt(std::sqrt(square(square(a)) + square(square(b)))); }

/// The same, for two that hardly disturb each other.
inline double slower(double a, double b) { return std::sqrt(overlapped(square(a), square(b))); }

}  // namespace ptxgen::emitters
