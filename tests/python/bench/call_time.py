"""Times the host's side of cached eager calls, beside PyTorch's own operations."""

import importlib.util
import statistics
import time

import ptxgen
import torch

# Few enough that the driver's queue never fills, so the GPU's time does not count.
CALLS, BATCHES = 32, 500


def call_us(call):
    samples = []
    for _ in range(BATCHES):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        samples.append((time.perf_counter() - start) / CALLS)
    return 1e6 * statistics.median(samples)


def main():
    a, b, out, x, dense = (
        torch.randn(shape, device="cuda", dtype=torch.bfloat16)
        for shape in [(64, 64), (64, 64), (64, 64), (1, 4096), (4096, 4096)]
    )
    w = torch.zeros(4096, 4096 // 256 * 144, device="cuda", dtype=torch.uint8)
    layer, dense_layer = ptxgen.torch.Linear(4096, 4096, {"w": w}, weight="q4_k"), torch.nn.Linear(4096, 4096, False)
    dense_layer.to("cuda", torch.bfloat16).requires_grad_(False)
    calls = {
        "ptxgen.einsum": lambda: ptxgen.einsum("ij,jk->ik", a, b),
        "ptxgen.einsum, with out": lambda: ptxgen.einsum("ij,jk->ik", a, b, out=out),
        "torch.einsum": lambda: torch.einsum("ij,jk->ik", a, b),
        "ptxgen.linear": lambda: ptxgen.linear(x, w, weight="q4_k"),
        "torch.nn.functional.linear": lambda: torch.nn.functional.linear(x, dense),
        "ptxgen.torch.Linear": lambda: layer(x),
        "torch.nn.Linear": lambda: dense_layer(x),
        "a new tensor alone": lambda: a.new_empty((64, 64)),
    }
    if importlib.util.find_spec("cupy"):
        cupy = importlib.import_module("cupy")
        c = cupy.ones((64, 64), "f4")
        calls["ptxgen.einsum, on CuPy's arrays"] = lambda: ptxgen.einsum("ij,jk->ik", c, c)
        calls["cupy.einsum"] = lambda: cupy.einsum("ij,jk->ik", c, c)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, in microseconds")
    for name, call in calls.items():
        print(f"{name:34}{call_us(call):7.2f}", flush=True)


if __name__ == "__main__":
    main()
