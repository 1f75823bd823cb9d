import concurrent.futures

import ml_dtypes
import numpy as np
import ptxgen
import pytest
from weights import RANDOM, assert_near, normal


def integers(*shape, dtype=np.float32):
    """Their sums are exact in any order."""
    return np.asarray(RANDOM.integers(0, 4, shape)).astype(dtype)


def check(*arguments, **options):
    actual, expected = ptxgen.einsum(*arguments, **options), np.einsum(*arguments, **options)
    assert type(actual) is type(expected)
    np.testing.assert_array_equal(actual, expected, strict=True)
    return actual


@pytest.mark.parametrize(
    "equation, shapes",
    [
        ("ij,jk->ik", [(3, 4), (4, 5)]),
        (" b a , a C ", [(3, 4), (4, 2)]),
        ("ii", [(4, 4)]),
        ("iji->ji", [(3, 2, 3)]),
        ("...ij,...j->...i", [(2, 1, 3, 4), (5, 4)]),
        ("i...j,j", [(2, 3, 4), (4,)]),
        (",i,->i", [(), (3,), ()]),
        ("ij,ij->j", [(1, 5), (3, 5)]),
        ("ij,jk->ki", [(1, 1), (1, 1)]),
        ("ij,jk->ik", [(3, 0), (0, 2)]),
        ("ij->ji", [(0, 3)]),
        ("ab,bc,cd,da->", [(2, 3), (3, 4), (4, 5), (5, 2)]),
    ],
)
def test_equations(equation, shapes):
    check(equation, *(integers(*shape) for shape in shapes))


@pytest.mark.parametrize("dtype", ["f2", "f8", "i1", "u2", "i4", "u8"])
def test_types(dtype):
    check("ij,j->i", integers(3, 5, dtype=dtype), integers(5, dtype=dtype))


def test_bfloat16():
    a, b = integers(3, 5, dtype=ml_dtypes.bfloat16), integers(5, dtype=ml_dtypes.bfloat16)
    result = ptxgen.einsum("ij,j", a, b)
    assert result.dtype == a.dtype and (result == a.astype(int) @ b.astype(int)).all()


def test_numpys_other_forms():
    a, b = integers(2, 3, 4), integers(4, 5)
    check(a, [..., 30, 1], b, [1, 2])
    check(a, [0, 1, 2], b, np.array([2, 3]), [3, 0])
    check("i,i", [1, 2], [3, 4])
    check("ijk,kl", a, b, optimize=np.einsum_path("ijk,kl", a, b)[0])
    check("ijk,kl", a.astype("i2"), b, dtype="f8")
    check("ijk,kl", a.astype("f8"), b, dtype="f4", casting="same_kind")
    assert check("ijk,kl", a, b, order="F").flags.f_contiguous
    np.testing.assert_array_equal(ptxgen.einsum(",ij", 2, b), 2 * b, strict=True)
    np.testing.assert_array_equal(ptxgen.einsum("βα,αγ", a[0], b), a[0] @ b)
    np.testing.assert_array_equal(ptxgen.einsum(b, [900, 60]), b.T)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda a: a[:6, :8].T.copy().T,
        lambda a: a[1:7, 1:9],
        lambda a: a[::-2, ::2],
        lambda a: np.broadcast_to(a[0, :8], (6, 8)),
        lambda a: np.lib.stride_tricks.sliding_window_view(a[0, :13], 8),
        lambda a: a.reshape(-1)[1:49].reshape(6, 8),
        lambda a: a[:6, :8].astype(">f4"),
        lambda a: np.frombuffer(b"." + a[:6, :8].tobytes(), a.dtype, offset=1).reshape(6, 8),
    ],
    ids="transposed sliced reversed broadcast overlapping offset swapped misaligned".split(),
)
def test_layouts(arrange):
    a, b = arrange(integers(12, 16)), integers(8, 3)
    np.testing.assert_array_equal(ptxgen.einsum("ij,jk->ik", a, b), a @ b)


def test_a_tiled_contraction_with_a_workspace():
    a, b, c = normal(48, 64, dtype="f2"), normal(64, 40, dtype="f2"), normal(40, 24, dtype="f2")
    result = ptxgen.einsum("ij,jk,kl", a, b, c, route="tree", intermediates="input")
    assert_near(result, a.astype("f8") @ b @ c)


@pytest.mark.parametrize("arrange", [lambda a: a.reshape(-1)[3:19].reshape(4, 4).T, lambda a: a[::-2, 1::2]])
def test_out_is_written_and_nothing_beside_it(arrange):
    a, b = integers(4, 3), integers(3, 4)
    for _ in range(2):
        whole, expected = np.full((8, 8), -1, "f4"), np.full((8, 8), -1, "f4")
        out, arrange(expected)[...] = arrange(whole), a @ b
        assert ptxgen.einsum("ij,jk", a, b, out=out) is out
        np.testing.assert_array_equal(whole, expected)


def test_out_may_be_an_operand():
    a = integers(4, 4)
    expected = ptxgen.einsum("ij,jk", a, a, out=np.empty_like(a))
    np.testing.assert_array_equal(ptxgen.einsum("ij,jk", a, a, out=a), expected)


def test_changing_sizes_and_strides_share_kernels(generated):
    for size in range(2, 70):
        check("sd,s->d", integers(size, 7, dtype="i2"), integers(size, dtype="i2"))
    assert len(generated) == 4
    for size in range(2, 30):
        check("sd->d", integers(size, size + 5, dtype="u1")[:, 2:], dtype="u1")
    assert len(generated) == 7


def test_threads():
    operands = [(integers(size, 3), integers(3)) for size in range(2, 26)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(lambda pair: check("ij,j->ji", *pair), operands))) == len(operands)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers(dtype):
    a, b = (integers(*shape, dtype=dtype) + 1j * integers(*shape, dtype=dtype) for shape in [(3, 8), (5, 4)])
    check("ij,kj->ik", a[:, ::2], b)


def test_a_ring_of_more_labels_than_there_are_letters():
    matrices = [np.eye(2)[::-1] * (1 + i % 2) for i in range(70)]
    arguments = [item for i, matrix in enumerate(matrices) for item in (matrix, [i, (i + 1) % 70])]
    assert ptxgen.einsum(*arguments) == 2 * 2.0**35


def test_a_path_is_followed():
    """In the other order the first product overflows."""
    a, b, c = (np.full((2, 2), value, np.float32) for value in (1e25, 1e25, 1e-30))
    for _ in range(2):
        assert np.isfinite(ptxgen.einsum("ij,jk,kl", a, b, c, optimize=["einsum_path", (1, 2), (0, 1)])).all()
        assert np.isinf(ptxgen.einsum("ij,jk,kl", a, b, c, optimize=[(0, 1), (0, 1)])).all()


A, B = integers(3, 4), integers(4, 5)


@pytest.mark.parametrize(
    "error, words, arguments, options",
    [
        (TypeError, "operand 1 has the dtype float64, but operand 0 has float32", ("ij,jk", A, B.astype("f8")), {}),
        (TypeError, "operand 1 has the dtype complex64", ("ij,jk", A, B.astype("c8")), {}),
        (TypeError, "operand 0 has the dtype bool", ("ij", A > 0), {}),
        (TypeError, "operand 0: float32 cannot become int32", ("ij", A), {"dtype": "i4"}),
        (TypeError, "operand 1 has the dtype <U", ("ij,", A, "text"), {}),
        (ValueError, "operand 1 has the extent 3 for the label 'j', but operand 0 has 4", ("ij,jk", A, A), {}),
        (ValueError, "operand 1 has 2 axes", ("ij,j", A, B), {}),
        (ValueError, "operand 0 .* no diagonal", ("ii", A), {}),
        (ValueError, "2 input.*1 operand", ("ij,jk", A), {}),
        (ValueError, "stray '-'", ("ij-i", A), {}),
        (ValueError, "'k' is in no input", ("ij->k", A), {}),
        (ValueError, "'i' is repeated", ("ij->ii", A), {}),
        (ValueError, r"out is float32 \[3, 4\], not float32 \[3, 5\]", ("ij,jk", A, B), {"out": A.copy()}),
        (TypeError, "out is int32", ("ij", A), {"out": A.astype("i4")}),
        (TypeError, "out is of type list", ("ij", A), {"out": []}),
        (ValueError, "out is read-only", ("ij", A), {"out": np.broadcast_to(A.copy(), A.shape)}),
        (TypeError, "no keyword rout", ("ij", A), {"rout": "tree"}),
        (ValueError, "einsum: route: ", ("ij", A), {"route": "gemm"}),
    ],
)
def test_errors_name_the_argument(error, words, arguments, options):
    with pytest.raises(error, match=words):
        ptxgen.einsum(*arguments, **options)


@pytest.mark.parametrize("axes", [0, 1, (-1, 0), ([0, 2], [2, 0])])
def test_tensordot(axes):
    a, b = integers(2, 3, 4), integers(4, 5, 2)
    np.testing.assert_array_equal(ptxgen.tensordot(a, b, axes), np.tensordot(a, b, axes), strict=True)


NETWORK = "ab,bcd,de,ec,af->fb"
TENSORS = [integers(*shape) for shape in [(2, 3), (3, 4, 5), (5, 6), (6, 4), (2, 7)]]


def test_as_opt_einsums_back_end(generated):
    import opt_einsum

    result = opt_einsum.contract(NETWORK, *TENSORS, backend="ptxgen")
    np.testing.assert_array_equal(result, np.einsum(NETWORK, *TENSORS))
    assert generated


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_as_cotengras_back_end(generated):
    cotengra = pytest.importorskip("cotengra")
    tensors = [tensor.astype("f8") for tensor in TENSORS]
    tree = cotengra.einsum_tree(NETWORK, *(tensor.shape for tensor in tensors), optimize="greedy")
    for each in (tree, tree.remove_ind("d")):
        np.testing.assert_array_equal(each.contract(tensors, backend="ptxgen"), np.einsum(NETWORK, *tensors))
    assert generated
