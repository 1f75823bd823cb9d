import numpy as np
import ptxgen
import pytest
from weights import E4M3, assert_near, blocks, normal, planes

N, K = 16, 256
W, VALUES = blocks("q4_k", N, K)


def silu(x):
    return x / (1 + np.exp(-x))


@pytest.mark.parametrize("batch", [(), (3,), (2, 2), (0,), (20,)])
def test_any_leading_axes(batch):
    x = normal(*batch, K)
    y = ptxgen.linear(x, W, weight="q4_k", bias=None, precision="exact")
    assert y.dtype == np.float32
    assert_near(y, x @ VALUES.T)


def test_rows_share_a_kernel(generated):
    w, values = blocks("q8_0", 8, 32)
    for rows in range(1, 9):
        x = normal(rows, 32, dtype="f2")
        assert_near(ptxgen.linear(x, w, weight="q8_0"), x @ values.T)
    assert len(generated) == 1


@pytest.mark.parametrize("weight", ["awq", "gptq", "int4_planar", "block_fp8", "nvfp4_planar"])
def test_planes_show_their_keys(weight):
    operands, values = planes(weight, N, 128)
    x = normal(2, 128, dtype="f2")
    assert_near(ptxgen.linear(x, weight=weight, output="float32", **operands), x @ values.T)


def test_float_weights_need_no_name_and_x_any_layout():
    x, w = normal(3, 2 * K)[::-1, ::2], normal(N, K)
    assert_near(ptxgen.linear(x, w), x @ w.T)


def test_misaligned_operands():
    x, w = normal(K + 1)[1:], np.concatenate([W[0, :2], W.reshape(-1)])[2:].reshape(W.shape)
    assert_near(ptxgen.linear(x, w, weight="q4_k"), x @ VALUES.T)


def test_alpha_is_given_at_each_launch():
    x, w = normal(2, K), normal(N, K, dtype=E4M3)
    for alpha in (0.5, 3):
        assert_near(ptxgen.linear(x, w, weight="fp8", alpha=alpha), alpha * x @ w.astype("f4").T)


def test_stages_and_out():
    (w, up), (w_gate, gate) = blocks("q8_0", N, K), blocks("q8_0", N, K)
    x, norm_weight, y = normal(2, K), normal(K), normal(2, N)
    normed = x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * norm_weight
    expected = y + silu(normed @ gate.T) * (normed @ up.T)
    keys = {"weight": "q8_0", "gate": "swiglu", "epsilon": 1e-5}
    assert ptxgen.linear(x, w, w_gate=w_gate, norm_weight=norm_weight, residual=y, out=y, **keys) is y
    assert_near(y, expected, 1e-2)


def test_a_gate_in_halves():
    (w, values), x, bias = blocks("q8_0", 2 * N, 32), normal(2, 32), normal(2 * N)
    gate, up = np.split(x @ values.T + bias, 2, -1)
    assert_near(ptxgen.linear(x, w, weight="q8_0", bias=bias, gate="swiglu", gate_layout="halves"), silu(gate) * up)


def test_experts_and_groups():
    (w, values), ids = blocks("q8_0", 3, N, 32), np.array([[[2, 0]], [[1, 1]]], "i4")
    x, each, route_weights = normal(2, 1, 32), normal(2, 1, 2, 32), normal(2, 1, 2)
    assert_near(ptxgen.linear(x, w, weight="q8_0", ids=ids), np.einsum("abk,abtnk->abtn", x, values[ids]))
    combined = ptxgen.linear(each, w, weight="q8_0", ids=ids, route_weights=route_weights)
    assert_near(combined, np.einsum("abtk,abtnk,abt->abn", each, values[ids], route_weights))
    grouped = normal(2, 3, 32)
    assert_near(ptxgen.linear(grouped, w, weight="q8_0"), np.einsum("agk,gnk->agn", grouped, values))


def test_quantised_input():
    spec = {"name": "to_q8", "op": "quantize", "m": {"max": 4}, "k": K, "input": "f32", "output": "q8_1"}
    x = normal(2, K)
    quantised = ptxgen.compile({"kernels": [spec]})["to_q8"](x)
    assert quantised.shape == (2, K // 32 * 36)
    assert_near(ptxgen.linear(quantised, W, weight="q4_k", input="q8_1"), x @ VALUES.T, 2e-2)


def test_gather():
    ids = np.array([[3, 0], [15, 3]])
    assert_near(ptxgen.gather(ids, W, weight="q4_k", k=K), VALUES[ids], 1e-6)


@pytest.mark.parametrize(
    "error, words, changes",
    [
        (TypeError, "x has the dtype float64", {"x": normal(2, K, dtype="f8")}),
        (TypeError, "x is of type list", {"x": [1.0]}),
        (ValueError, r"x float32 \[2, 100\].*k: 100 is not a multiple of 256", {"x": normal(2, 100)}),
        (
            ValueError,
            r"w is uint8 \[16, 143\], but must be q4_k \[16, 256\], which is uint8 \[16, 144\]",
            {"w": W[:, 1:]},
        ),
        (ValueError, "w is uint8 .*at least 2 axes", {"w": W[0]}),
        (TypeError, "w has the dtype float32, but must have the bytes of q4_k", {"w": VALUES}),
        (TypeError, "name its format", {"weight": None}),
        (ValueError, "weight: .*q4_x", {"weight": "q4_x"}),
        (TypeError, "bias has the dtype float16, but must have float32", {"bias": normal(N, dtype="f2")}),
        (ValueError, r"bias is float32 \[3\]", {"bias": normal(3)}),
        (TypeError, "needs the operand bias", {"bias": True}),
        (TypeError, "scales is no operand", {"scales": normal(N)}),
        (ValueError, "activaton", {"activaton": "relu"}),
        (TypeError, "takes no alpha", {"alpha": 2}),
        (TypeError, "precision is of type", {"precision": np.float32}),
        (ValueError, r"out is float32 \[16, 2\]", {"out": normal(N, 2)}),
        (ValueError, "out has the strides", {"out": normal(N, 2).T}),
    ],
)
def test_errors_name_the_argument(error, words, changes):
    with pytest.raises(error, match=words):
        ptxgen.linear(**{"x": normal(2, K), "w": W, "weight": "q4_k"} | changes)
