import subprocess
import sys
from pathlib import Path

from weights import blocks, write_gguf

EXAMPLES = Path(__file__).resolve().parents[3] / "docs/examples"


def test_the_tensor_parallel_mlp(tmp_path):
    # Three blocks over two ranks are unequal shares.
    shapes = {"gate": (96, 64), "up": (96, 64), "down": (64, 96)}
    tensors = {f"blk.0.ffn_{name}.weight": ("q8_0", blocks("q8_0", *shape)[0]) for name, shape in shapes.items()}
    model = write_gguf(tmp_path / "model.gguf", "llama", tensors, block_count=1)
    spec = tmp_path / "ranks.json"
    subprocess.run(
        [sys.executable, "-m", "ptxgen", "import", model, "--tp", "2", "--max-m", "4", "-o", spec], check=True
    )
    # Unlike NCCL, Gloo lets ranks share a GPU.
    command = [sys.executable, EXAMPLES / "tensor_parallel/sharded_mlp.py", model, spec, "--backend", "gloo"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--no-python"]
    run = subprocess.run(
        [*torchrun, "--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1", *command],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert "2 ranks with [64, 32] of the 96 hidden values match" in run.stdout
