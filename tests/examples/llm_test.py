"""Runs docs/examples/llm on a tiny random GPT-2, on the GPU or else in the simulator.

Takes ptxgen, libptxgen_runtime.so and the simulated libcuda.so.1.
"""

import ctypes
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

SKIPPED = 77
EXAMPLES = Path(__file__).resolve().parents[2] / "docs/examples"
sys.dont_write_bytecode = True
sys.path[:0] = [str(EXAMPLES / folder) for folder in (".", "llm", "pytorch")]

try:
    import gguf
    import numpy
    import tokenizers
    import torch
except ImportError as error:
    print(f"skipped: there is no {error.name}")
    sys.exit(SKIPPED)

import generate  # noqa: E402
import loader  # noqa: E402
import simulated_torch  # noqa: E402
from checkpoint import Checkpoint  # noqa: E402

PTXGEN, RUNTIME, SIMULATOR = sys.argv[1:]
LAYERS, WIDTH, CONTEXT = 2, 256, 32
Type = gguf.GGMLQuantizationType


def write_model(path):
    random = numpy.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_block_count(LAYERS)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_head_count(4)
    writer.add_layer_norm_eps(1e-5)
    tokens = [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "he"]
    writer.add_token_list(tokens)
    writer.add_token_merges(["h e"])

    def add_floats(name, *shape):
        writer.add_tensor(name, random.standard_normal(shape, numpy.float32))

    def add_blocks(name, kind, n, k):
        """The package cannot quantise to these types, but any bytes are valid once the f16 scales are."""
        weights, size = gguf.GGML_QUANT_SIZES[kind]
        blocks = random.integers(256, size=(n, k // weights, size), dtype=numpy.uint8)
        if kind == Type.Q6_K:
            blocks.view(numpy.float16)[..., -1] = 5e-5
        else:
            blocks.view(numpy.float16)[..., :2] = 2e-4, 15e-4
        writer.add_tensor(name, blocks.reshape(n, -1), raw_dtype=kind)

    add_blocks("token_embd.weight", Type.Q6_K, len(tokens), WIDTH)
    add_floats("position_embd.weight", CONTEXT, WIDTH)
    norms = ["output_norm"]
    for layer in range(LAYERS):
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
        mixed = Type.Q6_K if layer else Type.Q4_K
        for name, kind, n, k in [
            ("attn_qkv", mixed, 3 * WIDTH, WIDTH),
            ("attn_output", Type.Q4_K, WIDTH, WIDTH),
            ("ffn_up", Type.Q4_K, 3 * WIDTH, WIDTH),
            ("ffn_down", mixed, WIDTH, 3 * WIDTH),
        ]:
            add_blocks(f"blk.{layer}.{name}.weight", kind, n, k)
            add_floats(f"blk.{layer}.{name}.bias", n)
    for norm in norms:
        add_floats(f"{norm}.weight", WIDTH)
        add_floats(f"{norm}.bias", WIDTH)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LlmTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.model, spec, cls.bundle = folder / "tiny.gguf", folder / "tiny.json", folder / "tiny"
        write_model(cls.model)
        subprocess.run([PTXGEN, "import", cls.model, "-o", spec, "--input", "f32", "--max-m", "4"], check=True)
        subprocess.run([PTXGEN, "generate", spec, "-o", folder], check=True)
        if not torch.cuda.is_available():
            ctypes.CDLL(SIMULATOR)  # From now on it answers to the driver's name.
            simulated_torch.install(loader.Gpu())
            generate.DEVICE = "cpu"

    def run_example(self):
        """The prompt has more tokens than one launch takes."""
        options = ["--runtime", RUNTIME, "--prompt", "the end", "--tokens", "4"]
        with mock.patch("sys.argv", ["generate.py", str(self.model), str(self.bundle), *options]):
            generate.main()

    def test_it_agrees_with_dequantised_weights(self):
        self.run_example()

    def test_it_fails_if_the_kernels_are_given_wrong_weights(self):
        stored = Checkpoint.stored
        for wrong in ("blk.1.ffn_down.weight", "token_embd.weight"):

            def with_rows_shifted(checkpoint, name, wrong=wrong):
                return stored(checkpoint, name).roll(int(name == wrong), dims=0)

            with self.subTest(wrong), mock.patch.object(Checkpoint, "stored", with_rows_shifted):
                with self.assertRaisesRegex(SystemExit, "disagree"):
                    self.run_example()


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
