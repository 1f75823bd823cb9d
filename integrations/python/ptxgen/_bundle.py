"""Bundles, and launching any of their kernels."""

from __future__ import annotations

import functools
import json
import math
import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _core
from ._device import device_name, gpu_for, target_for
from ._elements import ELEMENTS
from ._libraries import Array, library_for
from ._plan import Operand, Shaped, check_contents, check_names, is_dense, make_plan

Json = dict[str, Any]


class Kernel:
    """One of a bundle's kernels. `operands`, `variables` and `scalars` are their names, in the manifest's order."""

    def __init__(self, native: _core.Kernel, manifest: Json) -> None:
        self.name: str = manifest["name"]
        self.operands: tuple[str, ...] = tuple(operand["name"] for operand in manifest["operands"])
        self.variables: tuple[str, ...] = tuple(variable["name"] for variable in manifest["variables"])
        self.scalars: tuple[str, ...] = tuple(manifest.get("scalars", ()))
        self._least: list[int] = [variable["min"] for variable in manifest["variables"]]
        self._native = native
        self._declared: dict[str, Json] = dict(zip(self.operands, manifest["operands"]))
        self._written = self._with_role("output", "in_out")
        self._plans = _core.Plans()

    def __repr__(self) -> str:
        return f"<ptxgen.Kernel {self.name}({', '.join(self.operands + self.scalars)})>"

    def __call__(self, *operands: Array, constant_weights: bool = False, **named: Any) -> Any:
        """Launches it, and gives its output, or a tuple if it has several.

        Operands go by position or by name, and an output that is left out is allocated. Scalars go by name, and so do
        launch variables, unless an operand's shape or strides show them.
        """
        if len(operands) > len(self.operands):
            raise TypeError(f"{self.name} has {len(self.operands)} operands, but {len(operands)} were given")
        if twice := [name for name in self.operands[: len(operands)] if name in named]:
            raise TypeError(f"{twice[0]} is given both by position and by name")
        if missing := [name for name in self.scalars if name not in named]:
            raise TypeError(f"{self.name} needs the scalar {missing[0]}")
        scalars = tuple(named.pop(name) for name in self.scalars)
        sizes = {name: operator.index(named.pop(name)) for name in self.variables if name in named}
        arrays = dict(zip(self.operands, operands)) | named
        libraries = {name: library_for(name, array) for name, array in arrays.items()}

        call = (arrays, sizes, constant_weights)
        made = self._plans.run(call, None, scalars, lambda: self._plan(*call))
        fresh, outputs = iter(made if isinstance(made, tuple) else [made]), []
        for name in self._written:
            if name in arrays and (note_write := libraries[name].note_write):
                note_write(arrays[name])
            outputs.append(arrays[name] if name in arrays else next(fresh))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def shape(self, operand: str, **variables: int) -> tuple[int, ...]:
        """In values, also for packed elements. Variables that are left out count at their least."""
        return tuple(self._layout(operand, self._values(variables, default=True))[0])

    def check_weights(self, **weights: Array) -> None:
        """Raises ValueError, which names the first bad element, unless these arrays on the CPU pass admission.

        A ranged `n` or `k` is given by name too. It needs no GPU.
        """
        sizes = {name: weights.pop(name) for name in self.variables if name in weights}
        check_names(weights, self._with_role("weight"), f"the weights of {self.name}")
        given = [Operand.of(name, array) for name, array in weights.items()]
        values = self._values(self._shown_variables(given) | sizes, default=True)
        for operand in given:
            if operand.view.device != _core.HOST:
                raise ValueError(f"{operand.name} is on {device_name(operand.view.device)}; check it on the CPU")
            self._check(operand, values)
        views = {operand.name: operand.view for operand in given}
        self._native.check_weights([views.get(name) for name in self.operands], values)

    def _with_role(self, *roles: str) -> list[str]:
        return [name for name, operand in self._declared.items() if operand["role"] in roles]

    def _layout(self, operand: str, values: Sequence[int]) -> tuple[list[int], list[int], int]:
        if operand not in self.operands:
            raise LookupError(f"{operand} is no operand of {self.name}, which takes {', '.join(self.operands)}")
        return self._native.layout(self.operands.index(operand), values)

    def _shown_variables(self, given: Sequence[Operand]) -> dict[str, int]:
        shown: dict[str, int] = {}
        for operand in given:
            declared = self._declared[operand.name]
            if len(operand.shape) != len(declared["shape"]):
                continue
            pairs = list(zip(declared["shape"], operand.shape))
            if operand.element != declared["element"]:
                pairs = pairs[:-1]  # The last axis counts bytes.
            else:
                pairs += [pair for pair in zip(declared["strides"], operand.view.strides) if ".strides" in str(pair[0])]
            shown = {name: value for name, value in pairs if isinstance(name, str)} | shown
        return shown

    def _values(self, variables: Mapping[str, int], default: bool = False) -> list[int]:
        for name in variables:
            if name not in self.variables:
                raise TypeError(f"{name} is no launch variable of {self.name}")
        for name in self.variables:
            if name not in variables and not default:
                raise TypeError(f"no operand of {self.name} shows the launch variable {name}; give it by name")
        return [variables.get(name, least) for name, least in zip(self.variables, self._least)]

    def _check(self, operand: Operand, values: Sequence[int]) -> None:
        shape, strides, size = self._layout(operand.name, values)
        element = self._declared[operand.name]["element"]
        check_contents(operand, element, shape, size)
        if operand.element == element and operand.shape == tuple(shape):
            if not operand.has_strides(strides):
                raise ValueError(f"{operand.name} has the strides {operand.view.strides}, but must have {strides}")
        elif not (operand.is_dense and is_dense(shape, strides)):
            raise ValueError(f"{operand.name} must be contiguous, or have the shape {shape} and the strides {strides}")
        if operand.name in self._written:
            operand.check_writable()

    def _made(self, name: str, values: Sequence[int]) -> Shaped:
        shape, strides, size = self._layout(name, values)
        if not is_dense(shape, strides):
            raise TypeError(f"{self.name} needs the operand {name}, since its strides are {strides}")
        if (element := self._declared[name]["element"]) in ELEMENTS:
            return Shaped(name, element, tuple(shape))
        return Shaped(name, "u8", (*shape[:-1], size // max(math.prod(shape[:-1]), 1)))

    def _plan(self, arrays: Mapping[str, Array], sizes: Mapping[str, int], constant_weights: bool) -> _core.Plan:
        left_out = [name for name in self._with_role("output") if name not in arrays]
        check_names({**arrays, **dict.fromkeys(left_out)}, self.operands, self.name)
        given = [Operand.of(name, array) for name, array in arrays.items()]
        values = self._values(self._shown_variables(given) | dict(sizes))
        for operand in given:
            self._check(operand, values)
        made = [self._made(name, values) for name in left_out]
        return make_plan(self._native, values, self.operands, given, made, constant_weights)


class Bundle(Mapping[str, Kernel]):
    """Kernels by their names. `compile` and `load` make one."""

    def __init__(self, native: _core.Bundle) -> None:
        self._native = native
        kernels = json.loads(native.manifest())["kernels"]
        self._kernels = {kernel["name"]: Kernel(native.find(kernel["name"]), kernel) for kernel in kernels}

    def __getitem__(self, name: str) -> Kernel:
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __len__(self) -> int:
        return len(self._kernels)

    def __repr__(self) -> str:
        return f"<ptxgen.Bundle of {', '.join(self)}>"

    def find_tensor(self, tensor: str) -> list[Kernel]:
        """The kernels whose `tensors` name this one. Raises LookupError if there is none."""
        return [self[name] for name in self._native.find_tensor(tensor)]

    def prepare(self, device: int = 0) -> None:
        """Compiles all kernels for that GPU at once, after which their first launch may be in a capture."""
        self._native.prepare(gpu_for(device))

    def save(self, folder: str | os.PathLike[str]) -> None:
        self._native.save(os.fspath(folder))


# A bundle must outlive its launches, which nobody waits for. So it is kept, but only once.
_by_manifest: dict[bytes, Bundle] = {}


def _kept(native: _core.Bundle) -> Bundle:
    manifest = native.manifest()
    return _by_manifest.get(manifest) or _by_manifest.setdefault(manifest, Bundle(native))


@functools.cache
def _compiled(text: str) -> Bundle:
    return _kept(_core.Bundle.compile(text))


def compile(spec: Mapping[str, Any] | str | os.PathLike[str]) -> Bundle:
    """Generates the kernels of a spec, which is a dict or a file's path. It needs no GPU."""
    if isinstance(spec, Mapping):
        return _compiled(json.dumps(dict(spec)))
    try:
        return _compiled(Path(spec).read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{os.fspath(spec)}: {str(error).removeprefix('spec: ')}") from None


def load(folder: str | os.PathLike[str]) -> Bundle:
    """Opens what `ptxgen generate` or `Bundle.save` wrote. It needs no GPU."""
    return _kept(_core.Bundle.open(os.fspath(folder)))


def kernel_for(keys: Json, device: int, subject: str) -> Kernel:
    """The kernel of one entry of a spec. A refusal opens with `subject`."""
    for key, value in keys.items():
        if not isinstance(value, (bool, int, float, str, list, tuple, dict)):
            raise TypeError(f"{key} is of type {type(value).__name__}; give what a spec has for it")
    spec = {"targets": [target_for(device)], "kernels": [keys]}
    try:
        return compile(spec)[keys["name"]]
    except ValueError as error:
        raise ValueError(f"{subject}: {str(error).removeprefix('spec: /kernels/0').lstrip('/: ')}") from None
