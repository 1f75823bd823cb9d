"""`einsum`, and the two functions that opt_einsum and cotengra ask of a back end besides."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._bundle import Json
from ._core import Plan, Plans
from ._einsum_kernels import Layout, choose_kernel
from ._elements import long_name
from ._equation import Equation, read_call, symbol
from ._libraries import Array, is_compiling, is_tensor, library_for, library_of, refuse_gradients
from ._plan import Operand, Shaped, device_of, make_plan

_ORDERS = ("K", "A", "C", "F")
_CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")
_KEYS = ("intermediates", "path", "route", "workspace_limit")
_STORAGE_ONLY = ("e4m3", "ue8m0", "e2m1x2")
_plans = Plans()


def _is_step(item: object) -> bool:
    return isinstance(item, list | tuple)


def einsum(
    *arguments: Any,
    out: Array = None,
    dtype: Any = None,
    order: str = "K",
    casting: str = "safe",
    optimize: object = False,
    **keys: Any,
) -> Array:
    """As `numpy.einsum`, on a GPU. The result is an array of the first operand's library.

    The operands have one dtype, unless `dtype` converts them. ptxgen chooses the order of contraction, unless
    `optimize` is a path. `keys` are a spec's `intermediates`, `path`, `route` and `workspace_limit`.
    """
    if isinstance(optimize, list | tuple) and optimize and (optimize[0] == "einsum_path" or _is_step(optimize[0])):
        keys["path"] = [[operator.index(position) for position in step] for step in optimize if _is_step(step)]
    if dtype is None and order == "K" and casting == "safe" and not is_compiling():
        if (result := _plans.try_run((arguments, keys), out, ())) is not None:
            return result

    for name, value, valid in (("order", order, _ORDERS), ("casting", casting, _CASTINGS)):
        if value not in valid:
            raise ValueError(f"{name} is {value!r}; the valid values are {', '.join(valid)}")
    for key in keys:
        if key not in _KEYS:
            raise TypeError(f"einsum has no keyword {key}; besides NumPy's it takes {', '.join(_KEYS)}")
    equation, operands = read_call(arguments)
    if all(is_tensor(operand) for operand in operands):
        from .torch import _operations

        result = _operations.einsum(equation, operands, out, dtype, keys)
    else:
        refuse_gradients({f"operand {i}": operand for i, operand in enumerate(operands)} | {"out": out})
        result = contract(equation, _as_arrays(operands, dtype, casting), out, keys)
    if order == "F" and out is None and len(result.shape) > 1:
        return transpose(library_for("the result", result).dense(transpose(result)))
    return result


def _as_arrays(operands: Sequence[Any], dtype: Any, casting: str) -> list[Array]:
    """Python's numbers and lists have no dtype of their own, so they take the arrays' if that can hold them."""
    others = [operand for operand in operands if library_of(operand) or isinstance(operand, np.generic)]
    common = getattr(others[0], "dtype", None) if others else np.result_type(*map(np.asarray, operands))
    arrays = []
    for i, operand in enumerate(operands):
        array = operand if library_of(operand) else np.asarray(operand)
        if not any(operand is other for other in others) and isinstance(common, np.dtype):
            array = array.astype(common) if np.can_cast(array.dtype, common, "same_kind") else array
        if dtype is not None:
            try:
                array = library_for(f"operand {i}", array).convert(array, dtype, casting)
            except TypeError as error:
                raise TypeError(f"operand {i}: {error}") from None
        arrays.append(array)
    return arrays


def result_of(equation: Equation, operands: Sequence[Shaped]) -> Shaped:
    first = operands[0]
    for operand in operands:
        kind = f"{operand.name} has the dtype {long_name(operand.element)}"
        if operand.element in _STORAGE_ONLY:
            raise TypeError(f"{kind}, which einsum does not take")
        if operand.element != first.element:
            raise TypeError(f"{kind}, but {first.name} has {long_name(first.element)}; convert one, or pass dtype=")
    extents = equation.extents([operand.shape for operand in operands])
    return Shaped("out", first.element, tuple(extents[label] for label in equation.output))


class _NeedsCopy(Exception):
    """`out` has gaps, or shares memory with an operand."""


def _plan(text: str, arrays: Sequence[Array], out: Array, keys: Json) -> Plan:
    inputs = [Operand.of(f"operand {i}", array) for i, array in enumerate(arrays)]
    equation = Equation.parse(text, [len(operand.shape) for operand in inputs])
    result = result_of(equation, inputs)
    extents = equation.extents([operand.shape for operand in inputs])
    given, made, output = inputs, [result], tuple(label for label in equation.output if extents[label] != 1)
    if out is not None:
        target = Operand.of_out(out, result)
        given, made, layout = [*inputs, target], [], Layout.of(equation.output, target)
        device_of(given)
        if layout.strides is not None or any(target.view.overlaps(operand.view) for operand in inputs):
            raise _NeedsCopy
        output = layout.term
    layouts = [Layout.of(term, operand) for term, operand in zip(equation.inputs, inputs)]
    kernel, values = choose_kernel(layouts, output, extents, given, keys)
    return make_plan(kernel._native, values, [*(operand.name for operand in inputs), "out"], given, made)


def contract(equation: str, arrays: Sequence[Array], out: Array, keys: Json) -> Array:
    """Launches it, whatever PyTorch records. `einsum` finds the plan from then on, if it is called in this form."""
    arrays = [library_for(f"operand {i}", array).readable(array) for i, array in enumerate(arrays)]
    if out is not None:
        library_for("out", out)
    try:
        return _plans.run(((equation, *arrays), keys), out, (), lambda: _plan(equation, arrays, out, keys))
    except _NeedsCopy:
        out[...] = contract(equation, arrays, None, keys)
        return out


def _axis(axis: int, rank: int, name: str) -> int:
    if not -rank <= operator.index(axis) < rank:
        raise ValueError(f"axes names axis {axis} of {name}, which has {rank}")
    return operator.index(axis) % rank


def tensordot(a: Array, b: Array, axes: int | Sequence[int | Sequence[int]] = 2) -> Array:
    """As `numpy.tensordot`."""
    a_shape, b_shape = (np.shape(operand) for operand in (a, b))
    pair = axes if isinstance(axes, Sequence) else (range(-axes, 0), range(axes))
    of_a, of_b = (
        [_axis(axis, len(shape), name) for axis in (side if isinstance(side, Sequence) else [side])]
        for side, shape, name in zip(pair, (a_shape, b_shape), "ab", strict=True)
    )
    if [a_shape[axis] for axis in of_a] != [b_shape[axis] for axis in of_b]:
        raise ValueError(f"a is {list(a_shape)} and b is {list(b_shape)}, so the axes {of_a} and {of_b} do not match")
    if len(set(of_a)) + len(set(of_b)) != 2 * len(of_a):
        raise ValueError(f"axes repeats an axis: {of_a} and {of_b}")
    # The implicit output is then the free axes of a, followed by those of b.
    a_term = [symbol(axis) for axis in range(len(a_shape))]
    b_term = [symbol(of_a[of_b.index(axis)] if axis in of_b else len(a_shape) + axis) for axis in range(len(b_shape))]
    return einsum(f"{''.join(a_term)},{''.join(b_term)}", a, b)


def transpose(a: Array, axes: Sequence[int] | None = None) -> Array:
    """As `numpy.transpose`. It is the library's own view, which `einsum` reads where it lies."""
    array = a if library_of(a) else np.asarray(a)
    return library_for("a", array).permute(array, range(len(array.shape))[::-1] if axes is None else axes)
