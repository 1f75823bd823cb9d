"""The benchmark's sets, read from the specs beside this package."""

import json
import re
from pathlib import Path
from typing import Any

Case = dict[str, Any]

SPECS = Path(__file__).resolve().parents[1]
EINSUM_SETS = {
    "models": ["einsum_models.json"],
    "tccg": ["tccg.json"],
    "transposes": ["transposes.json"],
    "held-out-models": ["held_out_models.json"],
    "held-out-tccg": ["held_out_tccg.json"],
    "held-out-transposes": ["held_out_transposes.json"],
    "hard": ["einsum_hard.json"],
    "streaming": ["streaming.json"],
}
LINEAR_SETS = {
    "linear": ["decode.json", "prefill.json", "fp8.json"],
    "serving": ["serving.json"],
    "formats": ["formats.json"],
    "mma-sync": ["mma_sync.json"],
}
SETS = {**LINEAR_SETS, "stages": ["stages.json"], "rows": ["ranged.json"], **EINSUM_SETS}
# The sets whose kernels take a range of m, and where that is timed. Without a list it is around the buckets' edges.
RANGED_SETS = {"serving": [1, 8, 16, 32, 64, 128, 256, 512, 2048], "rows": None}
# The sets whose kernels are so large or so many that compiling them one at a time would take most of a run.
PRECOMPILED_SETS = {*RANGED_SETS, "formats", "mma-sync", "stages"}


def bucket_edges(most):
    """Buckets end at powers of two, so these are both sides of each edge and a point between."""
    powers = [1 << exponent for exponent in range(most.bit_length())]
    return sorted({m for power in powers for m in (power, power + 1, power * 3 // 2) if m <= most})


def row_counts(m, wanted):
    if isinstance(m, int):
        return [m] if not wanted or m in wanted else []
    return [each for each in wanted or bucket_edges(m["max"]) if each <= m["max"]]


def case_id(name, m):
    return name if m is None else f"{name}/{m}"


def read_set(name: str, rows: list[int] | None = None) -> list[Case]:
    """A case is a kernel of a spec with its `set`, an `id`, and for a linear one value of `m`."""
    cases = []
    for spec in SETS[name]:
        for kernel in json.loads(re.sub(r"//.*", "", (SPECS / spec).read_text()))["kernels"]:
            for m in row_counts(kernel["m"], rows or RANGED_SETS.get(name)) if "m" in kernel else [None]:
                cases.append(kernel | {"set": name, "id": case_id(kernel["name"], m), "m": m})
    # Neighbours then share their weights, which a peer makes only once.
    return sorted(cases, key=lambda case: (*matrix_of(case), case["m"])) if name in LINEAR_SETS else cases


def matrix_of(case: Case) -> tuple[str, str, int, int, int, bool]:
    return case["weight"], case["input"], case["n"], case["k"], case.get("experts", 0), case.get("bias", False)


def is_routed(case: Case) -> bool:
    return "experts" in case
