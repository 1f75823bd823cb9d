"""The gradient of an einsum, which is another einsum. Each step has a gradient in turn."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .._equation import Equation


def einsum_gradient(
    equation: Equation,
    operands: Sequence[Tensor],
    which: int,
    of_output: Tensor,
    contract: Callable[[str, list[Tensor]], Tensor],
) -> Tensor:
    term, shape = equation.inputs[which], operands[which].shape
    terms = (equation.output, *equation.inputs[:which], *equation.inputs[which + 1 :])
    extents = dict(zip(term, shape))
    # Where the operand was broadcast, the gradient is summed. Where only the operand has a label, it is constant.
    kept = [label for label in extents if extents[label] != 1 and any(label in other for other in terms)]
    others = [operand.conj() for i, operand in enumerate(operands) if i != which]
    gradient = contract(Equation(terms, tuple(kept)).text(), [of_output, *others])

    labels = [*(label for label in extents if label not in kept), *kept]
    gradient = gradient.expand([extents[label] for label in labels])
    axes = [term.index(label) for label in labels]
    for axis, label in enumerate(term):
        if axis not in axes:
            first = term.index(label)
            gradient = torch.diag_embed(gradient.movedim(axes.index(first), -1))
            axes = [*(other for other in axes if other != first), first, axis]
    return gradient.permute([axes.index(axis) for axis in range(len(term))])
