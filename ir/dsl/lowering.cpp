// From a graph to a list of instructions with numbered registers.
#include "ir/dsl/graph.hpp"

namespace ptxgen::dsl::detail {
namespace {

/// The nodes of each span, in the order in which a walk from the statements finishes them. That order puts
/// definitions before uses and depends on the graph's shape alone.
class SpanOrder {
 public:
  SpanOrder(const std::vector<Node>& nodes, const std::vector<Item>& items)
      : nodes_(nodes), seen_(nodes.size()), spans_(items.size()) {
    for (const Item& item : items) {
      if (const int* node = std::get_if<int>(&item.content)) visit_inputs(nodes_[*node]);
    }
  }

  const std::vector<int>& operator[](std::size_t span) const { return spans_[span]; }

 private:
  void visit(int id) {
    if (id < 0 || seen_[id] || nodes_[id].form == nullptr || nodes_[id].is_statement()) return;
    seen_[id] = true;
    visit_inputs(nodes_[id]);
    spans_[nodes_[id].span].push_back(id);
  }

  void visit_inputs(const Node& node) {
    if (node.guard) visit(node.guard->node);
    for (const Input& input : node.inputs) visit(input.node);
  }

  const std::vector<Node>& nodes_;
  std::vector<bool> seen_;
  std::vector<std::vector<int>> spans_;
};

class BodyWriter {
 public:
  BodyWriter(const std::vector<Node>& nodes, ptx::Entry& entry)
      : nodes_(nodes), entry_(entry), results_(nodes.size()) {}

  void write(int id) {
    const Node& node = nodes_[id];
    ptx::Instruction instruction{node.form};
    auto input = node.inputs.begin();
    for_each_operand(*node.form, [&](const ptx::Slot& slot, std::size_t) {
      instruction.operands.push_back(is_result(slot.role) ? define(id, slot.type) : operand(*input++, slot.role));
    });
    if (node.guard) instruction.guard = ptx::Guard{register_of(*node.guard), node.guard_negated};
    entry_.body.push_back({std::move(instruction), node.depth});
  }

 private:
  ptx::Register fresh(ptx::Type type) {
    const ptx::RegisterClass register_class = ptx::register_class(type);
    return {register_class, entry_.registers[static_cast<std::size_t>(register_class)]++};
  }

  ptx::Register define(int id, ptx::Type type) {
    const Node& node = nodes_[id];
    if (node.assigns >= 0) return register_of({node.assigns});
    const ptx::Register result = results_[id].emplace_back(fresh(type));
    if (node.guard) {
      const ptx::Form* move = ptx::find_form({ptx::Op::Move, untyped(type)});
      entry_.body.push_back({ptx::Instruction{move, {result, ptx::Immediate{}}}, node.depth});
    }
    return result;
  }

  ptx::Register register_of(const Input& input) {
    std::vector<ptx::Register>& results = results_[input.node];
    if (results.empty()) results.push_back(fresh(nodes_[input.node].variable_type));
    return results[input.result];
  }

  ptx::Operand operand(const Input& input, ptx::Role role) {
    if (input.node < 0) return input.fixed;
    const bool is_address = role == ptx::Role::GlobalAddress || role == ptx::Role::SharedAddress;
    if (is_address) return ptx::Address{register_of(input), input.offset};
    return register_of(input);
  }

  const std::vector<Node>& nodes_;
  ptx::Entry& entry_;
  std::vector<std::vector<ptx::Register>> results_;
};

}  // namespace

void Graph::lower_into(ptx::Entry& entry) const {
  const SpanOrder order{nodes_, items_};
  BodyWriter writer{nodes_, entry};
  for (std::size_t span = 0; span < items_.size(); ++span) {
    for (const int node : order[span]) writer.write(node);
    std::visit(
        [&]<class Content>(const Content& content) {
          if constexpr (std::is_same_v<Content, int>) {
            writer.write(content);
          } else if constexpr (!std::is_same_v<Content, OrderMark>) {
            entry.body.push_back({content, items_[span].depth});
          }
        },
        items_[span].content);
  }
}

}  // namespace ptxgen::dsl::detail
