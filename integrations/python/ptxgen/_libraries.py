"""What differs between array libraries: reading an array, making one, and the stream."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._core import View
from ._elements import BY_DTYPE, ELEMENTS

Array = Any

_LEGACY_STREAM = 1  # As DLPack numbers it.
_DLPACK_GPUS = (2, 13)
_UNKNOWN_TYPE = (255, 8)


class Library:
    """Any that speaks DLPack. That names no stream to follow, so a call waits for its kernel."""

    waits = True
    is_copied_to_gpu = False
    note_write: Callable[[Array], None] | None = None  # For a library that counts the changes to an array.

    def __init__(self, namespace: Any = None) -> None:
        self.namespace = namespace

    def view(self, array: Array) -> View | None:
        stream = _LEGACY_STREAM if array.__dlpack_device__()[0] in _DLPACK_GPUS else None
        return View.of_capsule(array.__dlpack__(stream=stream))

    def stream_getter(self, device: int) -> Callable[[], int]:
        return lambda: 0

    def allocator(self, shape: Sequence[int], element: str, device: int) -> Callable[[], Array]:
        return functools.partial(View.allocate, shape, ELEMENTS[element].dlpack, device)

    def finisher(self) -> Callable[[Array], Array] | None:
        """What turns an allocated array into a result, if it is not one already."""
        namespace = self.namespace
        return (lambda view: namespace.from_dlpack(view.exported())) if namespace else View.exported

    def readable(self, array: Array) -> Array:
        """A copy, if `view` refuses the array."""
        return array

    def dense(self, array: Array) -> Array:
        """In row-major order. One that cannot be made so is refused later, by its name."""
        return array

    def permute(self, array: Array, axes: Sequence[int]) -> Array:
        return array.transpose(tuple(axes))

    def convert(self, array: Array, dtype: Any, casting: Any) -> Array:
        if not np.can_cast(array.dtype, dtype, casting):
            raise TypeError(f"{array.dtype} cannot become {np.dtype(dtype)} under casting={casting!r}")
        return array if array.dtype == dtype else array.astype(dtype)


class Jax(Library):
    def view(self, array: Array) -> View:
        view = View.of_capsule(array.block_until_ready().__dlpack__())
        view.writable = False
        return view


@functools.cache
def _dlpack_type(dtype: Any) -> tuple[int, int]:
    return ELEMENTS[BY_DTYPE[dtype.name]].dlpack if dtype.name in BY_DTYPE else _UNKNOWN_TYPE


def _numpy_dtype(element: str) -> Any:
    name = ELEMENTS[element].dtype
    return getattr(np if hasattr(np, name) else importlib.import_module("ml_dtypes"), name)


class NumPy(Library):
    """It is read without DLPack, which NumPy refuses for ml_dtypes' types."""

    is_copied_to_gpu = True

    def view(self, array: Array) -> View | None:
        if not array.dtype.isnative:
            return None
        kind, writable = _dlpack_type(array.dtype), array.flags.writeable
        return View.of_bytes(array.ctypes.data, _core.HOST, kind, array.shape, array.strides, writable, array)

    def allocator(self, shape: Sequence[int], element: str, device: int) -> Callable[[], Array]:
        return functools.partial(np.empty, shape, _numpy_dtype(element))

    def finisher(self) -> Callable[[Array], Array]:
        return lambda array: array if array.ndim else array[()]

    def readable(self, array: Array) -> Array:
        return array if self.view(array) else array.astype(array.dtype.newbyteorder("="))

    def dense(self, array: Array) -> Array:
        return array if array.flags.c_contiguous else array.copy(order="C")


class CuPy(Library):
    waits = False

    def view(self, array: Array) -> View | None:
        memory, kind = array.data, _dlpack_type(array.dtype)
        return View.of_bytes(memory.ptr, memory.device_id, kind, array.shape, array.strides, True, array)

    def stream_getter(self, device: int) -> Callable[[], int]:
        current = self.namespace.cuda.get_current_stream
        return lambda: current(device).ptr

    def allocator(self, shape: Sequence[int], element: str, device: int) -> Callable[[], Array]:
        cupy, dtype = self.namespace, np.dtype(_numpy_dtype(element))

        current_device = cupy.cuda.runtime.getDevice

        def allocate() -> Array:
            if current_device() == device:
                return cupy.ndarray(shape, dtype)
            with cupy.cuda.Device(device):
                return cupy.ndarray(shape, dtype)

        return allocate

    def finisher(self) -> None:
        return None

    def readable(self, array: Array) -> Array:
        return array if self.view(array) else array.copy()

    dense = NumPy.dense


_by_type: dict[type, Library] = {}


@functools.cache
def _shared(kind: type[Library], namespace: Any) -> Library:
    return kind(namespace)


def _is_of(array: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(array, getattr(sys.modules[module], name))


def is_tensor(array: object) -> bool:
    return _is_of(array, "torch", "Tensor")


def library_of(array: Array) -> Library | None:
    """None if it is no array."""
    if library := _by_type.get(type(array)):
        return library
    if is_tensor(array):
        from .torch._library import PYTORCH

        return PYTORCH
    if isinstance(array, np.ndarray):
        library = _shared(NumPy, np)
    elif _is_of(array, "cupy", "ndarray"):
        library = _shared(CuPy, sys.modules["cupy"])
    elif _is_of(array, "jax", "Array"):
        library = _shared(Jax, sys.modules["jax"].numpy)
    elif hasattr(array, "__dlpack__") and not isinstance(array, np.generic):
        library = _shared(Library, array.__array_namespace__() if hasattr(array, "__array_namespace__") else None)
    else:
        return None
    _core.set_reader(type(array), library.view)
    _by_type[type(array)] = library
    return library


def library_for(name: str, array: Array) -> Library:
    library = library_of(array)
    if library is None:
        raise TypeError(f"{name} is of type {type(array).__name__}; give an array")
    return library


def is_compiling() -> bool:
    """`torch.compile` reads the code that calls this, and must not come upon the extension module."""
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.compiler.is_dynamo_compiling())


def refuse_gradients(arguments: Mapping[str, object]) -> None:
    """For a call that PyTorch cannot record, since not all its arrays are tensors."""
    for name, argument in arguments.items():
        if getattr(argument, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
            raise TypeError(f"{name} requires a gradient, so all operands must be PyTorch's")
