"""The benchmark's sets, read from the specs beside this package."""

import json
import re
from pathlib import Path

SPECS = Path(__file__).resolve().parents[1]
EINSUM_SETS = {
    "models": ["einsum_models.json"],
    "tccg": ["tccg.json"],
    "transposes": ["transposes.json"],
    "streaming": ["streaming.json"],
}
SETS = {"linear": ["decode.json", "prefill.json", "fp8.json"], "rows": ["ranged.json"], **EINSUM_SETS}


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


def read_set(name, rows=None):
    """A case is a kernel of a spec with its `set`, an `id`, and for a linear one value of `m`."""
    cases = []
    for spec in SETS[name]:
        for kernel in json.loads(re.sub(r"//.*", "", (SPECS / spec).read_text()))["kernels"]:
            for m in row_counts(kernel["m"], rows) if "m" in kernel else [None]:
                cases.append(kernel | {"set": name, "id": case_id(kernel["name"], m), "m": m})
    # Neighbours then share their weights, which a peer makes only once.
    return sorted(cases, key=lambda case: (*matrix_of(case), case["m"])) if name == "linear" else cases


def matrix_of(case):
    return case["weight"], case["input"], case["n"], case["k"]
