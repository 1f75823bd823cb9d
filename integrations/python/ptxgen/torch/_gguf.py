"""Reading a GGUF file, and undoing what llama.cpp's converter did to a model of Transformers."""

from __future__ import annotations

import functools
import math
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._loading import Device, Model, Quantised, Stored, check_shape, load_into, refuse_unused, state_of

# What the converter does to each architecture besides renaming. A file does not say, so no other is renamed.
_PAIRS_ROWS = ("llama", "granite", "olmo", "smollm3")
_ADDS_ONE_TO_NORMS = ("gemma", "gemma2", "gemma3")
_ARCHITECTURES = (*_PAIRS_ROWS, *_ADDS_ONE_TO_NORMS, "olmo2", "phi3", "qwen2", "qwen3")

_PLAIN_TYPES = ("F16", "F32", "F64", "I8", "I16", "I32", "I64")
# The converter computes the first three from the config, as the model does. The last is for quantised activations.
_NOT_WEIGHTS = ("rope_freqs.weight", "rope_factors_long.weight", "rope_factors_short.weight", ".input_scale")


def _parts(path: Path) -> list[Path]:
    split = re.fullmatch(r"(.*)-\d{5}-of-(\d{5})\.gguf", path.name)
    if not split:
        return [path]
    return [path.with_name(f"{split[1]}-{part + 1:05}-of-{split[2]}.gguf") for part in range(int(split[2]))]


class _File:
    def __init__(self, path: Path) -> None:
        import gguf

        readers = []
        for part in _parts(path):
            try:
                readers.append(gguf.GGUFReader(part))
            except (ValueError, IndexError) as error:
                raise ValueError(f"{part} is no GGUF file, is truncated, or has an unknown type: {error}") from None
        if readers[0].byte_order != "I":
            raise ValueError(f"{path} has the other byte order")
        self.fields = readers[0].fields
        self.tensors = {tensor.name: tensor for reader in readers for tensor in reader.tensors}
        self.architecture = self.value("general.architecture")
        self.name_map = None
        if self.architecture in _ARCHITECTURES:
            known = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == self.architecture)
            self.name_map = gguf.get_tensor_name_map(known, self.value(f"{self.architecture}.block_count") or 0)

    def value(self, key: str) -> Any:
        return self.fields[key].contents() if key in self.fields else None

    def converted_name(self, name: str) -> str | None:
        if self.name_map is None:
            return None
        names = [self.name_map.get_name(prefix + name, try_suffixes=(".weight", ".bias")) for prefix in ("", "model.")]
        if "output.weight" in names:
            names.append("token_embd.weight")  # A file has no other matrix for the logits if they are tied.
        return next((found for found in names if found in self.tensors), None)

    def paired_heads(self, name: str) -> int | None:
        """The heads of a tensor whose rows the converter reordered, from each head's two halves to adjacent pairs."""
        projection = re.search(r"\b([qk])_proj\.(weight|bias)$", name)
        if not projection or self.architecture not in _PAIRS_ROWS:
            return None
        key = f"{self.architecture}.attention.head_count"
        heads = (self.value(f"{key}_kv") if projection[1] == "k" else None) or self.value(key)
        if not isinstance(heads, int):
            raise ValueError(f"the file has no single {key}, without which the rows of {name} cannot be put in order")
        return heads

    def tensor_scale(self, name: str) -> str | None:
        scale = name.removesuffix("weight") + "scale"
        return scale if self.tensors[name].tensor_type.name == "NVFP4" and scale in self.tensors else None

    def read(self, name: str, k: int, heads: int | None, offset: float) -> Tensor | Quantised:
        tensor = self.tensors[name]
        kind, data = tensor.tensor_type.name, torch.from_numpy(np.array(tensor.data))
        if heads:
            data = data.unflatten(0, (heads, -1, 2)).transpose(1, 2).flatten(0, 2)
        if kind in _PLAIN_TYPES or kind == "BF16":
            data = data.view(torch.bfloat16) if kind == "BF16" else data
            return data.float() - offset if offset else data
        planes = {"w": data.reshape(int(tensor.n_elements) // k, -1)}
        if scale := self.tensor_scale(name):
            planes["tensor_scale"] = torch.from_numpy(np.array(self.tensors[scale].data))
        return Quantised(planes, {"weight": kind.lower()})

    def stored(self, name: str, model_name: str, tensor: Tensor) -> Stored:
        import gguf

        shape = tuple(int(extent) for extent in reversed(self.tensors[name].shape))
        # Converters of diffusion models reshape a tensor whose rows are not whole blocks, and note its own shape.
        original = tuple(self.value(f"comfy.gguf.orig_shape.{name}") or shape)
        check_shape(model_name, tensor, name, original)
        if math.prod(original) != math.prod(shape):
            raise ValueError(f"{name} has the shape {list(shape)}, which does not fit its own, {list(original)}")
        block = gguf.GGML_QUANT_SIZES[self.tensors[name].tensor_type][0]
        shape = original if original[-1] % block == 0 else shape
        is_converted = name.startswith(("blk.", "output_norm.")) and name != model_name
        heads = self.paired_heads(model_name) if is_converted else None
        is_shifted = is_converted and self.architecture in _ADDS_ONE_TO_NORMS and model_name.endswith("norm.weight")
        return Stored(name, shape, functools.partial(self.read, name, shape[-1], heads, float(is_shifted)))


def load_gguf(
    model: Model,
    path: str | os.PathLike[str],
    *,
    device: Device = None,
    dense: Collection[str] = (),
    rename: Callable[[str], str] | None = None,
    strict: bool = True,
) -> Model:
    """Loads a GGUF file into `model`, which may be on the meta device, and gives it back.

    Each `nn.Linear` and `nn.Embedding` whose weight is quantised is swapped for one that keeps the file's bytes, unless
    its name ends with one in `dense`. All else is loaded in the dtype that the model has for it. `rename` goes from a
    name in the model to the one in the file. With `strict`, a tensor that the model has no place for is an error.
    """
    file = _File(Path(path))
    found = {}
    for model_name, tensor in state_of(model).items():
        own = rename(model_name) if rename else model_name
        if name := own if own in file.tensors else file.converted_name(own):
            found[model_name] = file.stored(name, model_name, tensor)
    if not found and file.name_map is None:
        raise ValueError(
            f"no tensor of {path} has one of the model's names, and its architecture {file.architecture} is not among "
            f"{', '.join(sorted(_ARCHITECTURES))}; if its tensors are only renamed, pass rename="
        )
    if strict:
        used = {name for stored in found.values() for name in (stored.name, file.tensor_scale(stored.name))}
        refuse_unused([name for name in file.tensors if name not in used and not name.endswith(_NOT_WEIGHTS)])
    load_into(model, found, device, dense)
    return model
