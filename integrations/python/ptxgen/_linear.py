"""`linear` and `gather`, on weights as their files store them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._bundle import Json, Kernel, kernel_for
from ._core import FULL_ALIGNMENT, Plan, Plans
from ._libraries import Array, is_compiling, is_tensor, library_for, library_of, refuse_gradients
from ._linear_shapes import PROBLEMS, Problem
from ._plan import Operand, Shaped, alignment_of, check_contents, check_names, device_of, make_plan

# The largest m of the kernels. A program that only decodes is spared the compiling of the variants for many rows.
_ROW_LIMITS = (16, 1 << 12, 1 << 16, 1 << 20, 1 << 24, (1 << 31) - 1)
_plans = {op: Plans() for op in PROBLEMS}

Scalars = tuple[float, ...]


def linear(x: Array, w: Array, *, out: Array = None, alpha: float | None = None, **keys: Any) -> Array:
    """x [..., k] times the transpose of w, which is the stored bytes [n, bytes in a row], or floats [n, k].

    A keyword is one of the linear's other operands, such as `scales`, `bias` or `ids`, or a key of its spec, such as
    `weight` or `activation`. Sizes and keys that the operands show need not be given. `constant_weights=True` promises
    that no kernel in flight writes the weights, so the launch may start early.
    """
    scalars = () if alpha is None else (alpha,)
    if not is_compiling() and (y := _plans["linear"].try_run((x, w, keys), out, scalars)) is not None:
        return y
    return _unplanned("linear", "x", x, w, out, scalars, keys)


def gather(ids: Array, w: Array, *, out: Array = None, alpha: float | None = None, **keys: Any) -> Array:
    """The rows `ids` of w, decoded: [..., k]. It takes `k`, `output`, and the weights' keywords of `linear`."""
    scalars = () if alpha is None else (alpha,)
    if not is_compiling() and (y := _plans["gather"].try_run((ids, w, keys), out, scalars)) is not None:
        return y
    return _unplanned("gather", "ids", ids, w, out, scalars, keys)


def _unplanned(op: str, first: str, x: Array, w: Array, out: Array, scalars: Scalars, keywords: Json) -> Array:
    if is_tensor(x) and is_tensor(w):
        from .torch import _operations

        return _operations.with_weights(op, first, x, w, out, scalars, keywords)
    refuse_gradients({first: x, "w": w, "out": out, **keywords})
    return launch(op, first, x, w, out, scalars, keywords)


def launch(op: str, first: str, x: Array, w: Array, out: Array, scalars: Scalars, keywords: Json) -> Array:
    """Launches it, whatever PyTorch records. Later calls find the plan at once, unless an operand was copied."""

    def usable(value: Any) -> Any:
        if library := library_of(value):
            return library.dense(library.readable(value))
        return value.item() if isinstance(value, np.generic) else value

    for name, array in ((first, x), ("w", w), *([] if out is None else [("out", out)])):
        library_for(name, array)
    x, w, keywords = usable(x), usable(w), {key: usable(value) for key, value in keywords.items()}
    named = {first: x, "w": w, **keywords}
    return _plans[op].run((x, w, keywords), out, scalars, lambda: _plan(op, named, out, len(scalars)))


def _kernel(problem: Problem, operands: Mapping[str, Shaped], align: int, device: int) -> Kernel:
    rows, keys = math.prod(problem.batch), problem.keys
    limit = next((limit for limit in _ROW_LIMITS if rows <= limit), rows)
    name = f"{keys['op']}_{keys['n']}x{keys['k']}"
    subject = f"{keys['op']} of " + " and ".join(f"{each.name} {each}" for each in list(operands.values())[:2])
    return kernel_for({"name": name, **keys, "m": {"max": limit}, "align": align}, device, subject)


def _plan(op: str, keywords: Json, out: Array, scalar_count: int) -> Plan:
    operands = {name: Operand.of(name, value) for name, value in keywords.items() if library_of(value)}
    keys = {key: value for key, value in keywords.items() if key not in operands and value is not None}
    constant_weights = bool(keys.pop("constant_weights", False))
    problem = PROBLEMS[op](operands, keys)
    if out is not None:
        operands["y"] = Operand.of_out(out, problem.result)
    given = list(operands.values())
    kernel = _kernel(problem, operands, alignment_of(given), device_of(given))
    check_names({"y": None, **operands}, kernel.operands, f"this {op}")
    if scalar_count != len(kernel.scalars):
        raise TypeError(f"the weight {problem.keys['weight']} {'needs' if kernel.scalars else 'takes no'} alpha")

    values = [math.prod(problem.batch)]
    for name, operand in operands.items():
        shape, _, size = kernel._layout(name, values)
        declared = kernel._declared[name]
        has_rows = declared["shape"][0] == "m"
        check_contents(operand, declared["element"], [*problem.batch, *shape[1:]] if has_rows else shape, size)
        if not operand.is_dense:
            raise ValueError(f"{operand.name} has the strides {operand.view.strides}, but must be contiguous")
    names = ["out" if name == "y" and out is not None else name for name in kernel.operands]
    return make_plan(kernel._native, values, names, given, [problem.result] if out is None else [], constant_weights)


def check_weights(planes: Mapping[str, Array], keys: Json, k: int, element: str, device: int) -> None:
    """Admission of arrays on the CPU, with the kernel that a few rows of this element will use."""
    operands = {"x": Shaped("x", element, (1, k))} | {name: Operand.of(name, array) for name, array in planes.items()}
    _kernel(PROBLEMS["linear"](operands, keys), operands, FULL_ALIGNMENT, device).check_weights(**planes)
