"""Holds attention.json's kernels against PyTorch's attention, and times them beside each of its back ends.

python3 tests/bench/attention.py build/ptxgen

That program generates the kernels, and the Python package launches them.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import ptxgen
import torch
from compare.method import median_replay_us, replicate, turns
from torch.nn.attention import SDPBackend, sdpa_kernel

SPEC = Path(__file__).with_suffix(".json")
BACK_ENDS = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
# The type, and how far two results that were rounded to it may be apart, relative to their length.
TYPES = {"f16": (torch.float16, 1e-3), "bf16": (torch.bfloat16, 8e-3)}
WARM_UPS, SAMPLES = 2, 5


def launch_us(launch, inputs):
    calls = turns(replicate(inputs))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for copy in calls:
            launch(*copy)
    median_replay_us(graph, WARM_UPS)
    return median_replay_us(graph, SAMPLES) / len(calls)


def by_pytorch(q, k, v):
    """One query sees every key, and many are as many as the keys."""
    q, k, v = (each.transpose(0, 1)[None] for each in (q, k, v))
    y = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=q.shape[2] > 1, enable_gqa=True)
    return y[0].transpose(0, 1)


def compare(kernel, keys):
    m, n, (dtype, tolerance) = keys["m"], keys["n"], TYPES[keys["input"]]
    shapes = (m, keys["heads"]), (n, keys["kv_heads"]), (n, keys["kv_heads"])
    inputs = [torch.randn(*shape, keys["head_dim"], device="cuda", dtype=dtype) for shape in shapes]
    positions, y = torch.arange(n - m, n, device="cuda", dtype=torch.int32), torch.full_like(inputs[0], torch.nan)
    us = launch_us(lambda *copy: kernel(*copy, positions, y), inputs)

    expected = by_pytorch(*inputs).float()
    distance = float((y - expected).norm() / expected.norm())
    if not distance <= tolerance:
        sys.exit(f"{keys['name']}: the result is {distance:.2g} from PyTorch's")
    peers = {}
    for name, back_end in BACK_ENDS.items():
        with sdpa_kernel(back_end), warnings.catch_warnings(action="ignore"):
            try:
                by_pytorch(*inputs)
            except RuntimeError:
                continue  # It has no kernel for this shape.
            peers[name] = launch_us(by_pytorch, inputs)
    times = "".join(f"{peers.get(name, torch.nan):9.1f}" for name in BACK_ENDS)
    print(f"{keys['name']:20}{distance:9.1e}{us:9.1f}{times}{min(peers.values()) / us:8.2f}x", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ptxgen", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        command = [arguments.ptxgen.resolve(), "generate", SPEC, "-o", folder]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        bundle = ptxgen.load(f"{folder}/{SPEC.stem}")
    bundle.prepare()

    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, in microseconds")
    print(f"{'kernel':20}" + "".join(f"{title:>9}" for title in ("distance", "ptxgen", *BACK_ENDS, "speed")))
    for keys in json.loads(SPEC.read_text().split("\n", 1)[1])["kernels"]:
        compare(bundle[keys["name"]], keys)


if __name__ == "__main__":
    main()
