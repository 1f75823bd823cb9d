#include "generator/spec/spec_keys.hpp"

#include "ptxgen/ptx/target.hpp"

namespace ptxgen::generator {
namespace {

using Type = Key::Type;

constexpr std::int64_t kMaxNameLength = 200;

}  // namespace

const Key& version_key() {
  static const Key key{.name = "version", .type = Type::Integer, .meaning = "the version of the spec format"};
  return key;
}

const Key& targets_key() {
  static const Key key = [] {
    Key targets{.name = "targets", .type = Type::ChoiceList, .meaning = "the GPUs to generate for"};
    for (const ptx::Target& target : ptx::targets()) targets.choices.push_back(target.name);
    return targets;
  }();
  return key;
}

const std::vector<Key>& spec_keys() {
  static const std::vector<Key> keys{
      {.name = "$schema", .type = Type::String, .meaning = "a JSON Schema, for editors"},
      version_key(),
      {.name = "import_hash", .type = Type::String, .meaning = "the hash by which import knows its own, unedited spec"},
      targets_key(),
      {.name = "kernels", .type = Type::KernelList, .meaning = "the kernels", .required = true, .max = kMaxKernels},
  };
  return keys;
}

const Key& op_key() {
  static const Key key = [] {
    Key op{.name = "op", .type = Type::Choice, .meaning = "the operation", .required = true};
    for (const OperationReader& operation : operations()) op.choices.push_back(operation.name);
    return op;
  }();
  return key;
}

std::vector<Key> kernel_keys(const OperationReader& operation) {
  std::vector<Key> keys{
      {.name = "name",
       .type = Type::Identifier,
       .meaning = "the kernel's name",
       .required = true,
       .max = kMaxNameLength},
      op_key(),
  };
  keys.insert(keys.end(), operation.keys.begin(), operation.keys.end());
  keys.push_back({.name = "align", .type = Type::Integer, .meaning = "the pointers' alignment", .max = 1 << 30});
  keys.push_back({.name = "tensors", .type = Type::StringList, .meaning = "the model's tensors that it serves"});
  return keys;
}

}  // namespace ptxgen::generator
