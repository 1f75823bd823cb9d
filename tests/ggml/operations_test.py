"""Runs a selection of llama.cpp's test-backend-ops: of each kind of case that the back end accepts, some small ones.

Takes the folder of llama.cpp's build. PTXGEN_CASES says how many of each kind.
"""

import csv
import math
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

PROGRAM = [Path(sys.argv[1], "test-backend-ops"), "-b", "PTXGEN0"]
CASES = int(os.environ.get("PTXGEN_CASES", 4))
NEEDED = {
    "MUL_MAT",
    "MUL_MAT_ID",
    "RMS_NORM",
    "ROPE",
    "SET_ROWS",
    "GET_ROWS",
    "SWIGLU",
    "CPY",
    "FLASH_ATTN_EXT",
    "ARGSORT",
}


def size_of(parameters):
    """Roughly: the product of the numbers among its parameters."""
    return math.prod(max(int(number), 1) for number in re.findall(r"(?<![\w.])\d+(?![\w.])", parameters))


def accepted_cases():
    table = subprocess.run([*PROGRAM, "support", "--output", "csv"], check=True, capture_output=True, text=True).stdout
    cases = defaultdict(list)
    for row in csv.DictReader(table.splitlines()):
        if row["supported"] == "1":
            cases[row["op_name"]].append(row["op_params"])
    return cases


def main():
    selection = []
    for operation, all_parameters in accepted_cases().items():
        smaller = sorted(set(all_parameters), key=lambda each: (size_of(each), each))[: len(all_parameters) // 3 + 1]
        selection += [f"{operation}({each})" for each in smaller[:: math.ceil(len(smaller) / CASES)]]
    result = subprocess.run([*PROGRAM, "-o", ",".join(selection)], capture_output=True, text=True)
    print(re.sub("ptxgen: new kernel.*\n", "", result.stderr), result.stdout)
    assert result.returncode == 0
    # A case is skipped if the CPU lacks it, or the back end one of its earlier nodes.
    passed = re.findall(r"^ *(\w+)\(.*OK", result.stdout, re.MULTILINE)
    assert NEEDED <= set(passed), NEEDED - set(passed)


if __name__ == "__main__":
    main()
