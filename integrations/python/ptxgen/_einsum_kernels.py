"""Choosing an einsum's kernel. Fixed sizes are fastest, but what keeps changing must become a launch variable."""

from __future__ import annotations

import collections
import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from ._bundle import Json, Kernel, kernel_for
from ._equation import Equation, Term
from ._plan import Operand, alignment_of, device_of, is_dense

# So many values of an extent, or of an operand's strides, get kernels of their own.
_MOST_FIXED = 2
# A schedule suits only sizes near the one that it was chosen for, so a named extent has ranges that grow by a factor.
_FIRST_RANGE, _RANGE_FACTOR = 32, 16

Strides = tuple[int, ...] | None  # None if dense.


@dataclass(frozen=True)
class Layout:
    """An operand without its axes of extent 1, and with the rest in memory's order, so a transposed array is dense."""

    term: Term
    strides: Strides

    @staticmethod
    def of(term: Term, operand: Operand) -> Layout:
        axes = [axis for axis in zip(term, operand.shape, operand.view.strides) if axis[1] != 1]
        if not operand.is_dense:
            axes.sort(key=lambda axis: -abs(axis[2]))
        shape, strides = [axis[1] for axis in axes], tuple(axis[2] for axis in axes)
        return Layout(tuple(axis[0] for axis in axes), None if is_dense(shape, strides) else strides)


def _range_end(extent: int) -> int:
    end = _FIRST_RANGE
    while end < extent:
        end *= _RANGE_FACTOR
    return end


class _Family:
    """The calls that differ only in their extents and in the strides of operands that are not dense."""

    def __init__(self) -> None:
        self.seen: dict[Hashable, set[Hashable]] = collections.defaultdict(set)
        self.fixed: dict[Hashable, Json] = {}
        self.ranged: dict[Hashable, Json] = {}

    def varies(self, what: Hashable, value: Hashable) -> bool:
        if len(self.seen[what]) <= _MOST_FIXED:
            self.seen[what].add(value)
        return len(self.seen[what]) > _MOST_FIXED

    def layout_keys(self, terms: Sequence[Sequence[int]], extents: Sequence[int], strides: Sequence[Strides]) -> Json:
        """Labels are numbers here, and label i is the named extent `e{i}`."""
        call = (tuple(extents), tuple(strides))
        if call in self.fixed:
            return self.fixed[call]
        ends = {i: _range_end(extent) for i, extent in enumerate(extents) if self.varies(("label", i), extent)}
        sizes = tuple(f"e{i}" if i in ends else extent for i, extent in enumerate(extents))
        steps = tuple("dynamic" if self.varies(("operand", i), each) else each for i, each in enumerate(strides))
        keys: Json = {"shapes": [[sizes[label] for label in term] for term in terms], "strides": steps}
        if (sizes, steps) == call:
            return self.fixed.setdefault(call, keys)
        typical = {i: 1 << max(extents[i] - 1, 1).bit_length() for i in ends}
        keys["extents"] = {f"e{i}": {"max": end, "typical": typical[i]} for i, end in ends.items()}
        return self.ranged.setdefault((sizes, steps, tuple(ends.values())), keys)


_families: dict[Hashable, _Family] = collections.defaultdict(_Family)
_lock = threading.Lock()


def choose_kernel(
    layouts: Sequence[Layout], output: Term, extents: Mapping[str, int], operands: Sequence[Operand], keys: Json
) -> tuple[Kernel, list[int]]:
    """Also gives the values of its launch variables. `operands` ends with any `out`."""
    equation = Equation(tuple(layout.term for layout in layouts), output)
    labels, strides = equation.labels(), [layout.strides for layout in layouts]
    common = {"equation": equation.text(), "dtype": operands[0].element, "align": alignment_of(operands)}
    with _lock:
        family = _families[(*common.values(), *(each is None for each in strides))]
        terms = [[labels.index(label) for label in term] for term in equation.inputs]
        sizes = family.layout_keys(terms, [extents[label] for label in labels], strides)
    kernel = kernel_for({**keys, "name": "einsum", "op": "einsum", **common, **sizes}, device_of(operands), "einsum")

    values = {f"e{i}": extents[label] for i, label in enumerate(labels)}
    values |= {f"in{i}.strides[{j}]": step for i, each in enumerate(strides) for j, step in enumerate(each or ())}
    return kernel, [values[name] for name in kernel.variables]
