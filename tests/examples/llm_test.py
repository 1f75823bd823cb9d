"""Runs docs/examples/llm on a tiny random Llama, on the GPU or else in the simulator, and holds it against NumPy.

Takes ptxgen, the example's program and the simulated driver's folder.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SKIPPED = 77
try:
    import gguf
    import numpy
except ImportError as error:
    print(f"skipped: there is no {error.name}")
    sys.exit(SKIPPED)

PTXGEN, DECODE, SIMULATOR = sys.argv[1:]
DESCRIBE = Path(__file__).resolve().parents[2] / "docs/examples/llm/describe.py"
LAYERS, WIDTH, HEADS, KV_HEADS, HEAD_DIM, TOKENS, CONTEXT = 2, 256, 4, 2, 64, 96, 12
THETA, EPSILON, PROMPT = 500.0, 1e-5, [5, 90, 17, 5]
TOLERANCE = 0.01  # Of the range of a position's logits.
Type = gguf.GGMLQuantizationType


def with_a_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return os.environ | {"LD_LIBRARY_PATH": SIMULATOR}
    return os.environ


def random_tensors(tied):
    """Gives each one's bytes and type."""
    random = numpy.random.default_rng(int(tied))

    def floats(count, low, high):
        return random.uniform(low, high, count).astype(numpy.float32), Type.F32

    def matrix(kind, n, k):
        if kind != Type.Q4_K:
            return gguf.quantize(random.normal(0, 1.5 / k**0.5, (n, k)).astype(numpy.float32), kind), kind
        # The package cannot quantise to this type, but any bytes are valid once the f16 scales are.
        blocks = random.integers(256, size=(n, k // 256, 144), dtype=numpy.uint8)
        blocks.view(numpy.float16)[..., :2] = 2e-4, 15e-4
        return blocks.reshape(n, -1), kind

    tensors = {"token_embd": matrix(Type.Q8_0, TOKENS, WIDTH), "output_norm": floats(WIDTH, 0.5, 1.5)}
    if not tied:
        tensors |= {"output": matrix(Type.F16, TOKENS, WIDTH), "rope_freqs": floats(HEAD_DIM // 2, 1, 4)}
    for layer in range(LAYERS):
        mixed = Type.Q5_0 if layer else Type.Q4_K
        block = {
            "attn_norm": floats(WIDTH, 0.5, 1.5),
            "attn_q": matrix(Type.Q4_K, HEADS * HEAD_DIM, WIDTH),
            "attn_k": matrix(Type.Q4_0, KV_HEADS * HEAD_DIM, WIDTH),
            "attn_v": matrix(mixed, KV_HEADS * HEAD_DIM, WIDTH),
            "attn_output": matrix(Type.Q4_K, WIDTH, HEADS * HEAD_DIM),
            "ffn_norm": floats(WIDTH, 0.5, 1.5),
            "ffn_gate": matrix(Type.Q4_K, 2 * WIDTH, WIDTH),
            "ffn_up": matrix(Type.Q4_K, 2 * WIDTH, WIDTH),
            "ffn_down": matrix(mixed, WIDTH, 2 * WIDTH),
        }
        tensors |= {f"blk.{layer}.{name}": tensor for name, tensor in block.items()}
    return tensors


def write_model(path, tensors):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_rope_freq_base(THETA)
    for name, (data, kind) in tensors.items():
        writer.add_tensor(f"{name}.weight", data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def reference_logits(tensors, tokens):
    w = {name: gguf.dequantize(*tensor).astype(float) for name, tensor in tensors.items()}
    frequencies = THETA ** (-numpy.arange(0, HEAD_DIM, 2) / HEAD_DIM) / w.get("rope_freqs", 1)
    turns = numpy.exp(1j * numpy.outer(range(len(tokens)), frequencies))[:, None]

    def norm(x, name):
        return x / numpy.sqrt((x * x).mean(axis=1, keepdims=True) + EPSILON) * w[name]

    def heads(x, name):
        y = (x @ w[name].T).reshape(len(x), -1, HEAD_DIM)
        return y.repeat(HEADS // y.shape[1], axis=1)

    x = w["token_embd"][tokens]
    for block in (f"blk.{layer}." for layer in range(LAYERS)):
        q, k, v = (heads(norm(x, block + "attn_norm"), block + "attn_" + part) for part in "qkv")
        q, k = ((part.view(complex) * turns).view(float) for part in (q, k))
        weights = numpy.tril(numpy.exp(numpy.einsum("shd,thd->hst", q, k) / HEAD_DIM**0.5))
        mixed = numpy.einsum("hst,thd->shd", weights / weights.sum(axis=2, keepdims=True), v)
        x = x + mixed.reshape(len(x), -1) @ w[block + "attn_output"].T
        gate, up = (norm(x, block + "ffn_norm") @ w[block + part].T for part in ("ffn_gate", "ffn_up"))
        x = x + (gate / (1 + numpy.exp(-gate)) * up) @ w[block + "ffn_down"].T
    return norm(x, "output_norm") @ w.get("output", w["token_embd"]).T


def largest_error(tensors, chosen):
    """How far a chosen token's logit is from the reference's for it, or from its largest."""
    tokens, logits = [int(token) for token, _ in chosen], numpy.array([float(logit) for _, logit in chosen])
    rows = reference_logits(tensors, PROMPT + tokens[:-1])[-len(tokens) :]
    errors = numpy.maximum(abs(rows[range(len(rows)), tokens] - logits), abs(rows.max(axis=1) - logits))
    return (errors / numpy.ptp(rows, axis=1)).max()


class LlmTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model = self.folder / "tiny.gguf"

    def describe(self, tensors):
        write_model(self.model, tensors)
        command = [sys.executable, "-B", DESCRIBE, self.model, self.folder, "--context", str(CONTEXT)]
        return subprocess.run(command, capture_output=True, text=True)

    def generate(self, tensors, target):
        self.assertEqual(self.describe(tensors).stderr, "")
        spec = self.folder / "llama.json"
        subprocess.run([PTXGEN, "generate", spec, "-o", self.folder, "--target", target], check=True)

    def decode(self, *numbers):
        command = [DECODE, self.model, self.folder, *map(str, numbers)]
        return subprocess.run(command, capture_output=True, text=True, env=with_a_driver())

    def test_it_agrees_with_dequantised_weights_until_the_cache_is_full(self):
        count = CONTEXT - len(PROMPT) + 1
        for tied, target in ((False, "sm_90"), (True, "sm_80")):
            with self.subTest(target):
                tensors = random_tensors(tied)
                self.generate(tensors, target)
                run = self.decode(count, *PROMPT)
                chosen = [line.split() for line in run.stdout.splitlines()]
                self.assertEqual((run.returncode, len(chosen)), (0, count), run.stderr)
                self.assertLess(largest_error(tensors, chosen), TOLERANCE)

                keys, kind = tensors["blk.1.attn_k"]
                self.assertGreater(largest_error(tensors | {"blk.1.attn_k": (keys[::-1], kind)}, chosen), TOLERANCE)

    def test_it_refuses_what_it_cannot_decode(self):
        tensors = random_tensors(tied=True)
        self.assertIn("no use for more.weight", self.describe(tensors | {"more": tensors["output_norm"]}).stderr)
        self.generate(tensors, "sm_80")
        self.assertIn("a token must be from 0 to 95, not 96", self.decode(1, TOKENS).stderr)
        self.assertIn("COUNT must be from 0 to 12, not 13", self.decode(CONTEXT + 1, 0).stderr)
        os.truncate(self.model, 10000)
        self.assertIn("ends before token_embd.weight", self.decode(1, 0).stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
