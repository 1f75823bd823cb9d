import os

import numpy as np
import torch

SIMULATED = os.environ.get("PTXGEN_DEVICE") == "sim"
DEVICE = "cpu" if SIMULATED else "cuda"
RANDOM = torch.Generator(DEVICE).manual_seed(0)
# Inductor would only add the compiling of C++ for the CPU.
BACK_END = "aot_eager" if SIMULATED else "inductor"


def tensor_of(array, device=DEVICE):
    """Also for ml_dtypes' types."""
    as_bytes = torch.from_numpy(np.array(array).reshape(-1).view(np.uint8))
    return as_bytes.view(getattr(torch, array.dtype.name)).reshape(array.shape).to(device)


def randn(*shape, **options):
    return torch.randn(shape, device=DEVICE, generator=RANDOM, **options)


def assert_near(actual, expected, error=2e-3):
    torch.testing.assert_close(actual, expected, rtol=0, atol=error * float(expected.detach().abs().max()))
