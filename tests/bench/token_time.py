"""Times a whole Llama-3-8B Q4_K_M token as one CUDA graph, beside a bare read of its weights. It needs 7 GB on the GPU.

python3 tests/bench/token_time.py build/ptxgen

That program generates the kernels, and the Python package launches them.
"""

import argparse
import functools
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import ptxgen
import torch
from compare.method import median_replay_us

LAYERS, WIDTH, HEADS, KV_HEADS, HEAD_DIM, HIDDEN, VOCABULARY = 32, 4096, 32, 8, 128, 14336, 128256
BLOCK_WEIGHTS = 256
BLOCK_BYTES = {"q4_k": 144, "q6_k": 210}
TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16, "i32": torch.int32}
WARM_UPS, SAMPLES = 20, 51


def token_launches(activations, context):
    """Each has a kernel, and a buffer's name for every operand. Q4_K_M has Q6_K for v and down in half of the layers."""
    common = {"m": 1, "input": activations}
    heads = common | {"heads": HEADS, "kv_heads": KV_HEADS, "head_dim": HEAD_DIM, "n": context}

    def linear(name, weight, n, k, **keys):
        return common | {"name": f"{name}_{weight}", "op": "linear", "weight": weight, "n": n, "k": k, **keys}

    table = {"name": "embed", "op": "gather", "weight": "q4_k", "m": 1, "n": VOCABULARY, "k": WIDTH}
    yield table | {"output": activations}, {"ids": "token", "w": "table", "y": "x"}
    for layer in range(LAYERS):
        depth = layer - LAYERS // 8
        mixed = "q6_k" if not 0 <= depth < LAYERS * 3 // 4 or depth % 3 == 2 else "q4_k"
        shapes = ("q4_k", HEADS), ("q4_k", KV_HEADS), (mixed, KV_HEADS)
        parts = [{"weight": weight, "n": count * HEAD_DIM} for weight, count in shapes]
        cache = {"k_cache": f"keys {layer}", "v_cache": f"values {layer}", "positions": "position"}
        yield (
            common | {"name": f"qkv_{mixed}", "op": "linears", "k": WIDTH, "norm": "rms", "parts": parts},
            {"x": "x", "norm_weight": f"first norm {layer}", "y0": "q", "y1": "k", "y2": "v"}
            | {f"w{part}": f"qkv {part} {layer}" for part in range(3)},
        )
        yield (
            heads | {"name": "turn", "op": "rope", "pairing": "adjacent", "theta": 500000},
            cache | {"q": "q", "k": "k", "v": "v", "slots": "position", "y": "turned"},
        )
        yield heads | {"name": "attend", "op": "attention"}, cache | {"q": "turned", "y": "mixed"}
        yield (
            linear("attn_output", "q4_k", WIDTH, WIDTH, residual=True),
            {"x": "mixed", "w": f"output {layer}", "residual": "x", "y": "x"},
        )
        yield (
            linear("gate_up", "q4_k", HIDDEN, WIDTH, norm="rms", gate="swiglu"),
            {"x": "x", "norm_weight": f"second norm {layer}", "w": f"up {layer}", "w_gate": f"gate {layer}", "y": "h"},
        )
        yield (
            linear("down", mixed, WIDTH, HIDDEN, residual=True),
            {"x": "h", "w": f"down {layer}", "residual": "x", "y": "x"},
        )
    yield (
        linear("logits", "q6_k", VOCABULARY, WIDTH, norm="rms", output="f32"),
        {"x": "x", "norm_weight": "last norm", "w": "head", "y": "logits"},
    )


@functools.cache
def buffer(name, element, shape):
    if element not in BLOCK_BYTES:
        return torch.randn(shape, device="cuda").to(TYPES[element])
    size = math.prod(shape) // BLOCK_WEIGHTS, BLOCK_BYTES[element]
    blocks = torch.randint(256, size, device="cuda", dtype=torch.uint8)
    # These scales give the weights a mean near zero, so that activations stay finite.
    if element == "q4_k":
        blocks[:, 4:16] = 0x55
        blocks.view(torch.float16)[:, :2] = torch.tensor([2e-4, 15e-4])
    else:
        blocks.view(torch.float16)[:, 104] = 1e-5
    return blocks


def token_us(folder, launches, position):
    """Also gives the bytes of the weights that the token reads whole."""
    bundle = ptxgen.load(folder)
    bundle.prepare()
    manifest = {kernel["name"]: kernel for kernel in json.loads((folder / "manifest.json").read_text())["kernels"]}
    buffers, steps = {}, []
    for kernel, names in launches:
        operands = []
        for each in manifest[kernel["name"]]["operands"]:
            name = names[each["name"]]
            buffers[name] = buffer(name, each["element"], (math.prod(each["shape"]),))
            operands.append(buffers[name].view(-1 if each["element"] in BLOCK_BYTES else each["shape"]))
        steps.append((bundle[kernel["name"]], operands))
    buffers["token"].fill_(1)
    buffers["position"].fill_(position)

    def enqueue(constant_weights):
        for kernel, operands in steps:
            kernel(*operands, constant_weights=constant_weights)

    enqueue(constant_weights=False)
    expected = buffers["logits"].clone()
    buffers["logits"].fill_(torch.nan)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        enqueue(constant_weights=True)
    median_replay_us(graph, WARM_UPS)
    us = median_replay_us(graph, SAMPLES)
    # `ptxgen bench` holds each kernel against the reference. A NaN equals nothing.
    if not (torch.equal(buffers["logits"], expected) and expected.any()):
        sys.exit("the graph's logits are unwritten, zero, or not those of ordinary launches")
    return us, sum(each.nbytes for name, each in buffers.items() if each.dtype == torch.uint8 and name != "table")


def write_spec(launches, spec):
    kernels = {kernel["name"]: kernel for kernel, _ in launches}
    spec.write_text(json.dumps({"kernels": list(kernels.values())}))


def measure(program, folder, arguments):
    launches, spec = list(token_launches(arguments.input, arguments.context)), folder / "token.json"
    write_spec(launches, spec)
    timed = json.loads(subprocess.run([program, "bench", spec, "--json"], stdout=subprocess.PIPE, check=True).stdout)
    subprocess.run([program, "generate", spec, "-o", folder], stdout=subprocess.DEVNULL, check=True)
    us, weight_bytes = token_us(folder / "token", launches, arguments.cached)

    print(
        f"{timed['device']}, in microseconds; attention alone has a full cache\n{'kernel':24}{'alone':>9}{'floor':>9}"
    )
    for row in timed["rows"]:
        print(f"{row['name']:24}{row['us']:9.2f}{row['floor_us']:9.2f}")
    head_bytes = VOCABULARY * WIDTH // BLOCK_WEIGHTS * BLOCK_BYTES["q6_k"]
    rate = head_bytes / next(row["floor_us"] for row in timed["rows"] if row["name"] == launches[-1][0]["name"])
    print(f"a bare read of {weight_bytes / 1e9:.2f} GB, at {rate / 1e6:.2f} TB/s: {weight_bytes / rate:.0f} us")
    print(f"a token after {arguments.cached} others: {us:.0f} us, {us * rate / weight_bytes:.2f} times that")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ptxgen", type=Path)
    parser.add_argument("--input", default="bf16", choices=["bf16", "f16", "f32"], help="the activations' type")
    parser.add_argument("--context", type=int, default=8192, help="the rows of the cache")
    parser.add_argument("--cached", type=int, default=512, help="how many of them are filled")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        measure(arguments.ptxgen.resolve(), Path(folder), arguments)


if __name__ == "__main__":
    main()
