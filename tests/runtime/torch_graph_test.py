"""Records launches into a PyTorch graph, closes every handle, and replays. The argument is libptxgen_runtime.so."""

import sys
from pathlib import Path

SKIPPED = 77
N, K, BLOCK = 512, 4096, 128  # of v4_wkv
REPLAYS = 100


def main(torch, runtime):
    torch.manual_seed(0)
    inputs = torch.randn(REPLAYS, 1, K, device="cuda", dtype=torch.bfloat16)
    codes = torch.randint(256, (N, K), dtype=torch.uint8) & 0xB7  # finite, and below 1
    scales = torch.full((N // BLOCK, K // BLOCK), 123, dtype=torch.uint8)

    bundle = runtime.open("generated/block_fp8")
    kernel = bundle.prepare("v4_wkv")
    bank = kernel.admit([None, codes, scales, None])

    def model(x):
        for _ in range(3):
            x = torch.tanh(x)
            y = torch.empty(1, N, device="cuda", dtype=torch.bfloat16)
            kernel.launch([x, None, None, y], bank=bank)
            x = y.repeat(1, K // N)
        return x

    eager = [model(x) for x in inputs]
    assert all(y.isfinite().all() for y in eager) and not torch.equal(eager[0], eager[1])

    graph_input = torch.zeros_like(inputs[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        graph_output = model(graph_input)

    bank.close()
    bundle.close()
    runtime.collect()
    for replay, (x, y) in enumerate(zip(inputs, eager)):
        graph_input.copy_(x)
        graph.replay()
        assert torch.equal(graph_output.view(torch.int16), y.view(torch.int16)), f"replay {replay} differs"

    del graph
    runtime.collect()
    torch.cuda.synchronize()
    print(f"{REPLAYS} replays gave the eager bits")


if __name__ == "__main__":
    try:
        import torch
    except ImportError:
        print("skipped: there is no PyTorch")
        sys.exit(SKIPPED)
    if not torch.cuda.is_available():
        print("skipped: there is no GPU")
        sys.exit(SKIPPED)
    sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "docs/examples/pytorch"))
    from ptxgen_torch import Runtime

    main(torch, Runtime(sys.argv[1]))
