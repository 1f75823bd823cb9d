"""Captures an MLP of two ptxgen linears in a CUDA graph, and checks its replays."""

import ptxgen.torch
import torch

ROWS, WIDTH, HIDDEN, BLOCK = 4, 512, 1024, 128
REPLAYS = 5


def quantised(n: int, k: int, activation: str | None = None) -> tuple[ptxgen.torch.Linear, torch.Tensor]:
    """A layer with random weights in DeepSeek-V3's format, and those weights dequantised."""
    blocks = torch.randn(n // BLOCK, BLOCK, k // BLOCK, BLOCK) / k**0.5
    scales = blocks.abs().amax(dim=(1, 3), keepdim=True) / torch.finfo(torch.float8_e4m3fn).max
    codes = (blocks / scales).to(torch.float8_e4m3fn)
    planes = {"w": codes.reshape(n, k), "scales": scales.squeeze((1, 3))}
    layer = ptxgen.torch.Linear(k, n, planes, weight="block_fp8", scale="f32", activation=activation)
    return layer, (codes.float() * scales).reshape(n, k)


def main() -> None:
    torch.manual_seed(0)
    (up, dense_up), (down, dense_down) = quantised(HIDDEN, WIDTH, "silu"), quantised(WIDTH, HIDDEN)
    model = torch.nn.Sequential(up, down).cuda()
    x = torch.zeros(ROWS, WIDTH, device="cuda", dtype=torch.bfloat16)

    model(x)  # The first call compiles and loads the kernels, which a capture does not allow.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = model(x)

    for _ in range(REPLAYS):
        rows = torch.randn(ROWS, WIDTH).bfloat16()
        x.copy_(rows)
        graph.replay()
        expected = torch.nn.functional.silu(rows.float() @ dense_up.T) @ dense_down.T
        torch.testing.assert_close(y.cpu().float(), expected, rtol=0.01, atol=0.015)  # It is rounded to bf16 twice.
    print(f"{REPLAYS} replays match PyTorch on {torch.cuda.get_device_name()}")


if __name__ == "__main__":
    main()
