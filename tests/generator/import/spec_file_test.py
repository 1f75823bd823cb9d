"""Neither `ptxgen import` nor `ptxgen run` loses a file."""

import json
import os
import subprocess
import unittest

from models import PTXGEN, ModelTest, floats


class SpecFileTest(ModelTest):
    def setUp(self):
        super().setUp()
        self.model = self.write_checkpoint({"lm_head.weight": floats(2, 8)})

    def test_its_own_spec_and_an_empty_file_are_replaced(self):
        self.spec.touch()
        for rows in (1, 2):
            self.assert_has(self.imported(self.model, "--max-m", rows)["bf16_2x8"], m={"max": rows})

    def test_any_other_is_kept_unless_forced(self):
        self.imported(self.model)
        own = self.spec.read_text()
        edits = [own + "// mine\n", "// mine\n" + own, own.replace("4096", "4095"), own.replace(": 1,", ": 1.0,", 1)]
        for text in [*edits, own[:20], "notes"]:
            self.spec.write_text(text)
            self.assertIn("--force", self.ptxgen("import", self.model, "-o", self.spec, status=2))
            self.assertEqual(self.spec.read_text(), text)
            self.imported(self.model, "--force")
            self.assertEqual(self.spec.read_text(), own)

    def test_force_spares_the_model(self):
        own = self.model / "model.safetensors"
        self.assertIn("part of the model", self.ptxgen("import", self.model, "-o", own, "--force", status=2))

    def test_it_is_written_though_nobody_reads_the_report(self):
        model = self.write_checkpoint({f"bare{i}": floats(2, 2) for i in range(2000)} | {"a.weight": floats(2, 8)})
        reader, writer = os.pipe()
        os.close(reader)
        subprocess.run([PTXGEN, "import", model, "-o", self.spec], stdout=writer, check=False)
        os.close(writer)
        self.assertEqual(json.loads(self.spec.read_text())["kernels"][0]["tensors"], ["a.weight"])

    def test_standard_output_gets_the_spec_alone(self):
        self.imported(self.model)
        self.assertEqual(self.ptxgen("import", self.model, "-o", "/dev/stdout"), self.spec.read_text())

    def run_arguments(self, output):
        """y is two bf16 zeros."""
        self.imported(self.model, "--max-m", 1)
        for name, size in [("w", 32), ("x", 16)]:
            (self.folder / name).write_bytes(bytes(size))
        inputs = ["--in", f"w={self.folder}/w", "--in", f"x={self.folder}/x"]
        return [
            "run",
            self.spec,
            "--kernel",
            "bf16_2x8",
            "--set",
            "m=1",
            "--device",
            "sim",
            *inputs,
            "--out",
            f"y={output}",
        ]

    def test_run_adds_to_a_log(self):
        log = self.folder / "log"
        for output in ("/dev/stdout", log, "/dev/fd/{}"):
            log.write_bytes(b"earlier")
            with log.open("ab") as file:
                command = [PTXGEN, *self.run_arguments(str(output).format(file.fileno()))]
                stdout = None if "{" in str(output) else file
                subprocess.run(command, stdout=stdout, stderr=subprocess.DEVNULL, pass_fds=[file.fileno()], check=True)
            self.assertEqual(log.read_bytes(), b"earlier" + bytes(4))

    def test_run_spares_the_tuning_file(self):
        tuning = self.folder / "spec.tuning.json"
        self.assertIn("taken for the spec's tuning file", self.ptxgen(*self.run_arguments(tuning), status=2))
        self.assertFalse(tuning.exists())
        tuning.write_text(text := '{"version": 1, "entries": []}')
        (self.folder / "link").symlink_to(tuning)
        for output in (tuning, self.folder / "link"):
            self.assertIn("--out y would replace", self.ptxgen(*self.run_arguments(output), status=2))
        self.assertEqual(tuning.read_text(), text)


if __name__ == "__main__":
    unittest.main()
