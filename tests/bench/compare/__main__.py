"""Times ptxgen and its peers on the GPU, and rewrites the tables and plots of docs/speed.md and the README.

    python3 tests/bench/compare build/ptxgen
    python3 tests/bench/compare build/ptxgen --sets linear --peers cublas,humming --m 1,8 --no-report
    python3 tests/bench/compare build/ptxgen --sets linear --peers ggml --update
    python3 tests/bench/compare build/ptxgen --sets serving --kernels 'experts_*,e4m3_*' --no-report
    python3 tests/bench/compare --report-only

Peers need PyTorch. The others are used if they are installed: JAX, humming-kernels, deep_gemm, and ggml's
libggml-base.so and libggml-cuda.so on the loader's path. The plots need Matplotlib 3.7.
"""

import argparse
import shlex
import shutil
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import measure
import report
from cases import LINEAR_SETS, SETS, read_set
from peers import PEERS
from results import Results

ROOT = Path(__file__).resolve().parents[3]


def names_from(known):
    def names(text):
        chosen = list(dict.fromkeys(text.split(",")))
        if unknown := [name for name in chosen if name not in known]:
            raise argparse.ArgumentTypeError(f"found {unknown[0]!r}; expected some of {','.join(known)}")
        return chosen

    return {"type": names, "default": list(known), "metavar": "NAME,...", "help": f"of {','.join(known)}; default: all"}


def row_counts(text):
    if not all(each.isdecimal() and int(each) > 0 for each in text.split(",")):
        raise argparse.ArgumentTypeError(f"found {text!r}; expected positive row counts between commas")
    return sorted(set(map(int, text.split(","))))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("compare", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("ptxgen", nargs="?", help="the program")
    add("--sets", **names_from(SETS))
    add("--peers", **names_from(["ptxgen", *PEERS]))
    add("--kernels", default="*", metavar="PATTERN,...", help="only kernels whose names match, as files' do in a shell")
    add("--m", type=row_counts, metavar="M,...", help="only linears of these row counts")
    add("--bench-flags", type=shlex.split, default=[], metavar="FLAGS", help="passed on to `ptxgen bench`")
    add("--limit", type=float, default=600, metavar="SECONDS", help="for each peer, and for compiling; default: 600")
    add("--results", type=Path, default=ROOT / "build/compare.json", help="default: build/compare.json")
    add("--update", action="store_true", help="time only --peers, and keep the file's other results")
    add("--root", type=Path, default=ROOT, help="the folder with README.md and docs/")
    steps = parser.add_mutually_exclusive_group()
    steps.add_argument("--no-report", action="store_true", help="only measure, and print a summary")
    steps.add_argument("--report-only", action="store_true", help="only write the pages and plots; needs no GPU")
    arguments = parser.parse_args()
    if not arguments.report_only and not shutil.which(arguments.ptxgen or ""):
        parser.error("expected the path of a built ptxgen, or --report-only")
    return arguments


def load(path):
    try:
        return Results.load(path)
    except (ValueError, KeyError, TypeError) as error:
        sys.exit(f"{path}: not a results file: {error}")


def run_measurement(arguments: argparse.Namespace) -> Results:
    cases = [case for name in arguments.sets for case in read_set(name, arguments.m)]
    if not cases:
        sys.exit("no case of these sets has such an m")
    patterns = arguments.kernels.split(",")
    for pattern in patterns:
        if not any(fnmatchcase(case["name"], pattern) for case in cases):
            sys.exit(f"no kernel of these cases matches {pattern!r}")
    cases = [case for case in cases if any(fnmatchcase(case["name"], pattern) for pattern in patterns)]
    results = load(arguments.results) if arguments.update else Results()
    arguments.results.parent.mkdir(parents=True, exist_ok=True)
    command = [arguments.ptxgen, "bench", *arguments.bench_flags]
    names = arguments.peers if arguments.update else ["ptxgen", *arguments.peers]
    measure.measure(command, cases, names, results, arguments.results, arguments.limit)
    blocks = report.blocks(results)["docs/speed.md"]
    print(*(blocks[name] for name in (*LINEAR_SETS, "stages", "einsum") if name in blocks), sep="\n\n")
    return results


def write_report(results, root):
    if not results.shares("ptxgen", results.cases.values()):
        sys.exit("ptxgen has no times, so the pages stay as they are")
    for page, name in report.write(results, root):
        print(f"{page} has no <!-- compare:{name} -->, so that block is left out", file=sys.stderr)
    try:
        import plots
    except ModuleNotFoundError as error:
        print(f"the plots stay as they are: {error}", file=sys.stderr)
    else:
        plots.write(results, root / "docs")


def main():
    arguments = parse()
    try:
        results = load(arguments.results) if arguments.report_only else run_measurement(arguments)
        if not arguments.no_report:
            write_report(results, arguments.root)
    except (OSError, measure.OtherDevice, report.BadMarkers) as error:
        sys.exit(str(error))
    if failures := results.of("ptxgen").errors:
        sys.exit(f"ptxgen failed in {len(failures)} of the cases")


if __name__ == "__main__":
    main()
