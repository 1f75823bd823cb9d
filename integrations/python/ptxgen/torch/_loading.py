"""Putting a checkpoint's tensors into a model, one at a time, whichever kind of file they come from."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import torch
from torch import Tensor, nn

from .. import _core
from .._bundle import Json
from .._device import is_simulated
from .._elements import LINEAR_FLOATS
from .._linear import check_weights, gather
from ._library import element_of
from ._modules import Embedding, Linear, as_bytes, frozen

Device: TypeAlias = torch.device | str | int | None
Model = TypeVar("Model", bound=nn.Module)


@dataclass(frozen=True)
class Quantised:
    planes: dict[str, Tensor]  # By their names as operands, with the rows that a kernel sees.
    keys: Json


@dataclass(frozen=True)
class Stored:
    """A weight of a checkpoint."""

    name: str
    shape: tuple[int, ...]
    read: Callable[[], Tensor | Quantised]


def listed(names: Iterable[str]) -> str:
    first, *rest = names
    return f"{first} and {len(rest)} more" if rest else first


def state_of(model: nn.Module) -> dict[str, Tensor]:
    return {name: value for name, value in model.state_dict(keep_vars=True).items() if isinstance(value, Tensor)}


def _with_ties(state: Mapping[str, Tensor], found: Mapping[str, Stored]) -> dict[str, Stored]:
    by_tensor = {id(state[name]): stored for name, stored in found.items()}
    sources = {name: found.get(name) or by_tensor.get(id(tensor)) for name, tensor in state.items()}
    if missing := [name for name, stored in sources.items() if stored is None]:
        raise ValueError(f"the checkpoint has nothing for the model's {listed(missing)}")
    return {name: stored for name, stored in sources.items() if stored is not None}


def _computed_buffers(model: nn.Module, state: Collection[str]) -> list[tuple[str, Tensor]]:
    """Those that no checkpoint has, such as the frequencies of a rotary embedding."""
    return [(name, buffer) for name, buffer in model.named_buffers(remove_duplicate=False) if name not in state]


def _owner(model: nn.Module, name: str) -> tuple[nn.Module, str]:
    path, _, leaf = name.rpartition(".")
    return model.get_submodule(path), leaf


def _recompute_buffers(model: nn.Module, state: Collection[str]) -> None:
    """The meta device has lost their values. Transformers' `_init_weights` or `reset_parameters` gives them again."""
    for name, buffer in _computed_buffers(model, state):
        if not buffer.is_meta:
            continue
        module, leaf = _owner(model, name)
        ancestors = [model.get_submodule(".".join(name.split(".")[:depth])) for depth in range(name.count(".") + 1)]
        initialise = getattr(module, "reset_parameters", lambda: None)
        for ancestor in ancestors:
            if hasattr(ancestor, "_init_weights"):
                initialise = functools.partial(ancestor._init_weights, module)
        # Only a tensor that is made outside inference mode counts its changes.
        with torch.inference_mode(False), torch.no_grad():
            blank = torch.empty_like(buffer, device="cpu")
            setattr(module, leaf, blank)
            initialise()
        if (getattr(module, leaf) is blank and blank._version == 0) or getattr(module, leaf).is_meta:
            setattr(module, leaf, buffer)
            raise ValueError(
                f"the buffer {name} is on the meta device, and neither the checkpoint nor the model gives its values; "
                "make the model under accelerate.init_empty_weights(), which leaves buffers alone"
            )


class _Loader:
    def __init__(self, model: nn.Module, device: torch.device, dense: Collection[str]) -> None:
        self.model, self.device, self.dense = model, device, dense
        # Tied weights are loaded once.
        self.loaded: dict[str, Tensor | Quantised] = {}

    def load(self, name: str, old: Tensor, stored: Stored) -> None:
        if stored.name not in self.loaded:
            self.loaded[stored.name] = self._upload(old, stored)
        new = self.loaded[stored.name]
        module, leaf = _owner(self.model, name)
        path = name.rpartition(".")[0]
        if isinstance(new, Quantised):
            is_kept = leaf == "weight" and path and not any(f".{path}".endswith(f".{end}") for end in self.dense)
            if is_kept and (replacement := self._replacement(module, new, old.dtype)) is not None:
                setattr(*_owner(self.model, path), replacement.train(module.training))
                return
            new = self._like(old, self._decoded(new, old))
        elif isinstance(module, Linear):
            new.requires_grad_(False)  # Such a layer has no gradient, even for its bias.
        setattr(module, leaf, new)

    def _upload(self, old: Tensor, stored: Stored) -> Tensor | Quantised:
        contents = stored.read()
        if not isinstance(contents, Quantised):
            return self._like(old, contents.to(self.device, old.dtype, copy=True).reshape(old.shape))
        planes = {name: as_bytes(plane) for name, plane in contents.planes.items()}
        element = element_of(stored.name, old.dtype)
        if element not in LINEAR_FLOATS:
            raise TypeError(f"the model has {old.dtype} for {stored.name}; give it float32, float16 or bfloat16")
        gpu = _core.HOST if self.device.index is None else self.device.index
        try:
            check_weights(planes, contents.keys, stored.shape[-1], element, gpu)
        except ValueError as error:
            raise ValueError(f"{stored.name}: {error}") from None
        return Quantised(
            {name: frozen(plane.to(self.device, copy=True)) for name, plane in planes.items()},
            contents.keys | {"k": stored.shape[-1]},
        )

    @staticmethod
    def _like(old: Tensor, new: Tensor) -> Tensor:
        return nn.Parameter(new, old.requires_grad) if isinstance(old, nn.Parameter) else new

    @staticmethod
    def _replacement(module: nn.Module, weight: Quantised, dtype: torch.dtype) -> nn.Module | None:
        """A subclass may do anything with its weight, so it is not replaced."""
        keys = dict(weight.keys)
        k = keys.pop("k")
        if type(module) is nn.Linear and module.in_features == k:
            return Linear(k, module.out_features, weight.planes, module.bias, **keys)
        if type(module) is nn.Embedding and module.embedding_dim == k and module.max_norm is None:
            return Embedding(module.num_embeddings, k, weight.planes, dtype, **keys)
        return None

    def _decoded(self, weight: Quantised, old: Tensor) -> Tensor:
        rows = torch.arange(old.numel() // weight.keys["k"], device=self.device)
        values: Tensor = gather(rows, output=element_of("the model", old.dtype), **weight.planes, **weight.keys)
        return values.reshape(old.shape)


def _device(given: Device) -> torch.device:
    device = torch.device(("cpu" if is_simulated() else "cuda") if given is None else given)
    if device.type == "cuda" and device.index is None:
        return torch.device("cuda", torch.cuda.current_device())
    return device


def load_into(model: nn.Module, found: Mapping[str, Stored], device: Device, dense: Collection[str]) -> None:
    """`found` goes by the model's names. Names and shapes are checked before any weight is replaced."""
    if isinstance(dense, str):
        raise TypeError("dense is a string; give a list of modules' names")
    place, state = _device(device), state_of(model)
    sources = _with_ties(state, found)
    _recompute_buffers(model, state)
    loader = _Loader(model, place, dense)
    with torch.no_grad():
        for name, buffer in _computed_buffers(model, state):
            setattr(*_owner(model, name), buffer.to(place))
        for name, stored in sources.items():
            loader.load(name, state[name], stored)


def check_shape(name: str, tensor: Tensor, stored_name: str, shape: Iterable[int]) -> None:
    """Axes of size 1 do not count, since GGUF drops some."""
    if [extent for extent in shape if extent != 1] != [extent for extent in tensor.shape if extent != 1]:
        raise ValueError(f"{stored_name} has the shape {list(shape)}, but the model's {name} has {list(tensor.shape)}")


def refuse_unused(names: Collection[str]) -> None:
    if names:
        raise ValueError(f"the model has no place for {listed(names)} of the checkpoint; strict=False leaves those out")
