"""Binds the part of ptxgen.h that launches kernels on PyTorch's tensors, in its current stream."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import CDLL, POINTER, Array, Structure, byref, c_char_p, c_int64, c_size_t, c_uint64, c_void_p, sizeof
from dataclasses import dataclass

import torch

_CONSTANT_WEIGHTS = 1  # PTXGEN_LAUNCH_CONSTANT_WEIGHTS


class _Buffer(Structure):
    """Both ptxgen_host_buffer and ptxgen_device_buffer."""

    _fields_ = [("address", c_uint64), ("bytes", c_uint64)]


class _Weights(Structure):
    """ptxgen_weights. A struct that opens with its size may leave out the last fields."""

    _fields_ = [
        ("struct_size", c_size_t),
        ("operands", POINTER(_Buffer)),
        ("operand_count", c_size_t),
        ("values", POINTER(c_int64)),
        ("value_count", c_size_t),
    ]


class _Launch(Structure):
    """ptxgen_launch."""

    _fields_ = [*_Weights._fields_, ("bank", c_void_p), ("workspace", _Buffer), ("flags", c_uint64)]


def _buffer(tensor: torch.Tensor | None, device: str) -> _Buffer:
    if tensor is None:
        return _Buffer()
    if tensor.device.type != device or not tensor.is_contiguous():
        raise ValueError(f"expected a contiguous {device} tensor; this one is on {tensor.device}, {tensor.stride()=}")
    return _Buffer(tensor.data_ptr(), tensor.nbytes)


def _buffers(tensors: Sequence[torch.Tensor | None], device: str) -> Array[_Buffer]:
    return (_Buffer * len(tensors))(*(_buffer(tensor, device) for tensor in tensors))


def _integers(values: Sequence[int]) -> Array[c_int64]:
    return (c_int64 * len(values))(*values)


def _stream() -> c_void_p:
    return c_void_p(torch.cuda.current_stream().cuda_stream)


class Runtime:
    """The shared library, by its path or by a name that the loader finds."""

    def __init__(self, library: str) -> None:
        self.library = CDLL(library)
        self.library.ptxgen_last_error.restype = c_char_p

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(f"ptxgen status {status}: {self.library.ptxgen_last_error().decode()}")

    def open(self, folder: str) -> Bundle:
        handle = c_void_p()
        self.check(self.library.ptxgen_bundle_open(folder.encode(), byref(handle)))
        return Bundle(self, handle)

    def collect(self) -> None:
        """Frees what only destroyed graphs still held."""
        self.library.ptxgen_collect()


@dataclass
class _Handle:
    runtime: Runtime
    handle: c_void_p


class Bundle(_Handle):
    def prepare(self, name: str) -> Kernel:
        """Finds a kernel and loads it, after which its launches can be captured."""
        handle = c_void_p()
        self.runtime.check(self.runtime.library.ptxgen_bundle_find(self.handle, name.encode(), byref(handle)))
        self.runtime.check(self.runtime.library.ptxgen_kernel_prepare(handle, _stream()))
        return Kernel(self.runtime, handle)

    def close(self) -> None:
        """Its kernels end with it."""
        self.runtime.library.ptxgen_bundle_close(self.handle)
        self.handle = c_void_p()


class Bank(_Handle):
    def close(self) -> None:
        self.runtime.library.ptxgen_bank_close(self.handle)
        self.handle = c_void_p()


class Kernel(_Handle):
    """Operands and the `values` of launch variables go in the order that `ptxgen explain` shows."""

    def workspace_bytes(self, values: Sequence[int] = ()) -> int:
        size = c_uint64()
        query = self.runtime.library.ptxgen_kernel_workspace_bytes
        self.runtime.check(query(self.handle, _integers(values), c_size_t(len(values)), byref(size)))
        return size.value

    def admit(self, operands: Sequence[torch.Tensor | None], values: Sequence[int] = ()) -> Bank:
        """Checks the weights, which are on the CPU, and uploads them. The other operands are None."""
        weights = _Weights(sizeof(_Weights), _buffers(operands, "cpu"), len(operands), _integers(values), len(values))
        bank = c_void_p()
        self.runtime.check(
            self.runtime.library.ptxgen_weights_admit(self.handle, byref(weights), _stream(), byref(bank))
        )
        return Bank(self.runtime, bank)

    def launch(
        self,
        operands: Sequence[torch.Tensor | None],
        values: Sequence[int] = (),
        bank: Bank | None = None,
        workspace: torch.Tensor | None = None,
        constant_weights: bool = False,
    ) -> None:
        """With a bank, the weights are None. The runtime checks each tensor's length, but cannot know its dtype.

        `constant_weights` promises that no work in flight writes weights that are passed as tensors.
        """
        launch = _Launch(sizeof(_Launch), _buffers(operands, "cuda"), len(operands), _integers(values), len(values))
        launch.bank = bank.handle if bank else None
        launch.workspace = _buffer(workspace, "cuda")
        launch.flags = _CONSTANT_WEIGHTS if constant_weights else 0
        self.runtime.check(self.runtime.library.ptxgen_kernel_launch(self.handle, byref(launch), _stream()))
