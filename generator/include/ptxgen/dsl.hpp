// The DSL's entrance: define kernels, and call `generate` from `main`. docs/dsl.md is the tutorial.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/dsl/kernel.hpp"
#include "ptxgen/model/expression.hpp"

namespace ptxgen::dsl {

/// A size on the host: a number, `Expr::variable("rows")`, `Expr::sm_count()`, or arithmetic on those.
using model::Expr;
/// A size that is given at launch: its name, least and largest value, and what it is a multiple of.
using model::Variable;

enum class Access : std::uint8_t { Read, Write, ReadWrite };

/// A dense, row-major array in device memory.
struct Operand {
  std::string name;
  Access access = Access::Read;
  std::string type;  ///< As in specs: "f32", "bf16", "i32", "q4_k".
  std::vector<Expr> shape;
  int alignment = 16;  ///< Of its address, in bytes. A launch checks it, and wide loads rely on it.
};

/// A definition's operands, variables and scalars, as its code sees them. An unknown name throws std::logic_error.
class Arguments {
 public:
  virtual Ptr operand(const std::string& name) const = 0;
  /// A U32, or a U64 if the largest value needs that.
  virtual Value variable(const std::string& name) const = 0;
  virtual F32 scalar(const std::string& name) const = 0;

 protected:
  ~Arguments() = default;
};

struct Launch {
  std::array<Expr, 3> grid{1, 1, 1};  ///< In blocks. An empty grid launches nothing.
  int shared_bytes = 0;
};

struct Definition {
  std::string name;
  std::vector<Variable> variables;
  std::vector<Operand> operands;     ///< Inputs first, and then outputs.
  std::vector<std::string> scalars;  ///< Floats that are given at launch.
  int threads = kWarpSize;           ///< In a block.
  /// Writes the code. It is called once for each target.
  std::function<Launch(Kernel&, const Arguments&)> code;
};

/// Does for these kernels what `ptxgen generate` does for a spec's, with the same options, and gives the exit status.
/// The bundle takes the name of the program, unless --name gives another.
int generate(int argc, char** argv, const std::vector<Definition>& kernels);

}  // namespace ptxgen::dsl
