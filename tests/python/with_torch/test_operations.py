import ptxgen
import pytest
import torch
from tensors import BACK_END, DEVICE, assert_near, randn, tensor_of
from weights import blocks


def test_tensors_in_any_layout():
    a, b = randn(9, 8)[1::2, 1:], randn(5, 7).T
    for _ in range(2):
        assert_near(ptxgen.einsum("ij,jk", a, b), a @ b)
    assert_near(ptxgen.einsum(a, [0, 1], b, [1, 2], dtype=torch.float64), a.double() @ b.double())
    assert_near(ptxgen.einsum("ij->i", a.bfloat16()), a.bfloat16().sum(1), 1e-2)


def test_a_lazy_negation_is_applied():
    numbers = randn(5, dtype=torch.complex64)
    for view in (numbers.imag, numbers.conj().imag):
        assert_near(ptxgen.einsum("i->", view), view.sum())


def test_a_lazy_conjugation_is_applied():
    numbers = randn(5, 3, dtype=torch.complex64)
    for view in (numbers, numbers.conj(), numbers, numbers.conj()):
        torch.testing.assert_close(ptxgen.einsum("ij->j", view), view.sum(0))


def test_complex_gradients():
    operands = [randn(*shape, dtype=torch.complex128, requires_grad=True) for shape in [(2, 3), (3, 2)]]
    assert torch.autograd.gradcheck(lambda a, b: ptxgen.einsum("ij,jk", a, b.conj()), operands, fast_mode=True)


def test_a_plan_for_inference_drops_no_gradient():
    a = torch.nn.Parameter(randn(3, 4))
    with torch.no_grad():
        assert not ptxgen.einsum("ij->j", a).requires_grad
    assert not ptxgen.einsum("ij->j", a.detach()).requires_grad
    assert ptxgen.einsum("ij->j", a).requires_grad
    assert ptxgen.einsum("ij->j", a, out=randn(4)).requires_grad


def test_a_plan_from_inference_mode_gives_ordinary_tensors():
    a = randn(2, 11)
    with torch.inference_mode():
        assert ptxgen.einsum("ij->j", a).is_inference()
    with torch.no_grad():
        assert not ptxgen.einsum("ij->j", a).is_inference()


def test_autograd_notices_a_write_to_out():
    weight, out = randn(4, requires_grad=True), randn(4)
    loss = (weight * out).sum()
    ptxgen.einsum("ij->j", randn(3, 4), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    "equation, shapes",
    [
        ("ij,jk->ki", [(2, 3), (3, 4)]),
        ("ij,k->k", [(2, 3), (4,)]),
        ("iji,j->j", [(2, 3, 2), (3,)]),
        ("iiji->ji", [(2, 2, 3, 2)]),
        ("...j,...j,->...", [(2, 1, 3), (4, 3), ()]),
        ("ij,ij->i", [(2, 1), (2, 3)]),
    ],
)
def test_gradients_of_first_and_second_order(equation, shapes):
    operands = [randn(*shape, dtype=torch.float64, requires_grad=True) for shape in shapes]

    def derivatives(einsum):
        first = torch.autograd.grad(einsum(equation, *operands).sin().sum(), operands, create_graph=True)
        return *first, *torch.autograd.grad(sum(each.square().sum() for each in first), operands)

    torch.testing.assert_close(derivatives(ptxgen.einsum), derivatives(torch.einsum))


def test_fake_kernels_agree_with_the_real_ones():
    import ptxgen.torch  # noqa: F401

    w, checks = tensor_of(blocks("q8_0", 8, 32)[0]), ("test_schema", "test_faketensor", "test_autograd_registration")
    ids = torch.tensor([[1, 5]], device=DEVICE)
    for operation, arguments in [
        (torch.ops.ptxgen.einsum, ("ij,j", [randn(4, 3, requires_grad=True).T, randn(4)], "{}")),
        (torch.ops.ptxgen.linear, ([randn(2, 3, 32), w], "x,w", "{'weight': 'q8_0', 'output': 'f16'}", [])),
        (torch.ops.ptxgen.gather, ([ids, w], "ids,w", "{'weight': 'q8_0', 'k': 32}", [])),
    ]:
        assert set(torch.library.opcheck(operation, arguments, test_utils=checks).values()) == {"SUCCESS"}


def test_compile_has_no_break_and_one_graph_for_all_sizes():
    stored, values = blocks("q8_0", 8, 32)
    w, values, bias, mix = tensor_of(stored), tensor_of(values), randn(8), randn(8, 5, requires_grad=True)

    @torch.compile(fullgraph=True, dynamic=True, backend=BACK_END)
    def model(x):
        hidden = ptxgen.linear(x, w, weight="q8_0", bias=bias, activation="relu")
        return ptxgen.einsum("...i,ij", hidden, mix).sin()

    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows in (3, 4, 7):
            x = randn(rows, 32)
            actual, expected = model(x), ((x @ values.T + bias).relu() @ mix).sin()
            assert_near(actual, expected, 1e-2)
            assert_near(*(torch.autograd.grad(each.sum(), mix)[0] for each in (actual, expected)), 1e-2)


def test_tracers_see_a_call_that_has_a_plan():
    from torch.fx.experimental.proxy_tensor import make_fx

    a, b = randn(3, 4), randn(3, 4)
    ptxgen.einsum("ij->i", a)
    assert_near(make_fx(lambda x: ptxgen.einsum("ij->i", x))(a)(b), b.sum(1))
    assert ptxgen.einsum("ij->i", a.to("meta")).shape == (3,)


def test_a_tangent_is_not_dropped():
    from torch.autograd import forward_ad

    a = randn(3, 4)
    ptxgen.einsum("ij->i", a)
    with pytest.raises(NotImplementedError, match="tangent"):
        torch.func.jvp(lambda x: ptxgen.einsum("ij->i", x), (a,), (a,))
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="tangent"):
        ptxgen.einsum("ij->i", forward_ad.make_dual(a, a))


def test_errors_name_the_argument():
    a = randn(3, 3)
    with pytest.raises((TypeError, ValueError), match="operand 0 requires a gradient|operand 1 is on the CPU"):
        ptxgen.einsum("ij,jk", a.clone().requires_grad_(), a.cpu().numpy())
    for operand in (a, a.clone().requires_grad_()):
        with pytest.raises(TypeError, match="operand 1 has the dtype float16"):
            ptxgen.einsum("ij,jk", operand, a.half())
        with pytest.raises(TypeError, match="operand 1 has the dtype torch.bool"):
            ptxgen.einsum("ij,jk", operand, a > 0)
        with pytest.raises(ValueError, match="operand 1 is on meta"):
            ptxgen.einsum("ij,jk", operand, a.to("meta"))
        with pytest.raises(ValueError, match="out "):
            ptxgen.einsum("ij,jk", operand, a, out=randn(1, 3, 3))
