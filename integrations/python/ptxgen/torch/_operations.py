"""`torch.ops.ptxgen`. A call goes this way only if PyTorch must see it, since dispatch costs more than a launch."""

import ast
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .. import _einsum, _linear
from .._bundle import Json
from .._equation import Equation
from .._linear_shapes import PROBLEMS
from .._plan import Shaped
from ._gradient import einsum_gradient
from ._library import PLAIN_TYPES, TRACERS, dtype_of, element_of


def _must_dispatch(tensors: Sequence[Tensor]) -> bool:
    if torch.compiler.is_dynamo_compiling():
        return True
    if any(is_tracing() for is_tracing in TRACERS):
        # torch.library would take it for zero.
        if any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
            raise NotImplementedError("an operand has a tangent, but ptxgen has no forward-mode derivatives")
        return True
    return any(
        type(tensor) not in PLAIN_TYPES
        or tensor.is_meta
        or (tensor.requires_grad and torch.is_grad_enabled())
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        for tensor in tensors
    )


def _text_of(keys: Json) -> str:
    """An operation's arguments cannot be a dict, and `torch.compile` cannot follow `json`."""
    return "{" + ", ".join([f"{key!r}: {value!r}" for key, value in keys.items()]) + "}"


@functools.cache
def _keys_of(text: str) -> Json:
    return dict(ast.literal_eval(text))


def _into(out: Tensor | None, result: Tensor) -> Tensor:
    if out is None:
        return result
    for what, error in (("dtype", TypeError), ("shape", ValueError), ("device", ValueError)):
        if getattr(out, what) != getattr(result, what):
            raise error(f"out has the {what} {getattr(out, what)}, not {getattr(result, what)}")
    return out.copy_(result)


def _fake(result: Shaped, names: Sequence[str], tensors: Sequence[Tensor]) -> Tensor:
    for name, tensor in zip(names, tensors):
        if tensor.device != tensors[0].device:
            raise ValueError(f"{name} is on {tensor.device}, but {names[0]} is on {tensors[0].device}")
    return tensors[0].new_empty(result.shape, dtype=dtype_of(result.element))


def _shaped(names: Sequence[str], tensors: Sequence[Tensor]) -> list[Shaped]:
    return [Shaped(name, element_of(name, each.dtype), tuple(each.shape)) for name, each in zip(names, tensors)]


def _run_einsum(equation: str, operands: Sequence[Tensor], keys: str) -> Tensor:
    result: Tensor = _einsum.contract(equation, operands, None, _keys_of(keys))
    return result


def _fake_einsum(equation: str, operands: Sequence[Tensor], keys: str) -> Tensor:
    names = [f"operand {i}" for i in range(len(operands))]
    parsed = Equation.parse(equation, [operand.dim() for operand in operands])
    return _fake(_einsum.result_of(parsed, _shaped(names, operands)), names, operands)


def _save_operands(ctx: Any, inputs: tuple[str, Sequence[Tensor], str], output: Tensor) -> None:
    ctx.equation, operands, ctx.keys = inputs
    ctx.save_for_backward(*operands)


def _einsum_backward(ctx: Any, gradient: Tensor) -> tuple[None, list[Tensor | None], None]:
    operands = ctx.saved_tensors
    equation = Equation.parse(ctx.equation, [operand.dim() for operand in operands])
    # A forced route or path need not fit the gradients' equations.
    keys = _text_of({key: value for key, value in _keys_of(ctx.keys).items() if key not in ("route", "path")})
    contract = functools.partial(torch.ops.ptxgen.einsum, keys=keys)
    gradients = [
        einsum_gradient(equation, operands, i, gradient, contract) if is_needed else None
        for i, is_needed in enumerate(ctx.needs_input_grad[1])
    ]
    return None, gradients, None


def _define_einsum() -> None:
    operation = torch.library.custom_op("ptxgen::einsum", _run_einsum, mutates_args=())
    operation.register_fake(_fake_einsum)
    operation.register_autograd(_einsum_backward, setup_context=_save_operands)


def _define_with_weights(op: str) -> None:
    """`names` has the operands' names, between commas. The first two are the input and w."""

    def run(operands: Sequence[Tensor], names: str, keys: str, scalars: Sequence[float]) -> Tensor:
        first, _, *others = names.split(",")
        keywords = dict(zip(others, operands[2:])) | _keys_of(keys)
        result: Tensor = _linear.launch(op, first, operands[0], operands[1], None, tuple(scalars), keywords)
        return result

    def fake(operands: Sequence[Tensor], names: str, keys: str, scalars: Sequence[float]) -> Tensor:
        shaped = {operand.name: operand for operand in _shaped(names.split(","), operands)}
        return _fake(PROBLEMS[op](shaped, _keys_of(keys)).result, list(shaped), operands)

    torch.library.custom_op(f"ptxgen::{op}", run, mutates_args=()).register_fake(fake)


_define_einsum()
for _op in PROBLEMS:
    _define_with_weights(_op)


def einsum(equation: str, operands: list[Tensor], out: Any, dtype: Any, keys: Json) -> Any:
    if dtype is not None:
        operands = [operand.to(dtype) for operand in operands]
    if _must_dispatch([*operands, out] if isinstance(out, Tensor) else operands):
        return _into(out, torch.ops.ptxgen.einsum(equation, operands, _text_of(keys)))
    return _einsum.contract(equation, operands, out, keys)


def with_weights(op: str, first: str, x: Tensor, w: Tensor, out: Any, scalars: _linear.Scalars, keywords: Json) -> Any:
    tensors = {first: x, "w": w, **{name: value for name, value in keywords.items() if isinstance(value, Tensor)}}
    operands = list(tensors.values())
    if _must_dispatch([*operands, out] if isinstance(out, Tensor) else operands):
        keys = _text_of({key: value for key, value in keywords.items() if key not in tensors and value is not None})
        return _into(out, getattr(torch.ops.ptxgen, op)(operands, ",".join(tensors), keys, list(scalars)))
    return _linear.launch(op, first, x, w, out, scalars, keywords)
