#include "ptxgen/dsl/kernel.hpp"

#include <algorithm>
#include <stdexcept>

#include "ir/dsl/graph.hpp"

namespace ptxgen::dsl {
namespace {

using ptx::Op;
using ptx::Special;

constexpr ptx::Opcode kMoveWord{Op::Move, Type::B32};

Special along(Special x, int axis) {
  if (axis < 0 || axis > 2) throw std::logic_error("a grid has the axes 0, 1 and 2");
  return static_cast<Special>(static_cast<int>(x) + axis);
}
std::uint64_t most_blocks(int axis) { return axis == 0 ? 0x7FFF'FFFF : 0xFFFF; }

Value fixed(detail::Graph& graph, const ptx::Opcode& opcode, const ptx::Operand& operand, Type type, Facts facts = {}) {
  const int node = graph.add_at_entry({ptx::find_form(opcode), {{.fixed = operand}}});
  return Value{graph, node, 0, type}.with_facts(facts);
}

ptx::Label new_label(ptx::Entry& entry, const std::string& name) {
  const ptx::Label label{static_cast<int>(entry.labels.size())};
  entry.labels.push_back("$" + name + "_" + std::to_string(label.index));
  return label;
}

void jump(detail::Graph& graph, ptx::Label label, const Pred& condition, bool if_it_is) {
  if (condition.is(if_it_is ? 0 : 1)) return;
  detail::Node branch{.form = ptx::find_form({Op::Branch}), .inputs = {{.fixed = label}}, .guard_negated = !if_it_is};
  if (!condition.constant()) branch.guard = condition.input_for(graph, {ptx::Role::Register, Type::Pred});
  graph.add(std::move(branch));
}

void nested(detail::Graph& graph, const Kernel::Body& body) {
  graph.open_scope();
  body();
  graph.close_scope();
}

}  // namespace

Var::Var(Kernel& kernel, const Value& initial)
    : graph_(kernel.graph_.get()), type_(common_type(initial, initial)), node_(graph_->add_variable(type_)) {
  set(initial);
}

Value Var::in_place(Facts facts) const { return {*graph_, node_, 0, type_, facts}; }

Value Var::get() const { return compute({Op::Move, untyped(type_)}, {in_place()}).reinterpret(type_); }

void Var::set(const Value& value) const {
  const ptx::Form* move = ptx::find_form({Op::Move, untyped(type_)});
  graph_->add({.form = move, .inputs = {value.as(type_).input_for(*graph_, move->slots[1])}, .assigns = node_});
}

Kernel::Kernel(std::string name, const ptx::Target& target, int threads)
    : graph_(std::make_unique<detail::Graph>(target)),
      entry_(std::make_unique<ptx::Entry>(ptx::Entry{.name = std::move(name), .threads = threads})) {}

Kernel::~Kernel() = default;

const ptx::Target& Kernel::target() const { return graph_->target(); }
int Kernel::threads() const { return entry_->threads; }
void Kernel::set_blocks_per_sm(int blocks) { entry_->blocks_per_sm = blocks; }
void Kernel::set_cluster(int blocks) { entry_->cluster_blocks = blocks; }
int Kernel::cluster() const { return entry_->cluster_blocks; }

bool Kernel::has(const ptx::Opcode& opcode) const {
  const ptx::Form* const form = ptx::find_form(opcode);
  return form && form->is_on(target());
}

Value Kernel::parameter(const std::string& name, Type type) {
  const ptx::ParameterRef reference{static_cast<int>(entry_->parameters.size())};
  entry_->parameters.push_back({name, type});
  return fixed(*graph_, {Op::LoadParam, untyped(type)}, reference, type);
}

Ptr Kernel::pointer_parameter(const std::string& name, Space space, std::int64_t alignment) {
  return {space, compute({Op::ToGlobal, Type::U64}, {parameter(name, Type::U64)}).multiple_of(alignment)};
}

U64 Kernel::tensor_map_parameter(const std::string& name) {
  const ptx::ParameterRef reference{static_cast<int>(entry_->parameters.size())};
  entry_->parameters.push_back({.name = name, .tensor_map = true});
  return compute({Op::FromParameter, Type::U64},
                 {fixed(*graph_, {Op::ParameterAddress, Type::U64}, reference, Type::U64)});
}

Ptr Kernel::table(std::string name, std::vector<std::uint32_t> words) {
  ptx::Table table{std::move(name), std::move(words)};
  const ptx::TableRef reference{static_cast<int>(std::ranges::find(entry_->tables, table) - entry_->tables.begin())};
  if (reference.index == std::ssize(entry_->tables)) entry_->tables.push_back(std::move(table));
  return {Space::ReadOnly,
          fixed(*graph_, {Op::Move, Type::B64}, reference, Type::U64).multiple_of(ptx::Table::kAlignment)};
}

U32 Kernel::thread() { return fixed(*graph_, kMoveWord, Special::ThreadX, Type::U32).at_most(threads() - 1); }
U32 Kernel::lane() { return thread() % kWarpSize; }
U32 Kernel::warp() { return shuffle_from(thread() / kWarpSize, 0).at_most((threads() - 1) / kWarpSize); }

U32 Kernel::block(int axis) {
  return fixed(*graph_, kMoveWord, along(Special::BlockX, axis), Type::U32, {most_blocks(axis) - 1});
}
U32 Kernel::blocks(int axis) {
  return fixed(*graph_, kMoveWord, along(Special::GridX, axis), Type::U32, {most_blocks(axis)});
}

Ptr Kernel::shared_memory(int alignment) {
  entry_->shared_alignment = std::max(entry_->shared_alignment, alignment);
  return {Space::Shared, fixed(*graph_, kMoveWord, Special::SharedBase, Type::U32).multiple_of(alignment)};
}

void Kernel::loop(const std::string& name, const Range& range, const std::function<void(const Value&)>& body,
                  const Body& after_last) {
  const Type type = common_type(range.begin, range.end);
  const Value begin = range.begin.as(type), end = range.end.as(type), step = range.step.as(type);
  const Pred runs = begin < end;
  if (runs.is(0)) return;
  if (step.is(0)) throw std::logic_error("the loop " + name + " has a step of 0");
  const bool at_most_once =
      is_unsigned(type) && step.constant() && end.facts().max <= begin.constant().value_or(0) + step.addend();
  const auto repeat = [&] {
    const Var counter{*this, begin};
    const ptx::Label head = new_label(*entry_, name);
    graph_->add_item(head);
    nested(*graph_, [&] {
      graph_->add_item(ptx::NoUnroll{});
      const Facts facts{end.facts().max - 1, std::min(begin.facts().zero_bits, step.facts().zero_bits)};
      const Value index = counter.in_place().with_facts(is_unsigned(type) ? facts : Facts{});
      body(index);
      const Value next = index + step;
      const Pred again = next < end;
      counter.set(next);
      jump(*graph_, head, again, true);
      graph_->confine(counter.node_);
    });
  };
  when(runs, [&] {
    at_most_once ? body(begin.at_most(end.facts().max - 1)) : repeat();
    if (after_last) after_last();
  });
}

void Kernel::repeat_until(const std::string& name, const std::function<Pred()>& attempt) {
  const ptx::Label head = new_label(*entry_, name);
  graph_->add_item(head);
  nested(*graph_, [&] { jump(*graph_, head, attempt(), false); });
}

void Kernel::when(const Pred& condition, const Body& body) {
  if (condition.constant()) {
    if (condition.is(1)) body();
    return;
  }
  const ptx::Label end = new_label(*entry_, "end");
  jump(*graph_, end, condition, false);
  nested(*graph_, body);
  graph_->add_item(end);
}

void Kernel::either(const Pred& condition, const Body& if_true, const Body& if_false) {
  if (condition.constant()) {
    (condition.is(1) ? if_true : if_false)();
    return;
  }
  const ptx::Label end = new_label(*entry_, "end");
  when(condition, [&] {
    if_true();
    jump(*graph_, end, true, true);
  });
  nested(*graph_, if_false);
  graph_->add_item(end);
}

void Kernel::warp_roles(const std::vector<Role>& roles) {
  const U32 index = warp();
  const std::function<void(std::size_t, int)> dispatch = [&](std::size_t next, int first) {
    if (next == roles.size())
      throw std::logic_error("the roles leave warp " + std::to_string(first) + " without a job");
    const Role& role = roles[next];
    either(
        index < first + role.warps, [&] { role.body((index - first).at_most(role.warps - 1)); },
        [&] { dispatch(next + 1, first + role.warps); });
  };
  dispatch(0, 0);
}

void Kernel::in_one_lane(const Body& body) {
  // After an election ptxas knows that one lane is left, and needs no loop over lanes to issue a bulk copy.
  when(has({Op::Elect}) ? Pred{emit({Op::Elect}, {kAllLanes})[0]} : lane() == 0, body);
}

void Kernel::phase(std::string comment) { graph_->add_item(ptx::Comment{std::move(comment)}); }

void Kernel::keep_order() { graph_->add_item(detail::OrderMark{}); }

void Kernel::barrier(const U32& id, int threads) { emit({Op::Barrier}, {id, threads}); }

// No grid is so deep, which ptxas does not know. It would drop a second test for the same depth.
void Kernel::end_basic_block() {
  const U32 depth = fixed(*graph_, kMoveWord, along(Special::GridX, 2), Type::U32);
  emit({Op::Return}, {}, depth == most_blocks(2) + ++ended_blocks_);
}

void Kernel::warp_barrier() { emit({Op::WarpBarrier}, {kAllLanes}); }

void Kernel::cluster_barrier() {
  if (cluster() == 1) return block_barrier();
  emit({Op::FenceMbarrierInit});
  emit({Op::ClusterArrive});
  emit({Op::ClusterWait});
}

void Kernel::wait_for_previous_kernel() {
  if (has({Op::GridWait})) emit({Op::GridWait});
}

void Kernel::let_next_kernel_start(const Pred& guard) {
  if (has({Op::GridLaunchDependents})) emit({Op::GridLaunchDependents}, {}, guard);
}

std::vector<Value> Kernel::emit(const ptx::Opcode& opcode, const std::vector<Value>& inputs, const Pred& guard) {
  return instruction(graph_.get(), opcode, inputs, guard);
}

ptx::Entry Kernel::finish(std::vector<std::string> comment) {
  emit({Op::Return});
  entry_->comment = std::move(comment);
  graph_->lower_into(*entry_);
  return std::move(*entry_);
}

}  // namespace ptxgen::dsl
