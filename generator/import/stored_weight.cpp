#include "generator/import/stored_weight.hpp"

#include <algorithm>
#include <map>
#include <string>

#include "generator/import/name_text.hpp"
#include "generator/import/naming.hpp"

namespace ptxgen::generator {
namespace {

using Form = StoredWeight::Form;

/// "weight_scale_inv", "qscale_weight", "scales".
bool names_weight_scales(std::string_view part) {
  const auto is_plain = [](std::string_view word) {
    return is_among(word, {"scale", "scales", "qscale", "wscale", "wscales", "scaling", "factor", "weight", "weights",
                           "w", "inv", "dequant", "fp8", "block", "channel", "row", "tensor"});
  };
  return contains_any(part, {"scal"}) && std::ranges::all_of(split_words(part, "_."), is_plain);
}

/// "input_scale", "qscale_act", "k_scale".
bool is_about_activations(std::string_view part) {
  return !contains_any(part, {"weight"}) && std::ranges::any_of(split_words(part, "_."), [](std::string_view word) {
    return is_among(word, {"input", "in", "act", "activation", "x", "output", "out", "q", "k", "v", "kv", "prob"});
  });
}

bool leaves_codes_alone(std::string_view part) {
  return part.ends_with("bias") || is_about_activations(part) || is_among(part, {"weight_shape", "_extra_state"});
}

/// Whether it can only belong to some weight.
bool is_auxiliary(std::string_view part) { return contains_any(part, {"scale", "zero", "bias"}); }

/// Whether a quantiser might have put a weight's codes in it.
bool may_hold_codes(const StoredTensor& tensor) {
  const std::string_view word = last_word(tensor.name);
  const bool is_matrix = std::ranges::count_if(tensor.shape, [](std::int64_t size) { return size > 1; }) > 1;
  return !is_plain_float(tensor) && !is_among(tensor.type.name, {"BOOL", "I64", "U64", "C64"}) && is_matrix &&
         !is_auxiliary(word) && !contains_any(word, {"index", "ids", "idx", "mask"});
}

/// With its last dot.
std::string_view module_of(std::string_view name) { return name.substr(0, name.rfind('.') + 1); }

class Gatherer {
 public:
  explicit Gatherer(const Checkpoint& checkpoint) : checkpoint_(checkpoint), is_taken_(checkpoint.tensors().size()) {}

  /// The surer a rule, the earlier it takes its tensors.
  std::vector<StoredWeight> gather() && {
    for (const StoredTensor& tensor : checkpoint_.tensors()) {
      if (is_among(last_word(tensor.name), {"weight", "qweight", "weight_packed"})) take_module(tensor);
    }
    if (!checkpoint_.is_in_gguf()) take_unknown_packings();
    for (const StoredTensor& tensor : checkpoint_.tensors()) {
      if (tensor.shape.size() > 1 && !is_auxiliary(last_word(tensor.name))) take_parameter(tensor);
    }
    for (const StoredTensor& tensor : checkpoint_.tensors()) {
      if (take(tensor)) weights_.push_back({&tensor, tensor.name, Form::Bare});
    }
    std::ranges::sort(weights_, {}, &StoredWeight::codes);
    return std::move(weights_);
  }

 private:
  bool is_taken(const StoredTensor& tensor) const { return is_taken_[&tensor - checkpoint_.tensors().data()]; }

  /// False if another weight has it.
  bool take(const StoredTensor& tensor) {
    if (is_taken(tensor)) return false;
    is_taken_[&tensor - checkpoint_.tensors().data()] = true;
    return true;
  }

  void take_companions(StoredWeight& weight, std::string_view prefix, const auto& belongs) {
    for (const StoredTensor& tensor : checkpoint_.starting_with(prefix)) {
      const std::string_view part = std::string_view{tensor.name}.substr(prefix.size());
      if (belongs(part) && take(tensor)) weight.companions.push_back({part, &tensor});
    }
  }

  void take_module(const StoredTensor& codes) {
    if (!take(codes)) return;
    const std::string_view module = module_of(codes.name);
    const Form form = last_word(codes.name) == "weight" ? Form::Module : Form::Packed;
    StoredWeight& weight = weights_.emplace_back(StoredWeight{&codes, without_ending(module, {"."}), form});
    const bool is_quantised = form == Form::Packed || !is_plain_float(codes);
    take_companions(weight, module, [&](std::string_view part) {
      if (part.starts_with("weight.")) return true;
      if (contains_any(part, {"."})) return false;
      // Beside a float weight, a module may have parameters that are nothing to do with it.
      return is_quantised || part == "bias" || part.starts_with("weight_") || names_weight_scales(part);
    });
    // Some quantisers flatten their codes, and bitsandbytes may even call them floats.
    const bool is_flat = is_quantised && codes.shape.size() < 2 && !checkpoint_.is_in_gguf();
    const bool is_in_words = is_among(codes.type.name, {"U32", "I32"}) && !checkpoint_.is_in_gguf();
    if (is_flat || is_in_words || weight.find("weight.absmax")) weight.form = Form::Packed;
  }

  /// In a module with no weight, the largest matrix of integers is the codes, if anything shows it to be quantised.
  void take_unknown_packings() {
    std::map<std::string_view, const StoredTensor*> codes_of_module;
    for (const StoredTensor& tensor : checkpoint_.tensors()) {
      if (is_taken(tensor) || !may_hold_codes(tensor) || stands_alone(tensor)) continue;
      const StoredTensor*& largest = codes_of_module[module_of(tensor.name)];
      if (!largest || tensor.bytes > largest->bytes) largest = &tensor;
    }
    for (const auto& [module, codes] : codes_of_module) {
      const auto is_sign = [](const StoredTensor& tensor) { return contains_any(last_word(tensor.name), {"scale"}); };
      if (checkpoint_.find(std::string{module} + "weight")) continue;
      if (checkpoint_.quantization().traits.empty() &&
          std::ranges::none_of(checkpoint_.starting_with(module), is_sign)) {
        continue;
      }
      take(*codes);
      StoredWeight& weight = weights_.emplace_back(StoredWeight{codes, without_ending(module, {"."}), Form::Packed});
      take_companions(weight, module, [](std::string_view part) { return !contains_any(part, {"."}); });
    }
  }

  static bool is_in_blocks(const StoredTensor& tensor) {
    return tensor.name.ends_with("_blocks") || tensor.name.ends_with(".blocks");
  }

  /// Its own name, not its module's, says which linear it is: "experts.down_proj".
  static bool stands_alone(const StoredTensor& tensor) {
    const bool is_stack =
        tensor.shape.size() == 3 && last_word(without_ending(module_of(tensor.name), {"."})) == "experts";
    return is_stack || is_in_blocks(tensor) || role_of(tensor.name) != Role::Other;
  }

  /// Its companions are named as in X_scales, X_bias and X_weight.scales.
  void take_parameter(const StoredTensor& codes) {
    if (!take(codes)) return;
    const std::string_view stem = without_ending(codes.name, {"_weight.blocks", ".blocks", "_blocks", "_weight"});
    const bool has_blocks = is_in_blocks(codes) && codes.type.name == "U8" && codes.shape.size() > 2;
    StoredWeight& weight = weights_.emplace_back(StoredWeight{&codes, stem, has_blocks ? Form::Blocks : Form::Bare});
    for (const char separator : {'_', '.'}) {
      take_companions(weight, std::string{stem} + separator, [](std::string_view part) {
        return is_auxiliary(part) && (part.starts_with("weight.") || !contains_any(part, {"."}));
      });
    }
  }

  const Checkpoint& checkpoint_;
  std::vector<bool> is_taken_;
  std::vector<StoredWeight> weights_;
};

}  // namespace

const StoredTensor* StoredWeight::find(std::string_view part) const {
  const auto found = std::ranges::find(companions, part, &Companion::part);
  return found == companions.end() ? nullptr : found->tensor;
}

const StoredTensor* StoredWeight::scales() const {
  const auto found = std::ranges::find_if(companions, names_weight_scales, &Companion::part);
  return found == companions.end() ? nullptr : found->tensor;
}

const StoredWeight::Companion* StoredWeight::stranger(std::span<const std::string_view> known) const {
  const auto found = std::ranges::find_if(companions, [&, own = scales()](const Companion& companion) {
    const bool is_known = !companion.part.empty() && std::ranges::count(known, companion.part) != 0;
    return companion.tensor != own && !is_known && !leaves_codes_alone(companion.part);
  });
  return found == companions.end() ? nullptr : &*found;
}

std::vector<StoredWeight> gather_weights(const Checkpoint& checkpoint) { return Gatherer{checkpoint}.gather(); }

}  // namespace ptxgen::generator
