"""What each kind of node is as an einsum."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._equation import Equation, symbol


@dataclass(frozen=True)
class Node:
    ranks: Sequence[int]  # Of the inputs that are multiplied.
    attributes: Mapping[str, Any]  # A ReduceSum's `axes` are here even if they are an input.


def _einsum(node: Node) -> Equation:
    return Equation.parse(node.attributes["equation"].decode(), node.ranks)


def _matmul(node: Node) -> Equation:
    rows, columns = ("i" if node.ranks[0] > 1 else ""), ("k" if node.ranks[1] > 1 else "")
    return Equation.parse(f"...{rows}j,...j{columns}->...{rows}{columns}", node.ranks)


def _gemm(node: Node) -> Equation:
    rows = "i" if node.ranks[0] > 1 else ""
    a = f"j{rows}" if node.attributes.get("transA") else f"{rows}j"
    b = "kj" if node.attributes.get("transB") else "jk"
    return Equation.parse(f"...{a},{b}->...{rows}k", node.ranks)


def _transpose(node: Node) -> Equation:
    axes = list(range(node.ranks[0]))
    order = list(node.attributes.get("perm", axes[::-1]))
    if sorted(order) != axes:
        raise ValueError(f"perm, {order}, is no order of {len(axes)} axes")
    return Equation((tuple(map(symbol, axes)),), tuple(map(symbol, order)))


def summed_axes(node: Node) -> list[int]:
    rank, axes = node.ranks[0], node.attributes.get("axes", ())
    if not all(-rank <= axis < rank for axis in axes):
        raise ValueError(f"axes, {list(axes)}, are not all among {rank} axes")
    if not axes and not node.attributes.get("noop_with_empty_axes"):
        return list(range(rank))
    return sorted({axis % rank for axis in axes})


def _reduce_sum(node: Node) -> Equation:
    axes, summed = range(node.ranks[0]), summed_axes(node)
    return Equation((tuple(map(symbol, axes)),), tuple(symbol(axis) for axis in axes if axis not in summed))


# With each, how many of its first inputs are multiplied; None is all.
EQUATIONS: dict[str, tuple[Callable[[Node], Equation], int | None]] = {
    "Einsum": (_einsum, None),
    "MatMul": (_matmul, 2),
    "Gemm": (_gemm, 2),
    "Transpose": (_transpose, 1),
    "ReduceSum": (_reduce_sum, 1),
}
