// What a kernel is while it is being built: a list of statements, and the nodes that compute their operands.
//
// C++ compilers differ in the order in which they evaluate `a() + b()`, and the PTX must not. So an instruction that
// changes nothing is only a node. It stays in the span, between two statements, in which it was built, and its place
// within that span follows from who uses it, never from when it was built.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "ir/ptx/module.hpp"

namespace ptxgen::dsl::detail {

/// An operand: result `result` of node `node`, or else `fixed`.
struct Input {
  int node = -1;
  int result = 0;
  ptx::Operand fixed = ptx::Immediate{};
  std::int32_t offset = 0;  ///< Added in an address.
};

struct Node {
  const ptx::Form* form = nullptr;  ///< Null for a variable, which is only a register.
  std::vector<Input> inputs;
  std::optional<Input> guard;  ///< Where it is false, results are zero and a statement does nothing.
  bool guard_negated = false;
  int assigns = -1;  ///< The variable that receives the result.
  ptx::Type variable_type = ptx::Type::None;
  int span = 0;
  int scope = 0;
  int depth = 0;

  bool is_statement() const {
    return form->effect == ptx::Effect::Write || form->effect == ptx::Effect::Control || assigns >= 0;
  }
};

/// Ends a span, and does nothing.
struct OrderMark {};

/// A statement. An integer is a node.
struct Item {
  std::variant<int, ptx::Label, ptx::Comment, ptx::NoUnroll, OrderMark> content;
  int depth = 0;
};

class Graph {
 public:
  explicit Graph(const ptx::Target& target) : target_(target) {}

  const ptx::Target& target() const { return target_; }

  /// Adds an instruction, as a statement if it has an effect. An equal node that is still valid is reused.
  int add(Node node);

  /// Adds a node whose inputs are all fixed to the kernel's first span, where every later one sees it.
  int add_at_entry(Node node);

  int add_variable(ptx::Type type);
  /// From here on, a variable is valid only within the innermost open scope.
  void confine(int variable) { nodes_[variable].scope = open_scopes_.back(); }
  void add_item(decltype(Item::content) content);

  /// Brackets code that may not run, so that nothing after it reuses its nodes.
  void open_scope();
  void close_scope();

  /// Fills in the body and the register counts. Nodes that no statement needs are dropped.
  void lower_into(ptx::Entry& entry) const;

 private:
  int span() const { return static_cast<int>(items_.size()); }
  int depth() const { return static_cast<int>(open_scopes_.size()) - 1; }
  bool is_in_scope(int node) const;
  void require_in_scope(const Input& input) const;
  bool reads_state(const Node& node) const;
  int intern(Node node);

  const ptx::Target& target_;
  std::vector<Node> nodes_;
  std::vector<Item> items_;
  std::vector<int> open_scopes_{0};
  int scopes_ = 1;
  int changes_ = 0;  ///< The items across which memory or a variable may change.
  std::map<std::vector<std::uint64_t>, int> known_;
};

}  // namespace ptxgen::dsl::detail
