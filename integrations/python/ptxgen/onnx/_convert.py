"""From a model's nodes to a spec's kernels, and running those."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import inliner, shape_inference

from .. import _core
from .._bundle import Json, compile
from .._device import target_for
from .._elements import LINEAR_FLOATS
from ._nodes import EQUATIONS, Node, summed_axes
from ._values import Shape, Values, as_array, attributes_of, constants_of, label_extents, settled

Source = Any  # A ModelProto, or a file's path.


@dataclass(frozen=True)
class Step:
    """One launch. Its operands are values of the graph, or a Gemm's partial results."""

    kernel: str
    inputs: tuple[str, ...]
    output: str
    new_axes: tuple[int, ...] = ()  # Axes of extent 1 that the value has, and the kernel's output lacks.


@dataclass(frozen=True)
class Conversion:
    """A node is known by the name of its output, since it need have no name of its own."""

    spec: Json
    nodes: dict[str, tuple[Step, ...]]
    skipped: dict[str, str]  # Why a node of one of the five kinds has no kernel.


def _is_served(node: Any) -> bool:
    return node.op_type in EQUATIONS and node.domain in ("", "ai.onnx")


def _nested_nodes(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        for graph in (attribute.g, *attribute.graphs):
            for inner in graph.node:
                yield inner
                yield from _nested_nodes(inner)


class _Converter:
    def __init__(self, graph: Any, constants: Mapping[str, Any]) -> None:
        self.values = Values(graph)
        self.constants = constants_of(graph) | dict(constants)
        self.kernels: dict[str, Json] = {}  # By the text of their keys.

    def steps(self, node: Any) -> tuple[Step, ...]:
        """Raises ValueError, and adds no kernel, if it cannot be served."""
        equation_of, factors = EQUATIONS[node.op_type]
        inputs, attributes = tuple(node.input[:factors]), self._attributes(node)
        element, shapes = self.values.element(inputs[0]), [self.values.shape(name) for name in inputs]
        reading = Node([len(shape) for shape in shapes], attributes)
        equation = equation_of(reading)
        extents = label_extents(equation.inputs, shapes)
        shapes = [settled(term, shape, extents) for term, shape in zip(equation.inputs, shapes)]
        launches = [({"op": "einsum", "equation": equation.text(), "dtype": element, "shapes": shapes}, inputs)]
        if node.op_type == "Gemm":
            launches += self._after_gemm(node, attributes, element, [extents[label] for label in equation.output])
        keeps_axes = node.op_type == "ReduceSum" and attributes.get("keepdims", 1)
        new_axes = tuple(summed_axes(reading)) if keeps_axes else ()

        steps: list[Step] = []
        for keys, operands in launches:
            name = f"{node.op_type.lower()}_{len(self.kernels)}"
            kernel = self.kernels.setdefault(json.dumps(keys), {"name": name, **keys, "tensors": []})
            output = node.output[0] + ("" if len(steps) + 1 == len(launches) else f"/step{len(steps)}")
            kernel["tensors"].append(node.output[0])
            steps.append(Step(kernel["name"], (*operands, *(step.output for step in steps[-1:])), output, new_axes))
        return tuple(steps)

    def _attributes(self, node: Any) -> Json:
        attributes = attributes_of(node)
        if node.op_type == "ReduceSum" and len(node.input) > 1 and node.input[1]:
            if node.input[1] not in self.constants:
                raise ValueError(f"its axes, {node.input[1]!r}, are known only at run time")
            attributes["axes"] = as_array(self.constants[node.input[1]]).reshape(-1).tolist()
        return attributes

    def _after_gemm(
        self, node: Any, attributes: Json, element: str, shape: Shape
    ) -> list[tuple[Json, tuple[str, ...]]]:
        """The last input of each is the step before it."""
        alpha, beta = attributes.get("alpha", 1.0), attributes.get("beta", 1.0)
        launches: list[tuple[Json, tuple[str, ...]]] = []
        common = {"op": "elementwise", "input": element}
        if alpha != 1:
            launches.append(({**common, "shapes": [shape], "factor": alpha}, ()))
        if len(node.input) > 2 and node.input[2] and beta != 0:
            addend = self.values.shape(node.input[2])
            addend = [1 if own == 1 else extent for own, extent in zip(addend[::-1], shape[::-1])][::-1]
            factor = {} if beta == 1 else {"factor": beta}
            launches.append(({**common, "shapes": [addend, shape], **factor, "operator": "add"}, (node.input[2],)))
        if launches and element not in LINEAR_FLOATS:
            raise ValueError(f"alpha and C are applied only to {', '.join(LINEAR_FLOATS)}, not {element}")
        return launches


def _read(model: Source, with_weights: bool) -> Any:
    if isinstance(model, onnx.ModelProto):
        return model
    try:
        return onnx.load(os.fspath(model), load_external_data=with_weights)
    except DecodeError as error:
        raise ValueError(f"{os.fspath(model)} is no ONNX model: {error}") from None


def _with_shapes(model: Any) -> Any:
    inlined = inliner.inline_local_functions(model) if model.functions else model
    try:
        return shape_inference.infer_shapes(inlined, data_prop=True).graph
    except shape_inference.InferenceError as error:
        raise ValueError(f"the model's shapes cannot be inferred: {error}") from None


def _convert(graph: Any, extents: Mapping[str, Mapping[str, int]], constants: Mapping[str, Any]) -> Conversion:
    converter = _Converter(graph, constants)
    nodes, skipped = {}, {}
    for node in graph.node:
        for inner in filter(_is_served, _nested_nodes(node)):
            skipped[inner.output[0]] = f"it lies within a node of type {node.op_type}"
        if _is_served(node):
            try:
                nodes[node.output[0]] = converter.steps(node)
            except ValueError as error:
                skipped[node.output[0]] = str(error)

    names = converter.values.extent_names
    if unknown := [name for name in extents if name not in names]:
        raise ValueError(f"no node has the dimension {unknown[0]!r}; theirs are: {', '.join(names) or 'none'}")
    for kernel in converter.kernels.values():
        used = {extent for shape in kernel["shapes"] for extent in shape}
        if ranges := {names[name]: dict(keys) for name, keys in extents.items() if names[name] in used}:
            kernel["extents"] = ranges
    return Conversion({"kernels": list(converter.kernels.values())}, nodes, skipped)


def convert(model: Source, *, extents: Mapping[str, Mapping[str, int]] | None = None) -> Conversion:
    """Each kernel's `tensors` are the outputs of the nodes that it serves.

    A symbolic dimension becomes a named extent, for which `extents` may give `max`, `multiple_of` and `typical`.
    """
    return _convert(_with_shapes(_read(model, with_weights=False)), extents or {}, {})


def run(model: Source, inputs: Mapping[str, Any] | Sequence[Any]) -> list[Any]:
    """Runs a model that has only such nodes on NumPy arrays, and gives its outputs."""
    graph = _with_shapes(_read(model, with_weights=True))
    constants = constants_of(graph)
    needed = [value.name for value in graph.input if value.name not in constants]
    given = dict(inputs) if isinstance(inputs, Mapping) else dict(zip(needed, inputs))
    if missing := [name for name in needed if name not in given]:
        raise TypeError(f"the model needs the input {missing[0]!r}")
    conversion = _convert(graph, {}, given)
    for node in graph.node:
        if node.op_type != "Constant" and node.output[0] not in conversion.nodes:
            reason = conversion.skipped.get(node.output[0], "no kernel serves that type")
            raise ValueError(f"the {node.op_type} node that gives {node.output[0]!r} cannot run: {reason}")

    bundle = compile(conversion.spec | {"targets": [target_for(_core.HOST)]})
    values = {name: as_array(constant) for name, constant in constants.items()} | given
    for step in (step for steps in conversion.nodes.values() for step in steps):
        # A copy is dense and aligned, as the kernels expect.
        result = bundle[step.kernel](*(np.array(values[name], order="C") for name in step.inputs))
        values[step.output] = np.expand_dims(result, step.new_axes)
    return [values[output.name] for output in graph.output]
