"""Times the einsums of some specs with ptxgen, torch.einsum and XLA, on the GPU in one run.

python3 tests/bench/einsum_peers.py build/ptxgen tests/bench/tccg.json
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import torch  # noqa: E402

TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
ROTATED_BYTES = 300_000_000
LAUNCHES = 32
XLA_BATCH = 4
SAMPLES = 5


def operand_sets(kernel):
    dtype = getattr(torch, TYPES[kernel["dtype"]])
    size = sum(map(math.prod, kernel["shapes"])) * dtype.itemsize
    count = min(math.ceil(ROTATED_BYTES / size), LAUNCHES)
    return [[torch.randn(shape, device="cuda", dtype=dtype) for shape in kernel["shapes"]] for _ in range(count)]


def median_us(run, launches):
    """`run` returns once the device has finished."""
    times = []
    for _ in range(1 + SAMPLES):
        start = time.perf_counter()
        run()
        times.append((time.perf_counter() - start) * 1e6 / launches)
    return statistics.median(times[1:])


def torch_us(kernel, sets):
    def launch(i):
        torch.einsum(kernel["equation"], *sets[i % len(sets)]).contiguous()

    launch(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for i in range(LAUNCHES):
            launch(i)
    return median_us(lambda: (graph.replay(), torch.cuda.synchronize()), LAUNCHES)


def compile_xla(kernel):
    """One program does several einsums, which share the cost of dispatching it."""
    precision = "highest" if kernel["dtype"] == "f32" else None
    operands = [jax.ShapeDtypeStruct(shape, jnp.dtype(TYPES[kernel["dtype"]])) for shape in kernel["shapes"]]
    program = jax.jit(lambda sets: [jnp.einsum(kernel["equation"], *each, precision=precision) for each in sets])
    return program.lower([operands] * XLA_BATCH).compile()


def xla_us(program, sets):
    arrays = [[jnp.from_dlpack(tensor) for tensor in operands] for operands in sets]
    batches = [[arrays[(i + j) % len(arrays)] for j in range(XLA_BATCH)] for i in range(0, LAUNCHES, XLA_BATCH)]

    def run():
        for batch in batches:
            outputs = program(batch)
        jax.block_until_ready(outputs)

    return median_us(run, LAUNCHES)


def compare(ptxgen, spec):
    timed = json.loads(subprocess.run([ptxgen, "bench", spec, "--json"], stdout=subprocess.PIPE, check=True).stdout)
    kernels = json.loads(re.sub(r"//.*", "", spec.read_text()))["kernels"]
    with ThreadPoolExecutor() as pool:
        programs = list(pool.map(compile_xla, kernels))

    print(f"{spec.name} on {timed['device']}, in microseconds")
    print(f"{'':28}{'floor':>9}{'ptxgen':>9}{'torch':>9}{'XLA':>9}  over the faster peer")
    shares = []
    for kernel, program, row in zip(kernels, programs, timed["rows"], strict=True):
        sets = operand_sets(kernel)
        times = [row["us"], torch_us(kernel, sets), xla_us(program, sets)]
        shares.append([row["floor_us"] / us for us in times])
        columns = "".join(f"{us:9.1f}" for us in [row["floor_us"], *times])
        print(f"{kernel['name']:28}{columns}{times[0] / min(times[1:]):7.2f}", flush=True)
    means = "".join(f"{statistics.geometric_mean(column):9.0%}" for column in zip(*shares, strict=True))
    print(f"{'share of the floor':37}{means}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ptxgen", type=Path)
    parser.add_argument("specs", type=Path, nargs="+")
    arguments = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    for spec in arguments.specs:
        compare(arguments.ptxgen.resolve(), spec)


if __name__ == "__main__":
    main()
