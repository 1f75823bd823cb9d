"""Holds llama.cpp's logits for tiny models on the back end against those on its CPU.

Takes the folder of llama.cpp's build, and the program llama_logits.
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy
from tiny_models import ARCHITECTURES, TOKENS, write_model

LLAMA, LOGITS = sys.argv[1:3]
TOLERANCE = 0.02  # Of the length of a token's logits.
ALL = 99  # As a number of layers.


def run(architecture, gpu_layers, unified=False, devices=1):
    environment = os.environ | {"PTXGEN_SIM_DEVICES": str(devices)}
    if not devices:
        del environment["GGML_BACKEND_PATH"]
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.gguf")
        write_model(model, architecture, decoded=gpu_layers < ALL)
        command = [LOGITS, LLAMA, model, str(gpu_layers), str(int(unified))]
        result = subprocess.run(command, env=environment, capture_output=True)
    log = result.stderr.decode(errors="replace")
    assert result.returncode == 0, log[-3000:]
    return numpy.frombuffer(result.stdout, numpy.float32).reshape(-1, TOKENS), log


def splits(log):
    """The parts of a graph that run on one device each. The CPU looks the tokens up."""
    return {int(count) for count in re.findall(r"splits = (\d+)", log)}


class Models(unittest.TestCase):
    def check(self, architecture, gpu_layers=ALL, unified=False, devices=1):
        expected, _ = run(architecture, 0, unified, devices=0)
        found, log = run(architecture, gpu_layers, unified, devices)
        self.assertEqual(found.shape, (13, TOKENS))
        distances = numpy.linalg.norm(found - expected, axis=1) / numpy.linalg.norm(expected, axis=1)
        self.assertLess(distances.max(), TOLERANCE, distances)
        return log

    def test_each_runs_wholly_on_the_device_and_other_sizes_need_no_new_kernel(self):
        for architecture in ARCHITECTURES:
            with self.subTest(architecture):
                log = self.check(architecture)
                self.assertEqual(splits(log), {2})
                first, other_sizes, _ = log.split("phase: ")
                self.assertIn("new kernel", first)
                self.assertNotIn("reallocation", other_sizes)
                self.assertEqual(re.findall("new kernel.*", other_sizes), [])

    def test_sequences_may_share_a_cache(self):
        self.assertEqual(splits(self.check("llama", unified=True)), {2})

    def test_a_layer_is_fused(self):
        kernels = re.findall(r'new kernel {"op": "(\w+)"(.*)', run("qwen3moe", ALL)[1].split("phase: ")[0])
        self.assertFalse({"softmax", "scatter"} & {op for op, _ in kernels})
        for op, keys in [
            ("linears", ["norm"]),
            ("rope", ["norm", "v_slots"]),
            ("linear", ["gate"]),
            ("linear", ["combine"]),
        ]:
            self.assertTrue(any(op == found and all(f'"{key}"' in text for key in keys) for found, text in kernels), op)

    def test_two_devices_share_the_layers(self):
        log = self.check("qwen3", devices=2)
        self.assertRegex(log, "PTXGEN0 model buffer")
        self.assertRegex(log, "PTXGEN1 model buffer")

    def test_some_layers_stay_on_the_host(self):
        self.assertGreater(max(splits(self.check("llama", gpu_layers=2))), 2)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
