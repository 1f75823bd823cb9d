"""Reading a quantiser's safetensors. `ptxgen import` says which format each weight has."""

from __future__ import annotations

import collections
import functools
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from torch import Tensor

from .._bundle import Json
from .._device import PROGRAM
from .._elements import LINEAR_FLOATS
from ._loading import Device, Model, Quantised, Stored, check_shape, load_into, refuse_unused, state_of

_FORMAT_KEYS = ("weight", "block", "scale", "group", "zero_offset", "tensor_scale_divides")
_FLOATS = ("F16", "BF16", "F32", "F64")
_CODES = ("weight", "qweight", "weight_packed")
_PLANES = {
    "qzeros": "zeros",
    "weight_zero_point": "zeros",
    "weight_global_scale": "tensor_scale",
    "weight_scale_2": "tensor_scale",
}
# What `import` has already held against the weights, and scales for activations, which stay floats here.
_NOT_WEIGHTS = re.compile(
    r"(weight_)?g_idx|weight_shape|(input|output|act|q|k|v|kv|prob)_(global_)?(scale|zero_point)|q?scale_(act|input)"
)


def _imported(path: Path) -> tuple[dict[str, Json], str]:
    """The kernel of each tensor that has one, and the report on the others."""
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "model.json")
        # Each expert is a module of its own here, so how many a token takes does not matter.
        command = [str(PROGRAM), "import", os.path.abspath(path), "-o", str(spec), "--partial", "--top-k", "1"]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode != 0:
            raise ValueError((run.stdout + run.stderr).strip())
        kernels = json.loads(spec.read_text())["kernels"]
    skipped = [line for line in (run.stdout + run.stderr).splitlines() if line.startswith('skipped "')]
    return {tensor: kernel for kernel in kernels for tensor in kernel.get("tensors", ())}, "\n".join(skipped[:5])


def _files_in(folder: Path, ending: str) -> list[Path]:
    return sorted(file for file in folder.glob(f"*{ending}") if not file.name.startswith("."))


def _shards(path: Path) -> list[Path]:
    """The files that `ptxgen import` reads, since the formats that it found are theirs."""
    if path.is_dir():
        indexes = _files_in(path, ".safetensors.index.json")
        if not indexes:
            files = _files_in(path, ".safetensors")
            whole = [file for file in files if file.stem == "model"]
            return whole or [file for file in files if re.fullmatch(r"model-\d{5}-of-\d{5}", file.stem)] or files
        path = indexes[0]
    if path.suffix != ".json":
        return [path]
    weight_map = json.loads(path.read_text(encoding="utf-8-sig"))["weight_map"]
    return [path.with_name(name) for name in sorted(set(weight_map.values()))]


class _Checkpoint:
    def __init__(self, path: Path) -> None:
        from safetensors import safe_open

        self.kernels, self.report = _imported(path)
        self.files: dict[str, Any] = {}
        self.leaves: dict[str, list[str]] = collections.defaultdict(list)
        for shard in _shards(path):
            file = safe_open(shard, framework="pt")
            for name in file.keys():
                self.files[name] = file
                self.leaves[name.rpartition(".")[0]].append(name.rpartition(".")[2])
        self.unused = {name for name in self.files if not _NOT_WEIGHTS.fullmatch(name.rpartition(".")[2])}

    def tensor(self, name: str) -> Tensor:
        tensor: Tensor = self.files[name].get_tensor(name)
        return tensor

    def stored(self, name: str, model_name: str, tensor: Tensor) -> Stored | None:
        module, _, leaf = name.rpartition(".")
        candidates = [f"{module}.{codes}" for codes in _CODES] if leaf == "weight" and module else [name]
        if not (source := next((each for each in candidates if each in self.files), None)):
            return None
        self.unused.discard(source)
        kernel = self.kernels.get(source)
        if kernel and kernel["weight"] not in LINEAR_FLOATS and leaf == "weight":
            return self._quantised(source, kernel, model_name, tensor)
        header = self.files[source].get_slice(source)
        if tensor.is_floating_point() and header.get_dtype() not in _FLOATS:
            raise ValueError(
                f"{source} is {header.get_dtype()}, in a layout that no kernel takes\n{self.report}".strip()
            )
        check_shape(model_name, tensor, source, header.get_shape())
        return Stored(source, tuple(header.get_shape()), functools.partial(self.tensor, source))

    def _quantised(self, source: str, kernel: Json, model_name: str, tensor: Tensor) -> Stored:
        module = source.rpartition(".")[0]
        names = {"w": source}
        for leaf in self.leaves[module]:
            if f"{module}.{leaf}" in self.unused and (leaf in _PLANES or "scal" in leaf):
                names[_PLANES.get(leaf, "scales")] = f"{module}.{leaf}"
        self.unused -= set(names.values())
        shape = (kernel["n"] * kernel.get("groups", 1), kernel["k"])
        check_shape(model_name, tensor, source, shape)
        keys = {key: kernel[key] for key in _FORMAT_KEYS if key in kernel}
        return Stored(source, shape, lambda: Quantised({role: self.tensor(name) for role, name in names.items()}, keys))


def load_safetensors(
    model: Model,
    path: str | os.PathLike[str],
    *,
    device: Device = None,
    dense: Collection[str] = (),
    rename: Callable[[str], str] | None = None,
    strict: bool = True,
) -> Model:
    """As `load_gguf`, for a folder, an index or a file of safetensors, in any format that `ptxgen import` serves."""
    checkpoint = _Checkpoint(Path(path))
    found = {}
    for name, tensor in state_of(model).items():
        if stored := checkpoint.stored(rename(name) if rename else name, name, tensor):
            found[name] = stored
    if strict:
        refuse_unused(sorted(checkpoint.unused))
    load_into(model, found, device, dense)
    return model
