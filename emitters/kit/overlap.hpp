// How cost models combine the times of things that run side by side. They use only the four basic operations and square
// roots, since those round alike on every host.
#pragma once

#include <cmath>
#include <concepts>

namespace ptxgen::emitters {

inline double square(double value) { return value * value; }

/// The time of work that goes on at once: the longest, and somewhat more for each part that comes near it, as then
/// neither hides the other in full.
inline double overlapped(std::same_as<double> auto... times) {
  return std::sqrt(std::sqrt((... + square(square(times)))));
}

/// The same, for two that hardly disturb each other.
inline double slower(double a, double b) { return std::sqrt(overlapped(square(a), square(b))); }

}  // namespace ptxgen::emitters
