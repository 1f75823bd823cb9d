"""The keys of a linear or a gather that its operands show, and the shape of its result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ._bundle import Json
from ._elements import LINEAR_FLOATS, long_name, short_name
from ._plan import Shaped

_Q8_1_VALUES, _Q8_1_BYTES = 32, 36
_IN_GROUPS = ("int4_planar", "int8_planar", "awq", "gptq")
# These store a row for each k, in which an output takes so many bits.
_BITS_OF_AN_OUTPUT = {"awq": 4, "gptq": 32}
_KEY_OF_OPERAND: dict[str, Json] = {
    "bias": {"bias": True},
    "residual": {"residual": True},
    "norm_weight": {"norm": "rms"},
    "route_weights": {"combine": True},
}
_OPTIONAL_PLANES = {"int4_planar": "zeros", "nvfp4": "tensor_scale"}
_NOT_FOR_CALLERS = ("name", "op", "m", "align", "x_stride", "y_stride")


@dataclass(frozen=True)
class Problem:
    keys: Json  # All but the name, `m` and `align`.
    batch: tuple[int, ...]  # The axes that together are the kernel's m.
    result: Shaped


def _check_rank(operand: Shaped, least: int, most: int = 64) -> None:
    if not least <= len(operand.shape) <= most:
        bound = f"at least {least}" if len(operand.shape) < least else f"at most {most}"
        raise ValueError(f"{operand.name} is {operand}, but must have {bound} axes")


def _format_keys(operands: Mapping[str, Shaped], keys: Json, k: int) -> Json:
    w, scales = operands["w"], operands.get("scales")
    _check_rank(w, 2, 3)
    if "weight" not in keys and w.element not in LINEAR_FLOATS:
        raise TypeError(f'w has the dtype {long_name(w.element)}, so name its format, as in weight="q4_k"')
    weight = short_name(str(keys.get("weight", w.element)))
    bits = _BITS_OF_AN_OUTPUT.get(weight)
    shown: Json = {"weight": weight, "n": 8 * w.row_bytes // bits if bits else w.shape[-2], "k": k}
    if (plane := _OPTIONAL_PLANES.get(weight, "")) in operands:
        shown[plane] = True
    if scales is not None and scales.element in LINEAR_FLOATS and weight in (*_IN_GROUPS, "block_fp8"):
        shown["scale"] = scales.element
        if weight in _IN_GROUPS and len(scales.shape) == len(w.shape):
            groups = scales.shape[-2 if bits else -1]
            if groups == 0 or k % groups:
                raise ValueError(f"scales is {scales}, but {groups} groups do not divide the {k} columns")
            shown["group"] = k // groups
    return shown


def _input_keys(x: Shaped, keys: Json) -> tuple[str, int]:
    """The type of x, and k."""
    _check_rank(x, 1)
    element = short_name(str(keys.get("input", x.element)))
    if element.startswith("q8_1"):
        return element, x.row_bytes // _Q8_1_BYTES * _Q8_1_VALUES
    if element not in (*LINEAR_FLOATS, "e4m3"):
        raise TypeError(
            f"x has the dtype {long_name(element)}; give float32, float16, bfloat16 or float8_e4m3fn, "
            'or bytes with input="q8_1"'
        )
    return element, x.shape[-1]


def _merged(shown: Json, keys: Json) -> Json:
    for key in keys:
        if key in _NOT_FOR_CALLERS:
            raise TypeError(f"{key} follows from the operands, and cannot be given")
    return shown | keys


def linear_problem(operands: Mapping[str, Shaped], keys: Json) -> Problem:
    x, w, ids = operands["x"], operands["w"], operands.get("ids")
    element, k = _input_keys(x, keys)
    shown: Json = {"op": "linear", "input": element} | _format_keys(operands, keys, k)
    if str(keys.get("gate_layout", "apart")).lower() != "apart":
        shown["n"] //= 2
    for name in operands:
        shown |= _KEY_OF_OPERAND.get(name, {})

    batch, slots = x.shape[:-1], tuple[int, ...]()
    if ids is not None:
        _check_rank(w, 3)
        _check_rank(ids, 1)
        batch, slots = ids.shape[:-1], () if "route_weights" in operands else ids.shape[-1:]
        shown |= {"experts": w.shape[0], "top_k": ids.shape[-1], "input_per_expert": len(x.shape) > len(ids.shape)}
    elif len(w.shape) == 3:
        _check_rank(x, 2)
        batch, slots = x.shape[:-2], w.shape[:1]
        shown["groups"] = w.shape[0]
    output = _output(keys, element if element in LINEAR_FLOATS else "f32")
    return Problem(_merged(shown, keys), batch, Shaped("y", output, (*batch, *slots, shown["n"])))


def gather_problem(operands: Mapping[str, Shaped], keys: Json) -> Problem:
    ids, w = operands["ids"], operands["w"]
    _check_rank(w, 2, 2)
    if ids.element not in ("i32", "i64"):
        raise TypeError(f"ids has the dtype {long_name(ids.element)}; give int32 or int64")
    if "k" not in keys and w.element not in LINEAR_FLOATS:
        raise TypeError("gather needs k, the number of values in a row of w")
    k = keys.get("k", w.shape[-1])
    shown = {"op": "gather", "index": ids.element} | _format_keys(operands, keys, k)
    return Problem(_merged(shown, keys), ids.shape, Shaped("y", _output(keys, "f32"), (*ids.shape, k)))


def _output(keys: Json, default: str) -> str:
    output = short_name(str(keys.get("output", default)))
    if output not in LINEAR_FLOATS:
        raise ValueError(f"output is {keys['output']!r}; the valid values are {', '.join(LINEAR_FLOATS)}")
    return output


PROBLEMS = {"linear": linear_problem, "gather": gather_problem}
