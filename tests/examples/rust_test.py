"""Builds docs/examples/rust outside the checkout, as its README says, and runs it on the simulated driver."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[2] / "docs/examples/rust"
SKIPPED = 77


class RustExample(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="ptxgen rust ")
        self.addCleanup(scratch.cleanup)
        self.project, self.prefix = Path(scratch.name, "project"), Path(scratch.name, "prefix")
        shutil.copytree(EXAMPLE, self.project, ignore=shutil.ignore_patterns("target"))
        for folder, file in (("bin", arguments.ptxgen), ("lib", arguments.runtime)):
            (self.prefix / folder).mkdir(parents=True)
            shutil.copy(file, self.prefix / folder)

    def run_here(self, *command, status=0, **variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PTXGEN")}
        environment = {**inherited, "CARGO_TARGET_DIR": "target", **variables}
        result = subprocess.run(command, cwd=self.project, env=environment, capture_output=True, text=True)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def build(self, **settings):
        return self.run_here("cargo", "build", "--offline", "--locked", "--verbose", "--color=never", **settings)

    def run_example(self, **settings):
        return self.run_here("target/debug/ptxgen-example", LD_LIBRARY_PATH=arguments.simulator, **settings)

    def edit(self, file, old, new):
        text = (self.project / file).read_text()
        self.assertIn(old, text)
        (self.project / file).write_text(text.replace(old, new))

    def test_it_finds_ptxgen_on_the_path_and_runs_on_each_card_with_nothing_installed(self):
        self.assertNotIn("warning", self.build(PATH=f"{self.prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"))
        shutil.rmtree(self.prefix)
        shutil.rmtree(self.project / "target/debug/build")
        for capability in ("75", "80", "90"):
            output = self.run_example(PTXGEN_SIM_CAPABILITY=capability)
            self.assertIn(f"match the CPU on ptxgen simulator (sm_{capability})", output)

    def test_it_follows_the_spec_and_notices_a_wrong_result(self):
        self.build(PTXGEN_PREFIX=self.prefix)
        self.assertIn("Fresh ptxgen-example", self.build(PTXGEN_PREFIX=self.prefix))
        self.edit("model.json", '"input": "f32"', '"input": "f32", "output": "bf16"')
        self.build(PTXGEN_PREFIX=self.prefix)
        self.assertIn("error: y[0, 0] is", self.run_example(status=1))
        self.edit("model.json", '"k": 512', '"k": 500')
        self.assertIn("/kernels/0/k", self.build(status=101, PTXGEN_PREFIX=self.prefix))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ptxgen")
    parser.add_argument("runtime", help="libptxgen_runtime.a")
    parser.add_argument("simulator", help="the folder of the simulated libcuda.so.1")
    arguments = parser.parse_args()
    if not shutil.which("cargo"):
        print("skipped: there is no cargo")
        sys.exit(SKIPPED)
    unittest.main(argv=sys.argv[:1])
