#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ptxgen::emitters {

struct Activation {
  enum class Function : std::uint8_t { Silu, Gelu, GeluTanh, Relu, Relu2 };
  static constexpr auto kNames = std::to_array<std::string_view>({"silu", "gelu", "gelu_tanh", "relu", "relu2"});

  Function function;
};

}  // namespace ptxgen::emitters
