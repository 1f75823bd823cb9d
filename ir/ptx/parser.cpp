#include "ir/ptx/parser.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <unordered_map>

#include <fmt/format.h>

#include "ir/ptx/lexer.hpp"

namespace ptxgen::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::optional<std::uint64_t> to_number(std::string_view digits, int base) {
  std::uint64_t value = 0;
  const char* const begin = digits.data();
  const auto [end, error] = std::from_chars(begin, begin + digits.size(), value, base);
  if (error != std::errc{} || end != begin + digits.size()) return std::nullopt;
  return value;
}

std::optional<std::uint64_t> to_integer(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) return to_number(text.substr(2), 16);
  return to_number(text, text.starts_with('0') ? 8 : 10);
}

std::optional<std::uint64_t> to_float_bits(std::string_view text, Type type) {
  const bool well_formed = text.starts_with(type == Type::F32 ? "0f" : "0d") && std::ssize(text) == 2 + bits(type) / 4;
  return well_formed ? to_number(text.substr(2), 16) : std::nullopt;
}

std::optional<Register> to_register(std::string_view text) {
  for (int i = 0; i < kRegisterClasses; ++i) {
    const auto register_class = static_cast<RegisterClass>(i);
    if (!text.starts_with(prefix(register_class))) continue;
    const auto index = to_number(text.substr(prefix(register_class).size()), 10);
    if (index && *index <= std::numeric_limits<int>::max()) return Register{register_class, static_cast<int>(*index)};
  }
  return std::nullopt;
}

std::vector<std::string> texts(const std::vector<Token>& tokens) {
  std::vector<std::string> result;
  result.reserve(tokens.size());
  for (const Token& token : tokens) result.emplace_back(token.text);
  return result;
}

Statement statement_at(const Token& token, decltype(Statement::content) content) {
  return {std::move(content), std::max(token.column / 2 - 1, 0), token.line};
}

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_{text} {}

  Module module() {
    Module module{.comment = texts(lexer_.comments())};
    lexer_.expect(".version");
    module.ptx_version = version();
    lexer_.expect(".target");
    module.target = find_target(lexer_.peek().text);
    if (module.target == nullptr) lexer_.expected("a known target");
    lexer_.take();
    expect_all({".address_size", "64"});
    while (!lexer_.peek().text.empty()) {
      if (lexer_.accept(".extern")) {
        expect_all({".shared", ".align"});
        shared_alignment_ = count();
        expect_all({".b8", name(Special::SharedBase), "[", "]", ";"});
      } else if (lexer_.accept(".global")) {
        tables_.push_back(table());
      } else {
        module.entries.push_back(entry());
      }
    }
    return module;
  }

 private:
  void expect_all(std::initializer_list<std::string_view> texts) {
    for (const std::string_view text : texts) lexer_.expect(text);
  }

  int version() {
    const std::string_view text = lexer_.peek().text;
    if (text.size() != 3 || !is_digit(text[0]) || text[1] != '.' || !is_digit(text[2])) lexer_.expected("a version");
    lexer_.take();
    return 10 * (text[0] - '0') + (text[2] - '0');
  }

  std::uint64_t integer_up_to(std::uint64_t largest) {
    const auto value = to_integer(lexer_.peek().text);
    if (!value || *value > largest) lexer_.expected(fmt::format("an integer up to {}", largest));
    lexer_.take();
    return *value;
  }

  int count() { return static_cast<int>(integer_up_to(std::numeric_limits<int>::max())); }

  std::string_view identifier() {
    if (!is_identifier(lexer_.peek().text)) lexer_.expected("a name");
    return lexer_.take().text;
  }

  Type type() {
    for (int i = static_cast<int>(Type::Pred); i <= static_cast<int>(Type::F64); ++i) {
      if (lexer_.accept(fmt::format(".{}", name(static_cast<Type>(i))))) return static_cast<Type>(i);
    }
    lexer_.expected("a type");
  }

  Parameter parameter_declaration() {
    lexer_.expect(".param");
    if (!lexer_.accept(".align")) {
      const Type parameter_type = type();
      return {std::string{identifier()}, parameter_type};
    }
    expect_all({std::to_string(kTensorMapAlignment), ".b8"});
    Parameter map{.name = std::string{identifier()}, .tensor_map = true};
    expect_all({"[", std::to_string(kTensorMapBytes), "]"});
    return map;
  }

  Table table() {
    expect_all({".align", std::to_string(Table::kAlignment), ".b32"});
    Table table{std::string{identifier()}};
    lexer_.expect("[");
    const int words = count();
    expect_all({"]", "=", "{"});
    while (std::ssize(table.words) < words) {
      if (!table.words.empty()) lexer_.expect(",");
      table.words.push_back(static_cast<std::uint32_t>(integer_up_to(mask(Type::B32))));
    }
    expect_all({"}", ";"});
    return table;
  }

  Entry entry() {
    entry_ = {.comment = texts(lexer_.comments()), .shared_alignment = shared_alignment_.value_or(kSharedAlignment)};
    labels_.clear();
    expect_all({".visible", ".entry"});
    entry_.name = identifier();
    lexer_.expect("(");
    while (!lexer_.accept(")")) {
      if (!entry_.parameters.empty()) lexer_.expect(",");
      entry_.parameters.push_back(parameter_declaration());
    }
    lexer_.expect(".reqntid");
    entry_.threads = count();
    if (lexer_.accept(".minnctapersm")) entry_.blocks_per_sm = count();
    if (lexer_.accept(".reqnctapercluster")) {
      entry_.cluster_blocks = count();
      expect_all({",", "1", ",", "1"});
    }
    lexer_.expect("{");
    while (true) {
      for (const Token& comment : lexer_.comments()) {
        entry_.body.push_back(statement_at(comment, Comment{std::string{comment.text}}));
      }
      if (lexer_.accept("}")) return std::move(entry_);
      statement();
    }
  }

  void statement() {
    const Token first = lexer_.peek();
    if (first.text.empty()) lexer_.expected("'}'");
    if (lexer_.accept(".reg")) {
      const RegisterClass declared = register_class(type());
      expect_all({prefix(declared), "<"});
      entry_.registers[static_cast<std::size_t>(declared)] = count();
      expect_all({">", ";"});
    } else if (lexer_.accept(".pragma")) {
      expect_all({"\"nounroll\"", ";"});
      entry_.body.push_back(statement_at(first, NoUnroll{}));
    } else if (lexer_.accept("@")) {
      const bool negated = lexer_.accept("!");
      const Guard guard{reg(), negated};
      entry_.body.push_back(statement_at(first, instruction(lexer_.take(), guard)));
    } else {
      lexer_.take();
      entry_.body.push_back(lexer_.accept(":") ? statement_at(first, label(first.text))
                                               : statement_at(first, instruction(first, std::nullopt)));
    }
  }

  Label label(std::string_view label_name) {
    const auto [found, is_new] = labels_.try_emplace(label_name, static_cast<int>(entry_.labels.size()));
    if (is_new) entry_.labels.emplace_back(label_name);
    return {found->second};
  }

  /// Forms that share a spelling differ in which operands are vectors, so this looks ahead for the braces.
  const Form& form(const Token& spelling) const {
    const auto candidates = forms_spelled(spelling.text);
    if (candidates.empty()) {
      Lexer::fail(spelling.line, fmt::format("'{}' is not in the instruction table", spelling.text.substr(0, 100)));
    }
    if (candidates.size() == 1) return *candidates.front();
    std::vector<int> counts{1};
    bool in_vector = false;
    for (Lexer ahead = lexer_; ahead.peek().text != ";" && !ahead.peek().text.empty(); ahead.take()) {
      const std::string_view text = ahead.peek().text;
      if (text == "{" || text == "}") in_vector = text == "{";
      if (text == "," && in_vector) ++counts.back();
      if (text == "," && !in_vector) counts.push_back(1);
    }
    const auto found = std::ranges::find_if(candidates, [&](const Form* candidate) {
      return std::ranges::equal(candidate->slots, counts, {}, &Slot::count);
    });
    return found == candidates.end() ? *candidates.front() : **found;
  }

  Instruction instruction(const Token& spelling, std::optional<Guard> guard) {
    Instruction instruction{&form(spelling), {}, guard};
    for (const Slot& slot : instruction.form->slots) {
      if (&slot != instruction.form->slots.data()) lexer_.expect(",");
      if (slot.role == Role::Discard) {
        lexer_.expect("_");
        continue;
      }
      if (slot.role == Role::ElectResult) expect_all({"_", "|"});
      if (opens_bracket(slot)) lexer_.expect("[");
      if (slot.is_vector()) lexer_.expect("{");
      for (int i = 0; i < slot.count; ++i) {
        if (i != 0) lexer_.expect(",");
        instruction.operands.push_back(operand(slot));
      }
      if (slot.is_vector()) lexer_.expect("}");
      if (closes_bracket(*instruction.form, slot)) lexer_.expect("]");
    }
    lexer_.expect(";");
    return instruction;
  }

  Operand operand(const Slot& slot) {
    switch (slot.role) {
      case Role::Source:
        return source(slot.type);
      case Role::Immediate:
        return immediate(slot.type);
      case Role::GlobalAddress:
      case Role::SharedAddress:
        return address();
      case Role::ParamAddress:
      case Role::ParamName:
        return parameter();
      case Role::Label:
        return label(identifier());
      default:
        return reg();
    }
  }

  Register reg() {
    const auto parsed = to_register(lexer_.peek().text);
    if (!parsed) lexer_.expected("a register");
    lexer_.take();
    return *parsed;
  }

  Operand source(Type source_type) {
    const Token token = lexer_.peek();
    if (to_register(token.text)) return reg();
    for (int i = 0; i < kSpecials; ++i) {
      const auto special = static_cast<Special>(i);
      if (!lexer_.accept(name(special))) continue;
      if (special == Special::SharedBase && !shared_alignment_)
        Lexer::fail(token.line, "shared memory is not declared");
      return special;
    }
    if (const auto table = std::ranges::find(tables_, token.text, &Table::name); table != tables_.end()) {
      lexer_.take();
      if (std::ranges::count(entry_.tables, *table) == 0) entry_.tables.push_back(*table);
      return TableRef{static_cast<int>(std::ranges::find(entry_.tables, *table) - entry_.tables.begin())};
    }
    if (token.text.starts_with('%')) lexer_.expected("a register");
    return immediate(source_type);
  }

  Immediate immediate(Type immediate_type) {
    if (immediate_type == Type::F32 || immediate_type == Type::F64) {
      const auto value = to_float_bits(lexer_.peek().text, immediate_type);
      if (!value) lexer_.expected(fmt::format("the bits of an {} in hexadecimal", name(immediate_type)));
      lexer_.take();
      return {*value};
    }
    const std::uint64_t all_bits = mask(immediate_type);
    return {lexer_.accept("-") ? (0 - integer_up_to(all_bits / 2 + 1)) & all_bits : integer_up_to(all_bits)};
  }

  Address address() {
    Address address{reg()};
    if (lexer_.accept("+")) {
      address.offset = lexer_.accept("-") ? static_cast<std::int32_t>(0 - integer_up_to(1U << 31U)) : count();
    }
    return address;
  }

  ParameterRef parameter() {
    const auto found = std::ranges::find(entry_.parameters, lexer_.peek().text, &Parameter::name);
    if (found == entry_.parameters.end()) lexer_.expected("a parameter of the entry");
    lexer_.take();
    return {static_cast<int>(found - entry_.parameters.begin())};
  }

  Lexer lexer_;
  std::optional<int> shared_alignment_;  ///< Once shared memory is declared.
  std::vector<Table> tables_;
  Entry entry_;
  std::unordered_map<std::string_view, int> labels_;
};

}  // namespace

Module parse(std::string_view text) { return Parser{text}.module(); }

}  // namespace ptxgen::ptx
