"""Holds `ptxgen schema` against the spec reader, with a real validator: schema_test.py PTXGEN"""

import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

try:
    import jsonschema
except ImportError:
    print("skipped: needs Python's jsonschema")
    sys.exit(77)

PTXGEN = sys.argv.pop(1)
ROOT = Path(__file__).parents[2]
SCHEMA = json.loads(subprocess.check_output([PTXGEN, "schema"]))
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)

LINEAR = {
    "name": "k",
    "op": "linear",
    "weight": "block_fp8",
    "m": 1,
    "n": 8,
    "k": 256,
    "input": "f32",
}
QUANTIZE = {
    "name": "k",
    "op": "quantize",
    "m": 1,
    "k": 32,
    "input": "f32",
    "output": "e4m3",
}
EINSUM = {
    "name": "k",
    "op": "einsum",
    "equation": "ij,j->i",
    "dtype": "f16",
    "shapes": [["seq", 4], [4]],
}

# For a kernel and one of its keys: values that are accepted, and values that are refused.
KERNEL_VALUES = [
    (LINEAR, "name", ["_9", "a" * 200], ["9a", "a-b", "", "a" * 201, 1]),
    (LINEAR, "op", ["LINEAR"], ["conv", "quantize", "linear2", None]),
    (LINEAR, "weight", ["Q4_K", "fp4_Planar", "Q8_0", "bfloat16"], ["q4", "xq4_k", 4]),
    (LINEAR, "input", ["BFloat16", "float32", "E4M3"], ["float64", "i8", ["f32"]]),
    (
        LINEAR,
        "m",
        [4.0, 2**31 - 1, {"max": 4}],
        [0, -1, 1.5, "4", True, 2**31, {}, {"max": 0}, {"max": 4, "min": 1}],
    ),
    (LINEAR, "block", [[1, 32]], [32, [32], [1, 2, 3], [0, 32]]),
    (LINEAR, "bias", [True, False], [1, "true"]),
    (LINEAR, "groups", [2], [0, True]),
    (LINEAR, "gate", ["SwiGLU", "geglu"], ["glu", True]),
    ({**LINEAR, "gate": "swiglu"}, "limit", [10, 0.5], [0, -1, 1e39, "10"]),
    ({**LINEAR, "experts": 4}, "top_k", [1, 4.0], [0, 1.5]),
    (LINEAR, "align", [1, 2**30], [0, 2**31]),
    (LINEAR, "tensors", [[], ["a.b"]], ["a", [1]]),
    (LINEAR, "equation", [], ["i->i"]),
    (LINEAR, "M", [], [1]),
    (QUANTIZE, "block", [16], [[16, 16], 0]),
    (QUANTIZE, "scale", ["UE8M0", "float32"], ["bf16"]),
    (EINSUM, "dtype", ["UInt8", "float64"], ["e4m3"]),
    ({**EINSUM, "output": "c64"}, "dtype", ["Complex64", ["f16", "c64"]], [[], ["f16", "q4_k"]]),
    (EINSUM, "conjugate", [[True, False]], [True, [1, 0]]),
    (EINSUM, "path", [[[1, 0]], ["einsum_path", [0, 1]]], [[0, 1], [[]], [[-1, 0]]]),
    (EINSUM, "equation", [" ij , j "], [1]),
    (
        EINSUM,
        "shapes",
        [[[0, 4.0], [4]]],
        [None, [], [4, 4], [[-1, 4], [4]], [["2", 4], [4]], [[1] * 65, [4]]],
    ),
    (
        EINSUM,
        "extents",
        [{}, {"seq": {}}, {"seq": {"max": 64, "multiple_of": 8, "typical": 16}}],
        [None, []],
    ),
    (EINSUM, "extents", [], [{"seq": 4}, {"seq": {"min": 1}}, {"seq": {"max": 0}}]),
    (
        EINSUM,
        "strides",
        [None, [[-4, 0], None], ["Dynamic", [1]]],
        ["dynamic", [], ["dense", None], [[0.5, 1], None]],
    ),
    (EINSUM, "output_strides", [None, [2], "Dynamic"], ["any", [0], [[1]]]),
    (EINSUM, "opset", [12], [11]),
    (EINSUM, "workspace_limit", [0], [-1]),
    (EINSUM, "intermediates", ["Float32", "input"], ["f16"]),
]
SPEC_VALUES = [
    ("$schema", ["ptxgen.schema.json"], [1]),
    ("import_hash", ["0123456789abcdef"], [1]),
    ("version", [1, 1.0], [0, 2, "1"]),
    ("targets", [["SM_90A", "sm_75", "sm_75"]], [[], "sm_80", ["sm_70"]]),
    (
        "kernels",
        [[{**EINSUM, "equation": "->", "shapes": [[]], "output_strides": []}]],
        [[], {}, [1], [{}]],
    ),
    ("kernel", [], [[]]),
]


def without_comments(text):
    return re.sub(
        r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/',
        lambda match: match[1] or "",
        text,
        flags=re.DOTALL,
    )


class SchemaTest(unittest.TestCase):
    def check_both_say(self, valid, spec):
        with (
            self.subTest(spec=spec),
            tempfile.NamedTemporaryFile("w", suffix=".json") as file,
        ):
            json.dump(spec, file)
            file.flush()
            command = [PTXGEN, "generate", file.name, "-o", "out", "--list-outputs"]
            reader = subprocess.run(command, capture_output=True, text=True, check=False)
            self.assertEqual(reader.returncode, 0 if valid else 2, reader.stderr)
            self.assertEqual(VALIDATOR.is_valid(spec), valid)

    def test_it_is_a_schema(self):
        jsonschema.validators.validator_for(SCHEMA, default=None).check_schema(SCHEMA)

    def test_the_example_specs_pass(self):
        specs = list(ROOT.glob("specs/**/*.json"))
        self.assertTrue(specs)
        for spec in specs:
            with self.subTest(spec=spec):
                VALIDATOR.validate(json.loads(without_comments(spec.read_text())))

    def test_it_agrees_with_the_reader_on_values(self):
        for kernel, key, accepted, refused in KERNEL_VALUES:
            for valid, values in [(True, accepted), (False, refused)]:
                for value in values:
                    self.check_both_say(valid, {"kernels": [{**kernel, key: value}]})
        for key, accepted, refused in SPEC_VALUES:
            for valid, values in [(True, accepted), (False, refused)]:
                for value in values:
                    self.check_both_say(valid, {"kernels": [LINEAR], key: value})

    def test_it_agrees_with_the_reader_on_required_keys(self):
        self.check_both_say(False, {})
        for kernel in [LINEAR, QUANTIZE, EINSUM]:
            self.check_both_say(True, {"kernels": [kernel]})
            for missing in kernel:
                self.check_both_say(
                    False,
                    {"kernels": [{key: kernel[key] for key in kernel if key != missing}]},
                )

    def test_an_error_points_at_its_key(self):
        errors = VALIDATOR.iter_errors({"kernels": [QUANTIZE, {**LINEAR, "n": 0}]})
        self.assertEqual([list(error.absolute_path) for error in errors], [["kernels", 1, "n"]])

    def test_editors_find_descriptions_and_canonical_values(self):
        kernels = [branch["then"]["properties"] for branch in SCHEMA["properties"]["kernels"]["items"]["allOf"]]
        for keys in [SCHEMA["properties"], *kernels]:
            self.assertTrue(all(key["description"] for key in keys.values()))
        self.assertIn({"enum": ["f32", "f16", "bf16"]}, kernels[0]["output"]["anyOf"])


if __name__ == "__main__":
    unittest.main()
