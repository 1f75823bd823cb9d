// Launches on strided arrays, and the copies that give an array the layout that a kernel needs.
#pragma once

#include <vector>

#include "integrations/ggml/translate/step.hpp"

namespace ptxgen::ggml {

/// Gives an `elementwise` or an `einsum` its inputs. One kernel serves all their shapes and strides.
void add_inputs(Call& call, const std::vector<Array>& inputs);
/// Launches an `elementwise` on arrays of one shape.
void apply(Step& step, Call call, const Array& to, const std::vector<Array>& inputs);
/// Between arrays of one shape: any two types of float, or one type of integer.
void copy(Step& step, const Array& to, const Array& from);

// These give the array itself if they can, and else a copy. It holds floats or integers.
Array dense(Step& step, const Array& array);
Array with_row_stride(Step& step, const Array& array);
Array by_whole_tokens(Step& step, const Array& heads);

/// Of [sequences, tokens, heads, head_dim]: whether each token is dense, and they are evenly spaced.
bool has_whole_tokens(const Array& heads);

}  // namespace ptxgen::ggml
