"""PyTorch as an array library."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from .. import _core
from .._elements import BY_DTYPE, ELEMENTS
from .._libraries import Array, Library
from .._plan import dense_strides

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
# Whether a dispatch mode, such as that of make_fx, or torch.jit.trace or forward-mode autograd is watching.
TRACERS = (torch._C._len_torch_dispatch_stack, torch._C._is_tracing, lambda: forward_ad._current_level >= 0)


def dtype_of(element: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, ELEMENTS[element].dtype)
    return dtype


def element_of(name: str, dtype: torch.dtype) -> str:
    element = BY_DTYPE.get(str(dtype).removeprefix("torch."))
    if element is None:
        raise TypeError(f"{name} has the dtype {dtype}, which no kernel takes")
    return element


class PyTorch(Library):
    waits = False
    note_write = staticmethod(torch.autograd.graph.increment_version)

    def stream_getter(self, device: int) -> Callable[[], int]:
        # torch.cuda.current_stream takes as long as a launch.
        return functools.partial(torch._C._cuda_getCurrentRawStream, device)

    def allocator(self, shape: Sequence[int], element: str, device: int) -> Callable[[], Array]:
        # These are what Inductor's code calls. torch.empty takes several times as long, and longer than a launch.
        guards, layout = torch._C._dynamo.guards, (tuple(shape), dense_strides(shape), dtype_of(element))
        if device == _core.HOST:
            return functools.partial(guards._empty_strided_cpu, *layout)
        on_current_gpu = functools.partial(guards._empty_strided_cuda, *layout)
        if torch.cuda.device_count() == 1:
            return on_current_gpu
        on_its_gpu = functools.partial(torch.empty, layout[0], dtype=layout[2], device=torch.device("cuda", device))
        return lambda: on_current_gpu() if torch._C._cuda_getDevice() == device else on_its_gpu()

    def finisher(self) -> None:
        return None

    def readable(self, array: Array) -> Array:
        return (array if type(array) in PLAIN_TYPES else array.as_subclass(torch.Tensor)).resolve_neg().resolve_conj()

    def dense(self, array: Array) -> Array:
        return array.contiguous()

    def permute(self, array: Array, axes: Sequence[int]) -> Array:
        return array.permute(tuple(axes))

    def convert(self, array: Array, dtype: Any, casting: Any) -> Array:
        return array.to(dtype)


if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"ptxgen needs PyTorch 2.11 or later, but this is {torch.__version__}")
_core.set_torch_state(TRACERS, torch.is_grad_enabled)
for _type in PLAIN_TYPES:
    _core.set_reader(_type, torch.Tensor.__dlpack_c_exchange_api__)
PYTORCH = PyTorch(torch)
