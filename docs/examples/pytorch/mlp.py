"""Captures an MLP of two ptxgen linears and PyTorch's SiLU in a CUDA graph, and checks its replays."""

import argparse

import torch
from ptxgen_torch import Bundle, Runtime

ROWS, WIDTH, HIDDEN, BLOCK = 4, 512, 1024, 128  # as in model.json
REPLAYS = 5


class Linear:
    """A linear of the bundle, with random weights that are quantised as a checkpoint's would be."""

    def __init__(self, bundle: Bundle, name: str, n: int, k: int) -> None:
        blocks = torch.randn(n // BLOCK, BLOCK, k // BLOCK, BLOCK) / k**0.5
        scales = blocks.abs().amax(dim=(1, 3), keepdim=True) / torch.finfo(torch.float8_e4m3fn).max
        codes = (blocks / scales).to(torch.float8_e4m3fn)
        self.dequantised = (codes.float() * scales).reshape(n, k)
        self.n = n
        self.kernel = bundle.prepare(name)
        self.bank = self.kernel.admit([None, codes, scales, None], [ROWS])

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        y = torch.empty(len(x), self.n, device="cuda", dtype=torch.bfloat16)
        self.kernel.launch([x, None, None, y], [len(x)], self.bank)
        return y


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", help="the folder that `ptxgen generate` wrote for model.json")
    parser.add_argument("--runtime", default="libptxgen_runtime.so.1", help="the shared runtime's path")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    # The runtime works in the thread's context, which PyTorch creates with the first tensor on the GPU.
    x = torch.zeros(ROWS, WIDTH, device="cuda", dtype=torch.bfloat16)
    bundle = Runtime(arguments.runtime).open(arguments.bundle)
    up, down = Linear(bundle, "up", HIDDEN, WIDTH), Linear(bundle, "down", WIDTH, HIDDEN)
    silu = torch.nn.functional.silu

    down(silu(up(x)))  # PyTorch loads its own kernels at their first use.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = down(silu(up(x)))

    for _ in range(REPLAYS):
        rows = torch.randn(ROWS, WIDTH).bfloat16()
        x.copy_(rows)
        graph.replay()
        expected = silu(rows.float() @ up.dequantised.T) @ down.dequantised.T
        torch.testing.assert_close(y.cpu().float(), expected, rtol=0.01, atol=0.015)  # It is rounded to bf16 thrice.
    print(f"{REPLAYS} replays match PyTorch on {torch.cuda.get_device_name()}")


if __name__ == "__main__":
    main()
