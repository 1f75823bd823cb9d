import json
import os
import subprocess
import sys

import numpy as np
import ptxgen
import pytest
from weights import assert_near, blocks, normal

SPEC = {
    "targets": ["sm_80"],
    "kernels": [
        {
            "name": "up",
            "op": "linear",
            "weight": "q8_0",
            "n": 8,
            "k": 32,
            "m": {"max": 4},
            "input": "f32",
            "tensors": ["blk.*.up"],
        },
        {"name": "spaced", "op": "linear", "weight": "q8_0", "n": 8, "k": 32, "m": 2, "input": "f32", "y_stride": 12},
        {"name": "best", "op": "top_k", "m": 2, "k": 8, "top_k": 3, "input": "f32"},
        {
            "name": "pool",
            "op": "einsum",
            "equation": "sd->d",
            "dtype": "f32",
            "shapes": [["s", 3]],
            "strides": ["dynamic"],
        },
    ],
}
W, VALUES = blocks("q8_0", 8, 32)


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_operands_go_by_position_or_name_and_show_the_variables():
    bundle, x = ptxgen.compile(SPEC), normal(3, 32)
    assert list(bundle) == ["up", "spaced", "best", "pool"] and bundle.find_tensor("blk.7.up") == [bundle["up"]]
    assert (bundle["up"].operands, bundle["up"].variables) == (("x", "w", "y"), ("m",))
    assert bundle["up"].shape("y", m=3) == (3, 8)
    assert_near(bundle["up"](x, W), x @ VALUES.T)
    y = np.zeros((3, 8), "f4")
    assert bundle["up"](w=W, y=y, x=x, m=3) is y
    assert_near(y, x @ VALUES.T)
    assert_near(bundle["pool"](x[::-1, ::11]), x[:, ::11].sum(0))

    ids, values = bundle["best"](y[:2])
    np.testing.assert_array_equal(ids, np.argsort(-y[:2])[:, :3])
    np.testing.assert_array_equal(values, -np.sort(-y[:2])[:, :3])


def test_an_einsum_accumulates_into_any_strides_with_all_the_bits_of_its_scalars():
    keys = {"equation": "ij->ij", "dtype": "f64", "shapes": [[2, 3]], "accumulate": True, "output_strides": "dynamic"}
    kernel = ptxgen.compile({"kernels": [{"name": "add", "op": "einsum", **keys}]})["add"]
    values, out = np.arange(6.0).reshape(2, 3), np.ones((3, 2)).T
    kernel(values, out, alpha=0.1, beta=-1)
    np.testing.assert_allclose(out, 0.1 * values - 1, rtol=1e-15)


def test_an_outputs_gaps_are_kept():
    x, whole = normal(2, 32), np.ones((2, 12), "f4")
    ptxgen.compile(SPEC)["spaced"](x, W, whole[:, :8])
    assert_near(whole, np.hstack([x @ VALUES.T, np.ones((2, 4))]))


@pytest.mark.parametrize(
    "error, words, name, operands",
    [
        (TypeError, "needs the operand w", "up", [normal(2, 32)]),
        (TypeError, "3 operands, but 4", "up", [W] * 4),
        (ValueError, "m.*5", "up", [normal(5, 32), W]),
        (ValueError, "x has the strides", "up", [normal(32, 2).T, W]),
        (ValueError, r"y is float32 \[3, 8\]", "up", [normal(2, 32), W, normal(3, 8)]),
        (TypeError, "needs the operand y, since its strides", "spaced", [normal(2, 32), W]),
    ],
)
def test_errors_name_the_argument(error, words, name, operands):
    with pytest.raises(error, match=words):
        ptxgen.compile(SPEC)[name](*operands)


def test_admission():
    kernel, damaged = ptxgen.compile(SPEC)["up"], W.copy()
    kernel.check_weights(w=W)
    damaged[5, :2] = 0xFF
    with pytest.raises(ValueError, match="finite"):
        kernel.check_weights(w=damaged)


def test_the_command_writes_what_compile_gives(tmp_path):
    spec = tmp_path / "model.json"
    spec.write_text("// A comment.\n" + json.dumps(SPEC))
    assert python("-m", "ptxgen", "generate", spec, "-o", tmp_path).returncode == 0
    ptxgen.compile(spec).save(tmp_path / "saved")
    assert ptxgen.load(tmp_path / "model") is ptxgen.load(tmp_path / "saved") is ptxgen.compile(SPEC)

    spec.write_text('{"kernels": [{"name": "k", "op": "lineal"}]}')
    assert python("-m", "ptxgen", "explain", spec).returncode == 2
    with pytest.raises(ValueError, match="model.json: /kernels/0/op"):
        ptxgen.compile(spec)
    with pytest.raises(LookupError, match="manifest"):
        ptxgen.load(tmp_path)


def test_the_cache_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("PTXGEN_CACHE_DIR", str(tmp_path))
    ptxgen._core.Bundle.compile(json.dumps({"kernels": SPEC["kernels"][2:3]}))
    (entry,) = tmp_path.glob("bundles/*")
    assert b"sm_80/best.ptx" in entry.read_bytes()


def test_it_imports_with_no_gpu_and_no_pytorch():
    program = "import ptxgen, sys; assert 'torch' not in sys.modules; print('imported'); ptxgen.einsum('i', [1])"
    run = python("-c", program, PTXGEN_DEVICE="", CUDA_VISIBLE_DEVICES="")
    assert run.stdout == "imported\n" and "PTXGEN_DEVICE=sim" in run.stderr.splitlines()[-1]
    assert "PTXGEN_DEVICE is 'cpu'" in python("-c", program, PTXGEN_DEVICE="cpu").stderr


def test_the_simulator_is_not_the_driver_of_other_libraries():
    program = """if True:
        import ctypes, ptxgen
        print(ptxgen.einsum("i,i", [1, 2], [3, 4]))
        try:
            print(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
        except OSError:
            print(False)"""
    assert python("-c", program, PTXGEN_DEVICE="sim", CUDA_VISIBLE_DEVICES="").stdout == "11\nFalse\n"


def test_a_process_has_one_driver():
    assert ptxgen.einsum("i->", [1, 2]) == 3
    with pytest.raises(ValueError, match="another driver is already in use"):
        ptxgen._core.open_driver("libm.so.6")


class Anonymous:
    """An array that only speaks DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_any_dlpack_array():
    a = normal(3, 4)
    if os.environ["PTXGEN_DEVICE"] == "sim":
        assert_near(np.from_dlpack(ptxgen.einsum("ij,kj", Anonymous(a[::-1]), a)), a[::-1] @ a.T)
    else:
        with pytest.raises(ValueError, match="operand 0 is on the CPU"):
            ptxgen.einsum("ij", Anonymous(a))
