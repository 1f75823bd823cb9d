"""Writes a spec with kernels for an ONNX model's Einsum, MatMul, Gemm, Transpose and ReduceSum nodes."""

import argparse
import json
import sys
from pathlib import Path

from ._convert import convert


def _limit(text: str) -> tuple[str, dict[str, int]]:
    name, _, number = text.rpartition("=")
    if not name or not number.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form seq=4096")
    return name, {"max": int(number)}


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m ptxgen.onnx", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="the spec to write")
    parser.add_argument("--max", type=_limit, action="append", default=[], metavar="DIMENSION=N", help="its limit")
    parser.add_argument("--force", action="store_true", help="replace the spec if it exists")
    arguments = parser.parse_args()
    try:
        conversion = convert(arguments.model, extents=dict(arguments.max))
        for output, reason in conversion.skipped.items():
            print(f"skipped the node that gives {output!r}: {reason}")
        if not conversion.nodes:
            raise ValueError(f"{arguments.model} has no node that a kernel serves")
        kernels = ",\n  ".join(json.dumps(kernel) for kernel in conversion.spec["kernels"])
        with arguments.output.open("w" if arguments.force else "x") as file:
            file.write(f'{{"kernels": [\n  {kernels}\n]}}\n')
    except FileExistsError:
        print(f"ptxgen: {arguments.output} exists; --force replaces it", file=sys.stderr)
        return 2
    except (OSError, ValueError) as error:
        print(f"ptxgen: {error}", file=sys.stderr)
        return 2
    written, served = _counted(len(conversion.spec["kernels"]), "kernel"), _counted(len(conversion.nodes), "node")
    print(f"wrote {written} for {served} to {arguments.output}")
    return 1 if conversion.skipped else 0


if __name__ == "__main__":
    sys.exit(main())
