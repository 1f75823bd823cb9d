"""The types and shapes of a graph's values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from .._elements import BY_DTYPE, ELEMENTS
from .._equation import Term

Extent = int | str
Shape = list[Extent]

_LONGEST_NAME = 100


def attributes_of(node: Any) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def constants_of(graph: Any) -> dict[str, Any]:
    """As TensorProtos, or as Python's numbers and lists."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":
            (constants[node.output[0]],) = attributes_of(node).values()
    return constants


def as_array(constant: Any) -> Any:
    if isinstance(constant, onnx.TensorProto):
        return numpy_helper.to_array(constant)
    array = np.asarray(constant)
    return array.astype(np.float32) if array.dtype == np.float64 else array


class Values:
    def __init__(self, graph: Any) -> None:
        self.extent_names: dict[str, str] = {}  # From a symbolic dimension to its C identifier.
        self._types = {value.name: value.type.tensor_type for value in (*graph.value_info, *graph.output, *graph.input)}
        for tensor in graph.initializer:
            self._types.setdefault(
                tensor.name, onnx.helper.make_tensor_type_proto(tensor.data_type, tensor.dims).tensor_type
            )

    def element(self, name: str) -> str:
        if name not in self._types or not self._types[name].elem_type:
            raise ValueError(f"the type of {name!r} is unknown")
        kind = self._types[name].elem_type
        element = (
            "bf16"
            if kind == onnx.TensorProto.BFLOAT16
            else BY_DTYPE.get(onnx.helper.tensor_dtype_to_np_dtype(kind).name)
        )
        if element is None or ELEMENTS[element].dtype.startswith("float8"):
            raise ValueError(f"{name!r} is of type {onnx.TensorProto.DataType.Name(kind)}, which einsum does not take")
        return element

    def shape(self, name: str) -> Shape:
        if name not in self._types or not self._types[name].HasField("shape"):
            raise ValueError(f"the rank of {name!r} is unknown")
        return [
            dimension.dim_value
            if dimension.HasField("dim_value") and dimension.dim_value >= 0
            else self._identifier(dimension.dim_param or f"{name}_{axis}")
            for axis, dimension in enumerate(self._types[name].shape.dim)
        ]

    def _identifier(self, dimension: str) -> str:
        if dimension not in self.extent_names:
            name = re.sub(r"\W|^(?=\d)", "_", dimension, flags=re.ASCII)[:_LONGEST_NAME]
            while name == "sm_count" or name in self.extent_names.values():
                name += "_"
            self.extent_names[dimension] = name
        return self.extent_names[dimension]


def label_extents(terms: Sequence[Term], shapes: Sequence[Shape]) -> dict[str, Extent]:
    """Dimensions under one label are equal, unless one is the number 1. A number says more than a name."""
    extents: dict[str, Extent] = {}
    for term, shape in zip(terms, shapes):
        for label, extent in zip(term, shape):
            known = extents.setdefault(label, extent)
            if extent == 1 or extent == known:
                continue
            if known == 1 or (isinstance(known, str) and isinstance(extent, int)):
                extents[label] = extent
            elif isinstance(known, int) and isinstance(extent, int):
                raise ValueError(f"the extents {known} and {extent} of its inputs {list(shapes)} do not match")
    return extents


def settled(term: Iterable[str], shape: Shape, extents: Mapping[str, Extent]) -> Shape:
    return [1 if extent == 1 else extents[label] for label, extent in zip(term, shape)]
