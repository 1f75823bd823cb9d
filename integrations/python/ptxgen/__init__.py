"""Einsum and quantised linears on NVIDIA GPUs, for arrays of PyTorch, CuPy, JAX and NumPy."""

import importlib
from types import ModuleType

from ._bundle import Bundle, Kernel, compile, load
from ._core import VERSION
from ._einsum import einsum, tensordot, transpose
from ._linear import gather, linear

__all__ = ["Bundle", "Kernel", "compile", "einsum", "gather", "linear", "load", "tensordot", "transpose"]
__version__ = VERSION


def __getattr__(name: str) -> ModuleType:
    """These are imported at their first use, since each needs its namesake."""
    if name in ("onnx", "torch"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
