#!/usr/bin/env python3
"""Times `ptxgen generate` on specs of many one-row linears, with and without --emit c, and gives its peak memory.

    taskset -c 0,1 tests/bench/generate_scale.py build/ptxgen [KERNELS...]

Each spec is generated twice: into an empty folder, and then over its own output, which changes nothing.
"""

import argparse
import itertools
import json
import os
import random
import tempfile
import time
from pathlib import Path

FLOATS = ["f32", "f16", "bf16"]
INPUTS = {
    "block_fp8": [*FLOATS, "e4m3"],
    "fp4_planar": [*FLOATS, "e4m3"],
    "fp8": [*FLOATS, "e4m3"],
    "q4_k": [*FLOATS, "q8_1", "q8_1_tail"],
}
# Widths of the layers of Llama, Qwen, Mistral, Gemma and DeepSeek models, and for n also their vocabularies.
K = [
    512,
    1024,
    1536,
    2048,
    2560,
    3072,
    3584,
    4096,
    5120,
    7168,
    8192,
    11008,
    12288,
    13824,
    14336,
    18432,
    18944,
    28672,
]
N = [
    *K,
    256,
    576,
    768,
    2304,
    4608,
    6144,
    8960,
    9216,
    9728,
    16384,
    24576,
    25600,
    27648,
    32000,
    32768,
    128256,
    151936,
]


def spec_of(count: int, target: str) -> str:
    formats = [(weight, given) for weight, inputs in INPUTS.items() for given in inputs]
    linears = list(itertools.product(formats, N, K))
    random.Random(0).shuffle(linears)
    kernels = [
        {
            "name": f"linear_{i}",
            "op": "linear",
            "weight": weight,
            "input": given,
            "m": 1,
            "n": n,
            "k": k,
        }
        for i, ((weight, given), n, k) in zip(range(count), itertools.cycle(linears))
    ]
    return json.dumps({"targets": [target], "kernels": kernels})


def measure(command: list[str]) -> str:
    start = time.monotonic()
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=quiet), 0)
    if status != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return f"{time.monotonic() - start:8.2f} {usage.ru_utime + usage.ru_stime:8.2f} {usage.ru_maxrss * 1024 / 1e6:8.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ptxgen", help="an optimised build of the program")
    parser.add_argument(
        "kernels",
        type=int,
        nargs="*",
        default=[100, 1000, 10000],
        help="the specs' lengths",
    )
    parser.add_argument("--target", default="sm_90a")
    arguments = parser.parse_args()

    print(f"{arguments.target}, on {len(os.sched_getaffinity(0))} cores")
    print(" kernels flags    folder     wall s    CPU s  peak MB  output MB")
    for count, flags in itertools.product(arguments.kernels, [[], ["--emit", "c"]]):
        with tempfile.TemporaryDirectory() as scratch:
            spec, out = Path(scratch, "linears.json"), Path(scratch, "out")
            spec.write_text(spec_of(count, arguments.target))
            for state in ["empty", "current"]:
                figures = measure([arguments.ptxgen, "generate", str(spec), "-o", str(out), *flags])
                output = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
                print(
                    f"{count:8} {' '.join(flags):8} {state:8} {figures} {output / 1e6:10.0f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
