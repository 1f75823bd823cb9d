#include "ir/dsl/graph.hpp"

#include <algorithm>
#include <stdexcept>

namespace ptxgen::dsl::detail {
namespace {

std::uint64_t fingerprint(const ptx::Operand& fixed) {
  if (const auto* special = std::get_if<ptx::Special>(&fixed)) return static_cast<std::uint64_t>(*special);
  if (const auto* parameter = std::get_if<ptx::ParameterRef>(&fixed)) return parameter->index;
  if (const auto* table = std::get_if<ptx::TableRef>(&fixed)) return table->index;
  return std::get<ptx::Immediate>(fixed).bits;
}

void append(std::vector<std::uint64_t>& key, const Input& input) {
  const bool fixed = input.node < 0;
  key.push_back(fixed ? fingerprint(input.fixed) : input.node);
  key.push_back(static_cast<std::uint64_t>(input.offset) << 16 | input.result << 8 |
                (fixed ? input.fixed.index() : 0xFF));
}

}  // namespace

int Graph::add(Node node) {
  for (const Input& input : node.inputs) require_in_scope(input);
  if (node.guard) require_in_scope(*node.guard);
  node.span = span();
  node.scope = open_scopes_.back();
  node.depth = depth();
  if (!node.is_statement()) return intern(std::move(node));
  const int id = static_cast<int>(nodes_.size());
  nodes_.push_back(std::move(node));
  add_item(id);
  return id;
}

int Graph::add_at_entry(Node node) { return intern(std::move(node)); }

int Graph::add_variable(ptx::Type type) {
  nodes_.push_back({.variable_type = type});
  return static_cast<int>(nodes_.size()) - 1;
}

void Graph::add_item(decltype(Item::content) content) {
  if (!std::holds_alternative<OrderMark>(content)) ++changes_;
  items_.push_back({std::move(content), depth()});
}

void Graph::open_scope() { open_scopes_.push_back(scopes_++); }
void Graph::close_scope() { open_scopes_.pop_back(); }

bool Graph::is_in_scope(int node) const { return std::ranges::count(open_scopes_, nodes_[node].scope) != 0; }

void Graph::require_in_scope(const Input& input) const {
  if (input.node >= 0 && !is_in_scope(input.node))
    throw std::logic_error("a value is used outside the loop or branch that built it; carry it out in a Var");
}

bool Graph::reads_state(const Node& node) const {
  const bool moves_variable =
      node.form->op == ptx::Op::Move && node.inputs[0].node >= 0 && nodes_[node.inputs[0].node].form == nullptr;
  return moves_variable || node.form->effect == ptx::Effect::Read;
}

int Graph::intern(Node node) {
  std::vector<std::uint64_t> key{static_cast<std::uint64_t>(node.form - ptx::forms().data()),
                                 static_cast<std::uint64_t>(reads_state(node) ? changes_ : 0)};
  key.reserve(4 + 2 * node.inputs.size());
  for (const Input& input : node.inputs) append(key, input);
  if (node.guard) append(key, *node.guard);

  const auto [known, is_new] = known_.try_emplace(std::move(key), 0);
  if (!is_new && is_in_scope(known->second)) return known->second;
  known->second = static_cast<int>(nodes_.size());
  nodes_.push_back(std::move(node));
  return known->second;
}

}  // namespace ptxgen::dsl::detail
