"""Times all the linears of one Llama-3-8B Q4_K_M token as one CUDA graph, beside the floor. It needs 6 GB on the GPU.

python3 tests/bench/token_time.py build/ptxgen build/runtime/libptxgen_runtime.so.1
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import torch
from compare.method import median_replay_us

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "docs/examples/pytorch"))

from ptxgen_torch import Runtime  # noqa: E402

LAYERS, WIDTH, KV_WIDTH, HIDDEN, VOCABULARY = 32, 4096, 1024, 14336, 128256
BLOCK_WEIGHTS = 256
BLOCK_BYTES = {"q4_k": 144, "q6_k": 210}
# A block's f16 scales, counted in pairs of bytes. Any bits are valid in its other fields.
SCALES = {"q4_k": slice(0, 2), "q6_k": slice(104, 105)}
WARM_UPS, SAMPLES = 20, 51


def linear(weight, n, k, gated=False):
    kernel = {"name": f"{weight}_{n}x{k}", "op": "linear", "weight": weight, "m": 1, "n": n, "k": k, "input": "bf16"}
    return kernel | {"name": kernel["name"] + "_swiglu", "gate": "swiglu"} if gated else kernel


def token_kernels(fused):
    """In the order of their launches. Q4_K_M has Q6_K for the output, and for v and down in half of the layers."""
    kernels = []
    for layer in range(LAYERS):
        depth = layer - LAYERS // 8
        mixed = "q6_k" if not 0 <= depth < LAYERS * 3 // 4 or depth % 3 == 2 else "q4_k"
        square = linear("q4_k", WIDTH, WIDTH)
        kernels += [square, linear("q4_k", KV_WIDTH, WIDTH), linear(mixed, KV_WIDTH, WIDTH), square]
        kernels += [linear("q4_k", HIDDEN, WIDTH, gated=fused)] * (1 if fused else 2)
        kernels += [linear(mixed, WIDTH, HIDDEN)]
    return [*kernels, linear("q6_k", VOCABULARY, WIDTH)]


def weight_shape(kernel):
    """Its weight operands, the blocks of each, and the bytes of a block."""
    return 2 if "gate" in kernel else 1, kernel["n"] * kernel["k"] // BLOCK_WEIGHTS, BLOCK_BYTES[kernel["weight"]]


def weight_bytes(kernel):
    return math.prod(weight_shape(kernel))


def random_weights(kernel):
    weights = torch.randint(256, weight_shape(kernel), device="cuda", dtype=torch.uint8)
    weights.view(torch.float16)[..., SCALES[kernel["weight"]]].uniform_(1e-4, 2e-4)
    return weights.unbind()


def token_us(runtime, folder, kernels):
    """Each launch has weights of its own, and reads x only once the launch before it has finished."""
    inputs = {kernel["k"]: torch.randn(kernel["k"], device="cuda", dtype=torch.bfloat16) for kernel in kernels}
    weights = [random_weights(kernel) for kernel in kernels]
    bundle = runtime.open(str(folder))
    prepared = [bundle.prepare(kernel["name"]) for kernel in kernels]
    workspace = torch.empty(max(each.workspace_bytes() for each in prepared), device="cuda", dtype=torch.uint8)

    def poisoned_outputs():
        return [torch.full((kernel["n"],), torch.nan, device="cuda", dtype=torch.bfloat16) for kernel in kernels]

    def enqueue(outputs, constant_weights):
        for kernel, loaded, w, y in zip(kernels, prepared, weights, outputs, strict=True):
            loaded.launch([inputs[kernel["k"]], *w, y], workspace=workspace, constant_weights=constant_weights)

    eager, replayed = poisoned_outputs(), poisoned_outputs()
    enqueue(eager, constant_weights=False)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        enqueue(replayed, constant_weights=True)
    median_replay_us(graph, WARM_UPS)
    us = median_replay_us(graph, SAMPLES)

    # `ptxgen bench` has held each kernel against the reference. A NaN equals nothing.
    for kernel, expected, y in zip(kernels, eager, replayed, strict=True):
        if not (torch.equal(y, expected) and y.any()):
            sys.exit(f"{kernel['name']}: the graph's output is unwritten, zero, or not that of an ordinary launch")
    return us


def report(kernels, timed, us):
    rows = {row["name"]: row for row in timed["rows"]}
    counts = Counter(kernel["name"] for kernel in kernels)
    print(f"{timed['device']}, in microseconds\n{'kernel':32}{'launches':>9}{'alone':>9}{'floor':>9}")
    for name, count in counts.items():
        print(f"{name:32}{count:9}{rows[name]['us']:9.2f}{rows[name]['floor_us']:9.2f}")

    total_bytes = sum(map(weight_bytes, kernels))
    largest = max(kernels, key=weight_bytes)
    bytes_per_us = weight_bytes(largest) / rows[largest["name"]]["floor_us"]
    floors = {
        "the sum of the launches' floors": sum(rows[name]["floor_us"] * count for name, count in counts.items()),
        f"all bytes at the largest read's {bytes_per_us / 1e6:.2f} TB/s": total_bytes / bytes_per_us,
    }
    print(f"one graph of {len(kernels)} launches, {total_bytes / 1e9:.2f} GB: {us:.0f} us")
    for name, floor_us in floors.items():
        print(f"{name}: {floor_us:.0f} us, a share of {floor_us / us:.0%}")


def measure(ptxgen, runtime, folder):
    tokens = {"apart": token_kernels(fused=False), "fused": token_kernels(fused=True)}
    distinct = {kernel["name"]: kernel for kernels in tokens.values() for kernel in kernels}
    spec = folder / "token.json"
    spec.write_text(json.dumps({"kernels": list(distinct.values())}))
    timed = json.loads(subprocess.run([ptxgen, "bench", spec, "--json"], stdout=subprocess.PIPE, check=True).stdout)
    subprocess.run([ptxgen, "generate", spec, "-o", folder], stdout=subprocess.DEVNULL, check=True)
    for way, kernels in tokens.items():
        print(f"== gate and up {way}", flush=True)
        report(kernels, timed, token_us(runtime, folder / "token", kernels))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ptxgen", type=Path)
    parser.add_argument("runtime", type=Path, help="libptxgen_runtime.so.1")
    arguments = parser.parse_args()
    ptxgen, runtime = arguments.ptxgen.resolve(), Runtime(str(arguments.runtime.resolve()))

    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        measure(ptxgen, runtime, Path(folder))


if __name__ == "__main__":
    main()
