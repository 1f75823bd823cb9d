"""Runs the benchmark command with no GPU: its report on made-up results, and its reading of `ptxgen bench`."""

import importlib.util
import json
import runpy
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

COMMAND = Path(__file__).resolve().parent / "compare"
PAGES = {
    "README.md": ["linear-headline", "einsum-headline"],
    "docs/speed.md": ["linear", "serving", "formats", "stages", "mma-sync", "einsum"],
}

# It times every kernel that it is asked for but one, whose result is wrong.
FAKE_PTXGEN = """
import json, sys
names = [name for flag, name in zip(sys.argv, sys.argv[1:]) if flag == "--kernel"]
print(f"FAIL {names[0]} sm_90a m=1: y[0] is off", file=sys.stderr)
rows = [{"name": name, "m": 1, "us": 10, "floor_us": 9, "cublas_us": 30} for name in names[1:]]
print(json.dumps({"device": DEVICE, "rows": rows}))
sys.exit(1)
"""


# It times every kernel at every row count that it is asked for. As the real one, it has no cuBLAS for experts.
FAKE_RANGED_PTXGEN = """#!/usr/bin/env python3
import json, sys
names = [name for flag, name in zip(sys.argv, sys.argv[1:]) if flag == "--kernel"]
rows = [
    {"name": name, "m": int(m), "us": 10, "floor_us": 9, "cublas_us": None if "experts" in name else 30}
    for name in names
    for m in sys.argv[sys.argv.index("--m") + 1].split(",")
]
print(json.dumps({"device": "Test card", "rows": rows}))
"""

# It takes each m from the kernel's name, notes what it was asked for, and ends with no output if that has a FAULTY one.
FAKE_FIXED_PTXGEN = """
import json, sys
names = [name for flag, name in zip(sys.argv, sys.argv[1:]) if flag == "--kernel"]
with open(sys.argv[0] + ".log", "a") as log:
    print("timed" if "--cublas" in sys.argv else "compiled", len(names), file=log)
if FAULTY in names:
    print("ptxgen: an illegal address", file=sys.stderr)
    sys.exit(3)
rows = [{"name": name, "m": int(name.split("_m")[-1]), "us": 10, "floor_us": 9, "cublas_us": 30} for name in names]
print(json.dumps({"device": "Test card", "rows": rows}))
"""


def linear(name, n, weight="q4_k", input="bf16"):
    return {"id": name, "name": name, "set": "linear", "weight": weight, "input": input, "m": 1, "n": n, "k": 256}


def timings(us, errors=None):
    return {"about": "1.0", "us": us, "errors": errors or {}}


def made_up_results():
    cases = [linear("small", 128), linear("large", 512), linear("fp8", 128, "block_fp8", "e4m3")]
    cases.append({"id": "swap", "name": "swap", "set": "transposes", "m": None})
    return {
        "device": "Test card",
        "runs": ["2000-01-02T03:04:05+00:00"],
        "cases": {case["id"]: case for case in cases},
        "floor_us": {"small": 9, "large": 16, "fp8": 5, "swap": 150},
        "timings": {
            "ptxgen": timings({"small": 10, "large": 40, "fp8": 10, "swap": 200}),
            "cublas": timings({"small": 20, "large": 320, "fp8": 9.99}),
            "humming": timings({"small": 20, "large": 20, "fp8": 30}),
            "deepgemm": timings({}, {"fp8": "no module deep_gemm"}),
            "ggml": timings({"small": 15}, {"large": "its relative error is 1"}),
            "torch_einsum": timings({"swap": 600}),
            "xla": timings({"swap": 160}),
        },
    }


class CompareTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.results = self.root / "results.json"
        (self.root / "docs").mkdir()
        for page, names in PAGES.items():
            blocks = (f"<!-- compare:{name} -->\nstale {name}\n<!-- /compare:{name} -->\n" for name in names)
            (self.root / page).write_text("Before.\n" + "Between.\n".join(blocks) + "After.\n")

    def compare(self, *arguments, status=0, with_plots=False):
        # Without site packages there is no matplotlib.
        python = [sys.executable, "-B"] if with_plots else [sys.executable, "-B", "-S"]
        command = [*python, COMMAND, "--root", self.root, "--results", self.results, *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        return done.stderr

    def report(self, results=None, **options):
        self.results.write_text(json.dumps(results or made_up_results()))
        return self.compare("--report-only", **options)

    def measure(self, device, *arguments):
        program = self.root / "ptxgen"
        program.write_text(f"#!/usr/bin/env python3\nDEVICE = {device!r}{FAKE_PTXGEN}")
        program.chmod(0o755)
        return self.compare(program, "--sets", "linear", "--m", "1", "--peers", "cublas", *arguments, status=1)

    def measure_serving(self, *arguments: str, status: int = 0) -> str:
        program = self.root / "ptxgen"
        program.write_text(FAKE_RANGED_PTXGEN)
        program.chmod(0o755)
        return self.compare(program, "--sets", "serving", "--peers", "cublas", *arguments, status=status)

    def measure_formats(self, *arguments: str, faulty: str = "") -> str:
        program = self.root / "ptxgen"
        program.write_text(f"#!{sys.executable} -S\nFAULTY = {faulty!r}{FAKE_FIXED_PTXGEN}")
        program.chmod(0o755)
        return self.compare(program, "--sets", "formats", "--peers", "cublas", *arguments, status=bool(faulty))

    def pages(self):
        return "".join((self.root / page).read_text() for page in [*PAGES, *sorted(self.root.glob("docs/times/*"))])

    def assert_lines(self, *lines):
        for line in lines:
            self.assertIn(line, self.pages().splitlines())

    def test_means_are_geometric_and_losses_are_bold(self):
        self.report()
        self.assert_lines(
            "| `q4_k` | `bf16` | 1 | 60% | 4.00x / 2.00x | 1.00x / **0.50x** |  | 1.50x / 1.50x (1 of 2) | no time |",
            "| Humming | 1 of 3 | **0.50x**: `q4_k` x `bf16`, 512 x 256, m = 1 | 1.0 |",
            '"q4_k x bf16, 512 x 256, m = 1",Test card,16.0,40.0,320.0,20.0,,,',
            "| Transposes, fitted | 1 | 75% | 3.00x / 3.00x | **0.80x** / **0.80x** |",
        )

    def test_headlines_take_the_fastest_peer_of_each_case(self):
        self.report()
        self.assert_lines(
            "| Q4_K | 60%, **0.87x** |",
            "| FP8 x FP8 | 50%, **0.99x** |",
            "| Transposes, fitted | 75% | 25% | 94% | 75% to 75% | 1 of 1 |",
        )

    def test_every_missing_time_has_its_reason(self):
        self.report()
        self.assert_lines(
            "- DeepGEMM did not run: no module deep_gemm",
            "- ggml has no time for `q4_k` x `bf16`, 512 x 256, m = 1: its relative error is 1",
            "- PyTorch int4 did not run: not part of the run",
        )
        self.assertIn("ggml (on some cases only). Not run: DeepGEMM, PyTorch int4.", self.pages().replace("\n", " "))

    def test_only_blocks_with_results_change(self):
        results = made_up_results()
        del results["cases"]["swap"]
        self.report(results)
        once = self.pages()
        self.assert_lines("Before.", "Between.", "After.", "stale einsum", "stale einsum-headline")
        self.assertNotIn("stale linear", once)
        self.report(results)
        self.assertEqual(self.pages(), once)

    def test_what_is_left_out_is_named(self):
        (self.root / "README.md").write_text("No markers.\n")
        complaints = self.report()
        self.assertIn("README.md has no <!-- compare:einsum-headline -->", complaints)
        self.assertIn("matplotlib", complaints)

    def test_an_unclosed_marker_changes_no_page(self):
        (self.root / "README.md").write_text("<!-- compare:linear-headline -->\nThe rest of the page.\n")
        before = self.pages()
        self.assertIn("README.md: expected one", self.report(status=1))
        self.assertEqual(self.pages(), before)

    def test_a_run_in_which_ptxgen_has_no_times_changes_no_page(self):
        results, before = made_up_results(), self.pages()
        results["timings"]["ptxgen"] = timings({}, {"small": "no NVIDIA driver"})
        self.report(results, status=1)
        self.assertEqual(self.pages(), before)

    def test_a_wrong_result_of_ptxgen_is_reported(self):
        self.assertIn("ptxgen failed in 1 of the cases", self.measure("Test card"))
        self.assert_lines("| Q4_K | 90%, 3.00x |", "| FP8 | 90% (3 of 4), 3.00x (3 of 4) |")
        self.assertRegex(self.pages(), r"- ptxgen has no time for .*: y\[0\] is off")

    def test_an_update_refuses_another_card(self):
        self.measure("Test card")
        before = self.results.read_text()
        for name in ("ptxgen", "ggml"):
            self.assertIn("Other card", self.measure("Other card", "--update", "--peers", name))
            self.assertEqual(self.results.read_text(), before)

    def test_serving_has_its_own_rows_and_tables(self) -> None:
        self.measure_serving("--kernels", "e4m3_5120x5120,experts_*")
        results = json.loads(self.results.read_text())
        rows = [case["m"] for case in results["cases"].values() if case["name"] == "experts_fp4"]
        self.assertEqual(rows, [1, 8, 16, 32, 64, 128, 256, 512, 2048])
        self.assertEqual(len(results["timings"]["ptxgen"]["us"]), 5 * len(rows))
        self.assertEqual(results["timings"]["cublas"]["errors"], {})
        # The peers are cuBLAS, Humming and DeepGEMM. Only Humming takes experts, and none takes a gate.
        self.assert_lines(
            "| `block_fp8` | `e4m3` | 256 | 90% | 3.00x / 3.00x | no time | no time |",
            "| `block_fp8` experts | `e4m3` | 256 | 90% |  | no time |  |",
            '"q4_k x bf16, 768 x 2048, 8 of 128 experts, with a gate, m = 8",Test card,9.0,10.0,,,',
            "stale linear",
            "| FP8 x FP8 |" + " 90%, 3.00x |" * 7,
        )

    def test_a_pattern_that_matches_no_kernel_is_refused(self) -> None:
        self.assertIn("matches 'exprets_*'", self.measure_serving("--kernels", "e4m3_*,exprets_*", status=1))

    def test_formats_have_a_row_each(self) -> None:
        self.measure_formats()
        results = json.loads(self.results.read_text())
        own = (case for case in results["cases"].values() if case["weight"] == "q2_k")
        results["timings"]["ggml"] = timings({case["id"]: 5 if case["m"] == 8 else 20 for case in own})
        self.report(results)
        self.assert_lines(
            "| Weight | Share of the floor: 1 row | 8 rows | Over cuBLAS: 64 rows | 2048 rows "
            "| Over ggml: 1 row | 8 rows | 64 rows | 2048 rows |",
            "| `q2_k` | 90% | 90% | 3.00x | 3.00x | 2.00x | **0.50x** | 2.00x | 2.00x |",
            "| `q3_k` | 90% | 90% | 3.00x | 3.00x | no time | no time | no time | no time |",
            "| `awq` | 90% | 90% | 3.00x | 3.00x |  |  |  |  |",
            "stale linear",
            "stale serving",
        )

    def test_code_for_other_cards_has_a_row_for_each_precision(self) -> None:
        self.measure_formats("--sets", "mma-sync")
        self.assert_lines(
            "| `q4_k` | `default` | 64 | 90% | 3.00x / 3.00x | no time |",
            "| `q6_k` | `int8` | 512 | 90% | 3.00x / 3.00x | no time |",
        )

    def test_stages_are_held_against_the_plain_linear(self) -> None:
        self.measure_formats("--sets", "stages")
        results = json.loads(self.results.read_text())
        results["timings"]["ptxgen"]["us"] |= {"norm_5120x5120_m1/1": 40, "plain_17408x5120_m64/64": 1000}
        self.report(results)
        self.assert_lines("| `bf16`, with a norm | 2.00 | 0.10 | 1.00 |", "| `f32` in `half` | 1.00 | 0.10 | 1.00 |")

    def test_formats_are_all_compiled_and_then_timed_in_one_process(self) -> None:
        self.measure_formats("--no-report")
        *compiled, timed = (self.root / "ptxgen.log").read_text().splitlines()
        self.assertEqual(sum(int(line.removeprefix("compiled ")) for line in compiled), 14 * 5 * 4)
        self.assertEqual(timed, f"timed {14 * 5 * 4}")

    def test_formats_need_no_marker(self) -> None:
        (self.root / "docs/speed.md").write_text("No markers.\n")
        complaints = self.measure_formats("--kernels", "awq_*_m1,q2_k_*_m64")
        self.assertIn("docs/speed.md has no <!-- compare:formats -->", complaints)

    def test_a_fault_costs_only_its_format_at_its_row_count(self) -> None:
        complaints = self.measure_formats(faulty="gptq_2048x8192_m64")
        self.assertIn("ptxgen failed in 5 of the cases", complaints)
        self.assertEqual(complaints.count("an illegal address"), 1)
        self.assert_lines(
            "| `gptq` | 90% | 90% | no time | 3.00x |  |  |  |  |",
            "- ptxgen has no time for `gptq` x `bf16`, 2048 x 8192, m = 64 and 4 more: ptxgen: an illegal address",
        )

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")
    def test_plots(self):
        self.report(with_plots=True)
        pictures = sorted(path.name for path in (self.root / "docs").glob("*.png"))
        self.assertEqual(pictures, ["einsum_peers.png", "linear_peers.png"])


class RoutingTest(unittest.TestCase):
    routing = runpy.run_path(str(COMMAND / "routing.py"))

    def test_the_draw_is_that_of_ptxgen_bench(self) -> None:
        # From `Routings` in generator/bench, for 3 rows that pick 2 of 16 experts.
        expected = [[2, 12, 2, 14, 14, 7], [8, 13, 8, 11, 11, 6], [15, 5, 15, 9, 9, 0], [10, 3, 10, 4, 4, 1]]
        self.assertEqual(self.routing["routings"](16, 2, 3), expected)

    def test_a_tile_has_one_expert(self) -> None:
        self.assertEqual(self.routing["tiles"]([7, 2, 7, 7, 2], 2), ([1, 4, 0, 2, 3, 5], [2, 7, 7]))


if __name__ == "__main__":
    unittest.main()
