"""Holds docs/examples/loader.py to the bits of `ptxgen run`, on the first GPU unless --simulator is given."""

import argparse
import ctypes
import json
import os
import random
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

LOADER = Path(__file__).resolve().parents[2] / "docs/examples/loader.py"
FIXTURES = Path(__file__).resolve().parents[1] / "runtime/fixtures"
STACK = {"op": "linear", "n": 16, "k": 256, "m": {"max": 40}, "input": "f32", "experts": 3, "top_k": 2}
SPEC = {
    "targets": ["sm_80", "sm_90a"],
    "kernels": [
        {"name": "linear", "op": "linear", "weight": "block_fp8", "n": 48, "k": 256, "m": {"max": 32}, "input": "f32"},
        {
            "name": "chain",
            "op": "einsum",
            "equation": "ab,bc,cd->ad",
            "dtype": "f32",
            "shapes": [["rows", 24], [24, 32], [32, 40]],
            "extents": {"rows": {"max": 32, "typical": 32}},
            "strides": [None, "dynamic", None],
            "route": "tree",
            "workspace_limit": 1024,
        },
        {"name": "gated", "weight": "q6_k", "gate": "swiglu", **STACK},
        {"name": "biased", "weight": "f16", "bias": True, **STACK},
        {"name": "added", "op": "linear", "weight": "f32", "n": 8, "k": 12, "m": 2, "input": "f32", "residual": True},
        {"name": "set", "op": "linears", "k": 8, "m": 1, "input": "f32", "parts": [{"weight": "f32", "n": 4}] * 2},
    ],
}
RANDOM = random.Random(1)


def floats(count):
    return struct.pack(f"<{count}f", *(RANDOM.uniform(-1, 1) for _ in range(count)))


def linear_inputs(m):
    codes = bytes(RANDOM.randrange(0x7F) | RANDOM.choice((0, 0x80)) for _ in range(48 * 256))
    return {"w": codes, "scales": bytes([120, 121]), "x": floats(m * 256)}


class LoaderTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        cls.spec, cls.bundle = cls.folder / "model.json", cls.folder / "copy"
        cls.spec.write_text(json.dumps(SPEC))
        subprocess.run([options.ptxgen, "generate", cls.spec, "-o", cls.folder], check=True, stdout=subprocess.DEVNULL)

    def setUp(self):
        shutil.copytree(self.folder / "model", self.bundle, dirs_exist_ok=True)
        self.manifest = self.bundle / "manifest.json"
        self.environment = dict(os.environ)
        if options.simulator:
            self.environment["LD_LIBRARY_PATH"] = options.simulator

    def files(self, inputs):
        for name, data in inputs.items():
            (self.folder / name).write_bytes(data)
        return [f"{name}={self.folder / name}" for name in inputs]

    def loader(self, kernel, *words):
        command = [sys.executable, LOADER, self.bundle, kernel, *words]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def compare(self, kernel, sizes, inputs, output, target=None):
        """A list among the sizes is an operand's strides."""
        files, ours, theirs = self.files(inputs), self.folder / "ours", self.folder / "theirs"
        command = [options.ptxgen, "run", self.spec, "--kernel", kernel, "--out", f"{output}={theirs}"]
        command += ["--device", "sim" if options.simulator else "cuda"] + (["--target", target] if target else [])
        command += [word for file in files for word in ("--in", file)]
        variables = []
        for name, value in sizes.items():
            is_list = isinstance(value, list)
            command += ["--set", f"{name}={','.join(map(str, value)) if is_list else value}"]
            variables += [f"{name}[{i}]={item}" for i, item in enumerate(value)] if is_list else [f"{name}={value}"]
        reference = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(reference.returncode, 0, reference.stderr)
        result = self.loader(kernel, *variables, *files, f"{output}={ours}")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertTrue(ours.read_bytes() == theirs.read_bytes(), f"{kernel} differs from `ptxgen run` at {sizes}")

    def assert_refused(self, message, m=1):
        result = self.loader("linear", f"m={m}", *self.files(linear_inputs(1)), f"y={self.folder / 'ours'}")
        self.assertEqual(result.returncode, 1)
        self.assertIn(message, result.stderr)

    def test_linear_with_ranged_rows(self):
        for m in (0, 1, 19):
            self.compare("linear", {"m": m}, linear_inputs(m), "y")

    def test_einsum_with_steps_loops_workspace_and_a_negative_stride(self):
        for code in json.loads(self.manifest.read_text())["kernels"][1]["code"]:
            _for_no_rows, *variants = code["variants"]
            self.assertTrue(variants and all(item.get("loops") and len(item["steps"]) > 1 for item in variants))
        inputs = {"in0": floats(29 * 24), "in1": floats(24 * 32), "in2": floats(32 * 40)}
        self.compare("chain", {"rows": 29, "in1.strides": [-32, 1]}, inputs, "out")

    def test_experts_with_a_gate_or_a_bias(self):
        def small(count):
            return bytes(RANDOM.randrange(0x20) for _ in range(count))

        for m in (1, 40):
            rows = {"x": floats(m * 256), "ids": struct.pack(f"<{2 * m}i", *(i * i % 4 for i in range(2 * m)))}
            self.compare("gated", {"m": m}, rows | {"w": small(48 * 210), "w_gate": small(48 * 210)}, "y")
            self.compare("biased", {"m": m}, rows | {"w": small(48 * 512), "bias": floats(48)}, "y")

    def test_a_residual(self):
        self.compare("added", {}, {"x": floats(2 * 12), "w": floats(8 * 12), "residual": floats(2 * 8)}, "y")

    def test_scalar_and_tensor_map(self):
        self.bundle, y = FIXTURES / "window", self.folder / "ours"
        result = self.loader(
            "window", "m=2", "alpha=0.5", *self.files({"x": struct.pack("<22f", *range(22))}), f"y={y}"
        )
        if "no target runs" in result.stderr and not options.simulator:
            self.skipTest("this GPU has no TMA")
        self.assertEqual(result.returncode, 0, result.stderr)
        expected = (2, 2.5, 3, 3.5, 4, 4.5, 0, 0, 8, 8.5, 9, 9.5, 10, 10.5, 0, 0)
        self.assertEqual(struct.unpack("<16f", y.read_bytes()), expected)

    def test_target_choice(self):
        if not options.simulator:
            self.skipTest("only the simulator can be another card")
        (self.bundle / "sm_90a/linear.ptx").write_text("")
        self.assert_refused("sm_90a/linear.ptx was edited")
        self.environment["PTXGEN_SIM_CAPABILITY"] = "80"
        self.compare("linear", {"m": 1}, linear_inputs(1), "y", target="sm_80")
        self.environment["PTXGEN_SIM_CAPABILITY"] = "75"
        self.assert_refused("no target runs on sm_75")

    def test_bad_sizes(self):
        self.assert_refused("m must be 0 to 32", m=33)
        self.assert_refused("has 1024 bytes, not 2048", m=2)

    def test_edited_ptx(self):
        for file in self.bundle.glob("*/linear.ptx"):
            file.write_bytes(file.read_bytes().replace(b"add.", b"sub.", 1))
        self.assert_refused("linear.ptx was edited")

    def test_edited_manifest(self):
        self.manifest.write_text(self.manifest.read_text().replace('"max": 32', '"max": 64'))
        self.assert_refused("the manifest was edited")

    def test_unknown_manifests(self):
        manifest = json.loads(self.manifest.read_text()) | {"fnv1a64": ""}
        for old, new, message in [
            ('"version": 4', '"version": 5', "does not know manifest version 5"),
            ('"entry":', '"cluster": 2, "entry":', "unknown key 'cluster' in steps"),
            ('"kind": "operand"', '"kind": "texture"', "unknown argument kind 'texture'"),
            ('"element": "f32"', '"element": "f128"', "unknown element 'f128'"),
            ('["<=",', '["<<",', "unknown operator '<<'"),
        ]:
            with self.subTest(message):
                self.manifest.write_text(with_hash(json.dumps(manifest).replace(old, new)))
                self.assert_refused(message)


def with_hash(manifest):
    """Fills in an empty hash."""
    state = 0xCBF29CE484222325
    for byte in "".join(manifest.split()).encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return manifest.replace('"fnv1a64": ""', f'"fnv1a64": "{state:016x}"')


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ptxgen", help="the path of the ptxgen program")
    parser.add_argument("--simulator", metavar="DIR", help="the folder of the simulated libcuda.so.1")
    options = parser.parse_args()
    if not options.simulator and not has_gpu():
        print("skipped: there is no GPU")
        sys.exit(77)
    unittest.main(argv=sys.argv[:1])
