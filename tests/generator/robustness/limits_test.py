"""Input beyond a limit is refused by that limit's name in 1 GB of address space, however much else it holds."""

import json
import os
import resource
import struct
import unittest

from project import ProjectTest, quantize, spec_of

SPEC_BYTES = 64 << 20
ROOM = SPEC_BYTES - 4096
LINEAR = {"name": "k", "op": "linear", "weight": "f16", "m": 1, "n": 1, "k": 1, "input": "f16"}


def cap_memory():
    # A sanitizer reserves terabytes.
    if "PTXGEN_SANITIZED" not in os.environ:
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))


def einsum(equation, shapes, **keys):
    return {"name": "k", "op": "einsum", "equation": equation, "dtype": "f32", "shapes": shapes, **keys}


def filled(item):
    """As many as fit in a spec."""
    return item * (ROOM // len(item))


class Limits(ProjectTest):
    def assert_refused(self, words, *arguments):
        message = self.ptxgen(*arguments, "-o", "out", status=2, preexec_fn=cap_memory)
        self.assertIn(words, message)
        self.assertLess(len(message), 2000)
        self.assertFalse(self.out.exists())

    def assert_spec_refused(self, words, text):
        self.assert_refused(words, "generate", self.write("s.json", text))

    def test_bytes(self):
        largest = spec_of(quantize("k")).ljust(SPEC_BYTES)
        self.ptxgen("explain", self.write("s.json", largest), preexec_fn=cap_memory)
        self.assert_spec_refused("the limit of 64 MiB", largest + " ")
        for name in ("s.tuning.json", "s.json"):
            self.write("s.json", spec_of(quantize("k")))
            os.truncate(self.write(name, "{"), 2**34)
            self.assert_refused(f"{name}: larger than the limit of 64 MiB", "generate", "s.json")

    def test_nesting(self):
        for text in (filled("["), '{"a":' * 100_000):
            self.assert_spec_refused("more than 64 levels", text)

    def test_kernels(self):
        kernels = filled(json.dumps(LINEAR) + ",")
        self.assert_spec_refused("the limit of 100000 kernels", '{"kernels": [' + kernels + "{}]}")

    def test_einsum_inputs(self):
        for equation, shapes in [("i," * 4096 + "i", [[2]] * 4097), ("i", [[2]] * 4097), ("," * 10**6, [[]])]:
            self.assert_spec_refused("the limit is 4096", spec_of(einsum(equation, shapes)))

    def test_axes(self):
        for equation, shapes, words in [
            ("...", [[1] * 65], "the limit is 64"),
            ("...,i", [[1] * 64, [2]], "the limit is 64"),
            ("i" * 10**6, [[2]], "the limit of 64 axes"),
        ]:
            self.assert_spec_refused(words, spec_of(einsum(equation, shapes)))

    def test_labels(self):
        terms = ["".join(chr(0x4E00 + 3 * term + axis) for axis in range(3)) for term in range(2731)]
        self.assert_spec_refused("8192", spec_of(einsum(",".join(terms) + "->", [[1, 1, 1]] * len(terms))))

    def test_sizes(self):
        for key in "mnk":
            for size in (2**31, {"max": 2**31}, 2**64 + 1):
                self.assert_spec_refused("to 2147483647, the limit", spec_of(LINEAR | {key: size}))
        self.assert_spec_refused("beyond every limit", spec_of(LINEAR | {"m": 10**400}))

    def test_operand_bytes(self):
        most = 2**31 - 1
        for kernel in [
            LINEAR | {"n": most, "k": most},
            LINEAR | {"m": {"max": most}, "n": most},
            LINEAR | {"m": most, "x_stride": 2**46},
            quantize("k", 2**30) | {"m": most},
            einsum("...", [[2**46] * 64]),
            einsum("i,j", [[2**23], [2**23]]),
            einsum("i", [[2**20]], strides=[[-(2**46)]]),
            einsum("i", [[2**20]], output_strides=[2**46]),
        ]:
            self.assert_spec_refused("the limit of 2^46 bytes", spec_of(kernel))

    def test_the_operations_of_a_decoder(self):
        heads = {"name": "k", "m": 1, "heads": 1, "head_dim": 64, "input": "f16"}
        attention = heads | {"op": "attention", "n": 64}
        top_k = {"name": "k", "op": "top_k", "m": 1, "k": 2**30, "input": "f32"}
        linears = {"name": "k", "op": "linears", "m": 1, "k": 8, "input": "f32"}
        for kernel, key, value in [
            (attention, "heads", 2**20),
            (attention, "head_dim", 2**20),
            (attention, "n", 2**31),
            (attention, "sequences", 2**16),
            (attention, "cache_strides", [2**46, 2**46]),
            (heads | {"op": "rope", "pairing": "halves"}, "rotary_dim", 2**20),
            (top_k, "top_k", 2**20),
            (linears, "parts", [{"weight": "f32", "n": 1}] * 10**5),
        ]:
            self.assert_spec_refused(f"/kernels/0/{key}", spec_of(kernel | {key: value}))

    def test_a_path(self):
        self.assert_spec_refused("steps; the limit is", spec_of(einsum("i,i", [[2], [2]], path=[[0]] * 10**5)))

    def test_no_kernel_is_planned_before_all_are_within_the_limits(self):
        unplannable = einsum("ij,kl,mn->", [[2**15] * 2] * 3, route="generic", name="first")
        self.assert_spec_refused("/kernels/0/route", spec_of(unplannable))
        self.assert_spec_refused("/kernels/1/m", spec_of(unplannable, LINEAR | {"m": 2**31}))

    def test_a_mistake_after_the_most_white_space(self):
        self.assert_spec_refused("a trailing comma", "[[]," + filled("\n") + "]")
        self.assert_spec_refused("is not valid JSON", "[/*" + filled("\t") + "*/ none]")

    def test_the_most_values(self):
        members = ",".join(f'"{i}":[]' for i in range(3_999_999))
        self.assert_spec_refused('unknown key "0"', "{" + members + "}")

    def test_model_header(self):
        string = 8
        for name, start in [
            ("m.safetensors", struct.pack("<Q", 2**28 + 1) + b"{"),
            ("m.gguf", b"GGUF" + struct.pack("<IQQQ1sIQ", 3, 0, 1, 1, b"k", string, 2**28)),
        ]:
            os.truncate(self.write(name, start), 2**30)
            self.assert_refused("limit of 256 MiB", "import", name)


if __name__ == "__main__":
    unittest.main()
