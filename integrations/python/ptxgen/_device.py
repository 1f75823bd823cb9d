"""The driver that kernels run on: NVIDIA's, or the simulator."""

import functools
import os
from pathlib import Path

from . import _core

PROGRAM = Path(_core.__file__).with_name("native") / "ptxgen"
_SIMULATOR = PROGRAM.with_name("libptxgen_simulated_driver.so")


@functools.cache
def is_simulated() -> bool:
    choice = os.environ.get("PTXGEN_DEVICE") or "gpu"
    if choice not in ("gpu", "sim"):
        raise ValueError(f"PTXGEN_DEVICE is {choice!r}; the valid values are gpu and sim")
    return choice == "sim"


@functools.cache
def _open_driver() -> None:
    try:
        _core.open_driver(str(_SIMULATOR) if is_simulated() else "libcuda.so.1")
    except RuntimeError as error:
        raise RuntimeError(f"{error}. With no GPU, PTXGEN_DEVICE=sim runs kernels in the simulator") from None


def gpu_for(device: int) -> int:
    """The ordinal of the GPU that works on this device's arrays."""
    _open_driver()
    return 0 if device == _core.HOST else device


@functools.cache
def target_for(device: int) -> str:
    return _core.best_target(gpu_for(device))


def device_name(device: int) -> str:
    return {_core.HOST: "the CPU", _core.FOREIGN_DEVICE: "a device that is not NVIDIA's"}.get(device, f"GPU {device}")
