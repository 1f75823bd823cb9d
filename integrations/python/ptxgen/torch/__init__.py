"""Modules that keep quantised weights as their files store them, and loaders that put them into a model."""

from . import _operations  # noqa: F401 (it registers torch.ops.ptxgen)
from ._gguf import load_gguf
from ._modules import Embedding, Linear
from ._safetensors import load_safetensors

__all__ = ["Embedding", "Linear", "load_gguf", "load_safetensors"]
