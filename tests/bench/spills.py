#!/usr/bin/env python3
"""Assembles random linears with many rows, and prints those that spill: spills.py build/ptxgen [--count 500]"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TARGETS = "sm_75 sm_80 sm_86 sm_89 sm_90a sm_100 sm_120a".split()
WEIGHTS = (
    "block_fp8 fp4_planar fp8 nvfp4_planar int4_planar int8_planar awq gptq bf16 f16 q2_k q3_k q4_k q5_k q6_k q4_0 q4_1 "
    "q5_0 q5_1 q8_0 q1_0 q2_0 tq1_0 tq2_0 iq4_nl iq4_xs mxfp4 nvfp4 iq3_s iq3_xxs iq2_s iq2_xs iq2_xxs iq1_s iq1_m"
).split()


def draw(rng):
    return {
        "name": "k",
        "op": "linear",
        "weight": rng.choice(WEIGHTS),
        "input": rng.choice(["bf16", "f16", "f32"]),
        "m": rng.choice([32, 64, 100, 128, 256, 512, 2048, 4096]),
        "n": rng.choice([576, 1024, 2048, 4096, 5120, 14336, 64 * rng.randint(1, 300)]),
        "k": 256 * rng.choice([3, 4, 8, 10, 16, 20, 56]),
        **rng.choice([{}, {"precision": "int8"}]),
        **rng.choice([{}, {}, {}, {"gate": "swiglu"}, {"residual": True}]),
    }


def spilled_bytes(arguments, kernel, target):
    """None if the format does not take such a linear."""
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "spec.json")
        spec.write_text(json.dumps({"targets": [target], "kernels": [kernel]}))
        generated = subprocess.run([arguments.ptxgen, "generate", spec, "-o", Path(folder, "out")], capture_output=True)
        if generated.returncode == 2:
            return None
        generated.check_returncode()
        (ptx,) = Path(folder).rglob("*.ptx")
        command = [arguments.ptxas, "-v", f"-arch={target}", ptx, "-o", Path(folder, "k.cubin")]
        log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return max(int(count) for count in re.findall(r"(\d+) bytes spill stores", log))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ptxgen")
    parser.add_argument("--ptxas", default="ptxas")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, assembled, spilling = random.Random(arguments.seed), 0, 0
    while assembled < arguments.count:
        kernel, target = draw(rng), rng.choice(TARGETS)
        count = spilled_bytes(arguments, kernel, target)
        assembled += count is not None
        if count:
            spilling += 1
            print(f"{count} bytes on {target}: {json.dumps(kernel)}", flush=True)
    print(f"{spilling} of {arguments.count} spill")
    return spilling != 0


if __name__ == "__main__":
    sys.exit(main())
