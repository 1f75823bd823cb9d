"""Writes small models with the packages that real ones are written with, and runs the program named by $PTXGEN."""

import json
import math
import os
import resource
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

try:
    import gguf
    import ml_dtypes
    import numpy as np
    from safetensors.numpy import save_file
except ImportError as error:
    print(f"skipped: needs Python's {error.name}, which ./dev test installs")
    sys.exit(77)

PTXGEN = Path(os.environ["PTXGEN"]).resolve()
MEMORY_CAP = 2_000_000_000
RANDOM = np.random.default_rng(0)
BF16, E4M3, UE8M0 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu


def floats(*shape, dtype=BF16):
    return RANDOM.uniform(0.01, 0.1, shape).astype(dtype)


def powers(*shape, dtype=UE8M0):
    return RANDOM.integers(115, 125, shape, np.uint8).view(dtype)


def nibbles(*shape, dtype=np.int8):
    return RANDOM.integers(0, 256, shape, np.uint8).view(dtype)


def byte_shape(kind, shape):
    return gguf.quant_shape_to_byte_shape(shape, gguf.GGMLQuantizationType[kind])


def blocks(kind, *shape):
    """A GGUF tensor. Bytes below 0x30 make small, finite floats wherever they fall."""
    return kind, RANDOM.integers(0, 0x30, byte_shape(kind, shape), np.uint8)


def fp8(stem, n, k, block=128):
    return {f"{stem}.weight": floats(n, k, dtype=E4M3), f"{stem}.scale": powers(-(-n // block), -(-k // block))}


def fp4(stem, n, k):
    return {f"{stem}.weight": nibbles(n, k // 2), f"{stem}.scale": powers(n, k // 32)}


def small_v4(experts=12):
    """The tensors and the config of a model with DeepSeek-V4's names."""
    tensors = {"embed.weight": floats(40, 128), "head.weight": floats(40, 128), "norm.weight": floats(128)}
    for layer in ("layers.0", "layers.1"):
        tensors |= fp8(f"{layer}.attn.wq_b", 256, 128) | fp8(f"{layer}.attn.wo_a", 256, 128)
        tensors |= {f"{layer}.ffn.gate.weight": floats(experts, 128), f"{layer}.ffn.gate.bias": floats(experts)}
        for expert in range(experts):
            stem = f"{layer}.ffn.experts.{expert}"
            tensors |= fp4(f"{stem}.w1", 64, 128) | fp4(f"{stem}.w3", 64, 128) | fp4(f"{stem}.w2", 128, 64)
    return tensors, {"num_experts_per_tok": 2, "o_groups": 2, "swiglu_limit": 10.0, "num_attention_heads": 2}


def small_gpt_oss():
    stem = "model.layers.0.mlp.experts"
    tensors = {}
    for name, n, k in [(f"{stem}.gate_up_proj", 192, 64), (f"{stem}.down_proj", 64, 96)]:
        tensors[f"{name}_blocks"] = nibbles(3, n, k // 32, 16, dtype=np.uint8)
        tensors[f"{name}_scales"] = powers(3, n, k // 32, dtype=np.uint8)
        tensors[f"{name}_bias"] = floats(3, n)
    return tensors, {"experts_per_token": 2, "swiglu_limit": 7.0}


def safetensors_header(header):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text


def write_hollow_safetensors(path, tensors):
    """From a dtype and a shape for each name. The data is a hole in the file."""
    header, end = {}, 0
    for name, (dtype, *shape) in tensors.items():
        start, end = end, end + math.prod(shape) * {"F32": 4, "BF16": 2}.get(dtype, 1)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    os.truncate(path, path.write_bytes(safetensors_header(header)) + end)


def cap_memory():
    if "PTXGEN_SANITIZED" not in os.environ:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


class ModelTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.spec = self.folder / "spec.json"

    def write_gguf(self, tensors, settings=None, **options):
        """Gives the paths of its parts."""
        writer = gguf.GGUFWriter(self.folder / "model.gguf", "llama", **options)
        writer.add_token_list(["a", "bc"])
        for key, value in (settings or {}).items():
            add = writer.add_array if isinstance(value, list) else writer.add_uint32
            add(key if key.startswith("comfy.") else f"llama.{key}", value)
        for name, (kind, data) in tensors.items():
            writer.add_tensor(name, data, raw_dtype=gguf.GGMLQuantizationType[kind])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return writer.format_shard_names(writer.path)

    def write_checkpoint(self, tensors, config=None, shards=1):
        """Gives a new folder. Neighbours go to different shards, so that scales are parted from their weights."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        files = [f"model-{i + 1:05}-of-{shards:05}" if shards > 1 else "model" for i in range(shards)]
        weight_map = {}
        for i, file in enumerate(files):
            own = dict(list(tensors.items())[i::shards])
            save_file(own, folder / f"{file}.safetensors", metadata={"format": "pt"})
            weight_map |= dict.fromkeys(own, f"{file}.safetensors")
        if shards > 1:
            (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))
        if config is not None:
            (folder / "config.json").write_text(json.dumps(config))
        return folder

    def ptxgen(self, *arguments, status=0):
        """Gives what it printed. `import` always runs under the memory cap."""
        cap = cap_memory if arguments[0] == "import" else None
        result = subprocess.run([PTXGEN, *map(str, arguments)], capture_output=True, preexec_fn=cap, check=False)
        self.assertEqual(result.returncode, status, result.stdout[-2000:] + result.stderr)
        self.assertNotRegex(result.stdout + result.stderr, rb"[^\n -~]")
        return (result.stderr if status == 2 else result.stdout).decode()

    def imported(self, model, *options, status=0):
        """Gives the kernels by name, and keeps what was printed in `report`."""
        self.report = self.ptxgen("import", model, "-o", self.spec, *options, status=status)
        return {kernel["name"]: kernel for kernel in json.loads(self.spec.read_bytes())["kernels"]}

    def served(self, model, *options, status=0):
        """Gives the kernel of each tensor that has one."""
        kernels = self.imported(model, *options, status=status).values()
        return {name: kernel for kernel in kernels for name in kernel["tensors"]}

    def assert_left_out(self, name, words):
        """By the last import."""
        self.assertNotIn(json.dumps(name), self.spec.read_text())
        [line] = [line for line in self.report.splitlines() if line.startswith(f"skipped {json.dumps(name)}")]
        self.assertIn(words, line.partition(": ")[2])

    def assert_share(self, percent):
        self.assertEqual(self.report.splitlines()[-1], f"served {percent:.1f}% of the linears' bytes")

    def assert_refused(self, words, model, *options):
        self.spec.unlink(missing_ok=True)
        self.assertIn(words, self.ptxgen("import", model, "-o", self.spec, *options, status=2))
        self.assertFalse(self.spec.exists())

    def assert_has(self, kernel, **keys):
        self.assertEqual({key: kernel.get(key) for key in keys}, keys)
