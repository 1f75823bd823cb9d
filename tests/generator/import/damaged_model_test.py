"""`ptxgen import` refuses truncated and lying files with status 2, within its memory cap."""

import json
import os
import random
import struct
import subprocess
import unittest

from models import PTXGEN, ModelTest, blocks, cap_memory, floats, fp8, powers, safetensors_header

U8, U32, STRING, ARRAY, Q4_K = 0, 4, 8, 9, 12
HUGE = 2**63


def text(data):
    return struct.pack("<Q", len(data)) + data


def start(tensors, keys, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, keys)


def key(name, kind, value):
    return start(0, 1) + text(name) + struct.pack("<I", kind) + value


def tensor(shape=(256, 2), kind=Q4_K, offset=0, name=b"w"):
    return text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset)


def entry(shape=(2, 4), offsets=(0, 16), dtype="BF16"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


class DamagedModelTest(ModelTest):
    def file(self, name, data, hole=0):
        path = self.folder / name
        os.truncate(path, path.write_bytes(data) + hole)
        return path

    def sound_files(self):
        """In each, the last tensor ends with the file."""
        [model] = self.write_gguf({"a.weight": blocks("Q4_K", 2, 256)}, {"expert_used_count": 2})
        return model, self.write_checkpoint(fp8("a", 4, 8)) / "model.safetensors"

    def test_a_file_that_is_cut_anywhere(self):
        for model in self.sound_files():
            self.imported(model)
            size = model.stat().st_size
            for length in [size - 1, *range(min(size, 256) - 2, 0, -3), 0]:
                with self.subTest(model=model.name, length=length):
                    os.truncate(model, length)
                    self.assert_refused(f"{model}: " if length < 4 else "truncated", model)

    def test_a_changed_byte_never_crashes(self):
        chance = random.Random(0)
        for model in self.sound_files():
            sound = model.read_bytes()
            statuses = set()
            for _ in range(100):
                data = bytearray(sound)
                data[chance.randrange(min(len(data), 224))] = chance.choice(b'\x00\x01\x7f\x80\xff"\\9-')
                model.write_bytes(data)
                command = [PTXGEN, "import", model, "-o", self.spec]
                statuses.add(
                    subprocess.run(command, capture_output=True, preexec_fn=cap_memory, check=False).returncode
                )
            self.assertEqual(statuses, {0, 2})

    def test_gguf_headers_that_lie(self):
        for data, words in [
            (b"GGML", 'does not begin with "GGUF"'),
            (start(0, 0, version=4), "version 4 is unknown"),
            (start(0, 0, version=3 << 24), "big-endian"),
            (start(HUGE, 0), f"{HUGE} tensors would run past"),
            (start(0, HUGE), f"{HUGE} keys would run past"),
            (start(10**7, 0), "more than the limit of 400000 tensors"),
            (start(0, 10**7), "has no name"),
            (start(0, 1) + struct.pack("<Q", 2**29), "a name of 536870912 bytes is above the limit"),
            (key(b"k", STRING, struct.pack("<Q", 2**29)), "past a header's limit of 256 MiB"),
            (key(b"k", ARRAY, struct.pack("<IQ", U32, 2**62)), f"{2**62} values would run past"),
            (key(b"k", ARRAY, struct.pack("<IQ", ARRAY, 1) * 10_000), "nested more than 64 levels"),
            (key(b"k", 13, b""), "13 is no type"),
            (key(b"general.alignment", U8, b"\0"), "not a power of two"),
            (key(b"split.count", U8, b"\2"), "its header makes it part 1 of 2"),
            (start(1, 0) + tensor(shape=[256] * 5), "has 5 axes"),
            (start(1, 0) + tensor(shape=[2**32] * 3), "overflows"),
            (start(1, 0) + tensor(shape=[100, 256]), "no whole blocks of Q4_K"),
            (start(1, 0) + tensor(shape=[256, 2**24]), "past the end"),
            (start(1, 0) + tensor(kind=999), "type 999 is unknown"),
            (start(1, 0) + tensor(kind=999, offset=2**40), "past the end"),
            (start(1, 0) + tensor(offset=2**64 - 32), "past the end"),
            (start(1, 0) + tensor(offset=4), "no multiple of 32"),
            (start(2, 0) + tensor() + tensor(name=b"v", offset=256), "overlap"),
            (start(2, 0) + tensor() + tensor(offset=512), 'two tensors are named "w"'),
        ]:
            with self.subTest(words):
                self.assert_refused(words, self.file("model.gguf", data, hole=2**30))

    def test_safetensors_headers_that_lie(self):
        for header, words in [
            ({"w": entry(offsets=(0, 15))}, "takes 16 bytes, but its data_offsets are 0 and 15"),
            ({"w": entry(offsets=(16, 0))}, "data_offsets are 16 and 0"),
            ({"w": entry(offsets=(HUGE, HUGE + 16))}, "past the end"),
            ({"w": entry(shape=(2**40, 2**40))}, "overflows"),
            ({"w": entry(shape=(-2, -4))}, "expected a whole number"),
            ({"w": entry(shape=(2.5, 4))}, "expected a whole number"),
            ({"w": entry(shape=[1] * 10_000)}, "more than 64 numbers"),
            ({"w.weight": entry(dtype="F7")}, '"F7" is unknown'),
            (b'{"w": {"dtype": "F16", "dtype": "F32"}}', 'repeats the key "dtype"'),
            (b'{"w\xff": 1}', "not JSON: invalid string: ill-formed UTF-8 byte"),
            (b'{"w": 1e999}', "a number is too large"),
            (b'{"w": Nan}', 'found "Nan" where the JSON needs a value'),
            ({"w": {"dtype": "BF16"}}, "needs a"),
            ({"w": entry(), "v": entry(offsets=(8, 24))}, "overlap"),
            ({"w" * 70_000: entry()}, "a name is longer than"),
            (b'{"__metadata__": ' + b"[" * 100_000, "nested more than 64 levels"),
            (b'{"w": {"dtype": "BF16"', "past its stated length"),
            (b"{}{}", "goes on after"),
        ]:
            with self.subTest(words):
                self.assert_refused(words, self.file("model.safetensors", safetensors_header(header), hole=2**30))
        for length, words in [(HUGE, "above the limit of 256 MiB"), (2**28, "where the JSON needs")]:
            self.assert_refused(words, self.file("model.safetensors", struct.pack("<Q", length) + b"{", hole=2**30))
        self.assert_refused("git lfs pull", self.file("model.safetensors", b"version https://git-lfs"))
        self.assert_refused("python3 -m ptxgen.onnx", self.file("model.onnx", b"\x08\x0a\x12\x07pytorch"))

    def test_names_that_would_fill_the_memory(self):
        names = (b"%05d" % i + b"x" * 60_000 for i in range(900))
        data = start(900, 0) + b"".join(tensor(shape=[0], name=name) for name in names)
        self.assert_refused("more than the limit of 32 MiB of names", self.file("model.gguf", data))

    @unittest.skipIf("PTXGEN_SANITIZED" in os.environ, "there is no cap on memory")
    def test_models_at_the_limits_fit_in_the_memory(self):
        def model(count, name, shape):
            f16, step = 1, 2**21
            tensors = (tensor(shape(i), f16, i * step, name % i) for i in range(count))
            return self.file("model.gguf", start(count, 0) + b"".join(tensors), hole=(count + 1) * step)

        # Each tensor is a stack of its own, and has as long a name as all can have.
        name = b"%06d" + b"\1" * 3 + b"x" * 53 + b".experts.0.w1.weight"
        kernels = self.imported(model(400_000, name, lambda i: (1 + i % 100, 1 + i // 100 % 100)), "--top-k", 1)
        self.assertEqual(len(kernels), 10_000)
        self.assertEqual(sum(len(kernel["tensors"]) for kernel in kernels.values()), 400_000)
        self.assert_refused(
            "limit of 10000 kernels", model(400_000, name, lambda i: (1 + i % 800, 1 + i // 800)), "--top-k", 1
        )
        self.assert_refused("or shapes", model(400_000, name, lambda i: (1, 1024 + i)), "--tp", 1024, "--top-k", 1)
        self.assert_refused("limit of 48 MiB", model(2400, b"%d" + b"\1" * 10_000 + b".weight", lambda _: (1, 1)))

    def test_values_that_would_fill_the_memory(self):
        header = safetensors_header(b'{"__metadata__": [' + b"0," * 5_000_000 + b"0]}")
        self.assert_refused("more than the limit of 5000000 values", self.file("model.safetensors", header))
        header = safetensors_header(b'{"__metadata__": "' + b"a" * 101 * 2**20 + b'"}')
        self.assert_refused("longer than the limit of 100 MiB", self.file("model.safetensors", header))

    def test_shards_that_would_fill_the_memory(self):
        shards = {str(i): self.file(f"{i}.safetensors", b"").name for i in range(10_001)}
        index = self.file("index.json", json.dumps({"weight_map": shards}).encode())
        for model in (self.folder, index, self.file("model-00001-of-10001.gguf", b"")):
            self.assert_refused("more than the limit of 10000 shards", model)

    def test_an_index_that_lies(self):
        model = self.write_checkpoint({"a.weight": floats(2, 4), "b.weight": floats(2, 4)}, shards=2)
        index = model / "model.safetensors.index.json"
        first, second = sorted(model.glob("*.safetensors"))
        for weight_map, words in [
            ({"b.weight": first.name}, '"b.weight" is missing from its shard'),
            ({"a.weight": "gone.safetensors"}, 'the shard "gone.safetensors" is missing'),
            ({"a.weight": f"../{model.name}/{first.name}"}, "not the name of a file in this folder"),
            ({"a.weight": str(first)}, "not the name of a file in this folder"),
            ({}, "no index"),
        ]:
            with self.subTest(words):
                index.write_text(json.dumps({"weight_map": weight_map}))
                self.assert_refused(words, model)
        index.unlink()
        second.unlink()
        self.assert_refused("part 2 of 2 is missing", model)

    def test_a_config_that_lies(self):
        for config, words in [
            ({"o_groups": -1}, '"o_groups" has -1'),
            ({"swiglu_limit": float("nan")}, "must be finite"),
            ({"quantization_config": {"weight_block_size": [0, 1]}}, "two positive sizes"),
            ({"quantization_config": {"weight_block_size": [2, 2]}}, "config.json gives blocks of 2 x 2"),
            ([], "config.json: found a JSON array; expected an object"),
        ]:
            with self.subTest(words):
                self.assert_refused(words, self.write_checkpoint(fp8("a", 64, 96) | {"a.scale": powers(64, 3)}, config))

    def test_what_is_no_model(self):
        self.assert_refused("has no .safetensors or .gguf file", self.folder)
        self.assert_refused("cannot read", self.folder / "absent.gguf")
        os.mkfifo(self.folder / "pipe")
        self.assert_refused("not a regular file", self.folder / "pipe")


if __name__ == "__main__":
    unittest.main()
