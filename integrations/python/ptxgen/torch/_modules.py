"""Layers whose weights stay as their file stores them."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .._linear import gather, linear


def frozen(tensor: Tensor) -> nn.Parameter:
    return tensor if isinstance(tensor, nn.Parameter) else nn.Parameter(tensor, requires_grad=False)


def as_bytes(tensor: Tensor) -> Tensor:
    """So that `model.to(dtype)` leaves it alone."""
    return tensor if tensor.dtype == torch.uint8 else torch.atleast_1d(tensor).contiguous().view(torch.uint8)


class _Quantised(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, planes: Mapping[str, Tensor], keys: Mapping[str, Any]) -> None:
        super().__init__()
        self.planes = tuple(planes)
        self.spec_keys = dict(keys)
        # They are parameters, since those stay tied when a model is moved.
        for name, plane in planes.items():
            self.register_parameter(name, frozen(as_bytes(plane)))

    def _keywords(self) -> dict[str, Any]:
        return {**{name: getattr(self, name) for name in self.planes}, **self.spec_keys}

    def extra_repr(self) -> str:
        return ", ".join(f"{key}={value!r}" for key, value in self.spec_keys.items())


class Linear(_Quantised):
    """Stands for an `nn.Linear`. `planes` has `w` and the format's other operands, and `keys` the format's keys."""

    def __init__(
        self, in_features: int, out_features: int, planes: Mapping[str, Tensor], bias: Tensor | None = None, **keys: Any
    ) -> None:
        super().__init__(planes, {"constant_weights": True, **keys})
        self.in_features, self.out_features = in_features, out_features
        self.bias = None if bias is None else frozen(bias)

    def forward(self, input: Tensor) -> Tensor:
        bias = None if self.bias is None else self.bias.to(input.dtype)
        y: Tensor = linear(input, bias=bias, **self._keywords())
        return y

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, bias={self.bias is not None}, {super().extra_repr()}"


class Embedding(_Quantised):
    """Stands for an `nn.Embedding`, and decodes only the rows that are asked for. An id out of range gives zeros."""

    def __init__(
        self, num_embeddings: int, embedding_dim: int, planes: Mapping[str, Tensor], dtype: torch.dtype, **keys: Any
    ) -> None:
        super().__init__(planes, keys)
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        # It has the output's dtype, also after `model.to(dtype)`.
        self.register_buffer("sample", torch.empty(0, dtype=dtype, device=planes["w"].device), persistent=False)

    def forward(self, input: Tensor) -> Tensor:
        output = str(self.sample.dtype).removeprefix("torch.")
        y: Tensor = gather(input, k=self.embedding_dim, output=output, **self._keywords())
        return y

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}, {super().extra_repr()}"
