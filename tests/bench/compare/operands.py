"""Random operands, made on the GPU, and the products that they should give. Each peer packs them in its own way."""

from dataclasses import dataclass

import routing
import torch
from cases import Case, is_routed

DEVICE = "cuda"
GROUP, BLOCK = 32, 128
# Q4_K's `d` and `dmin`. Their ratio centres the weights on zero.
D, DMIN = 2**-12, 7.5 * 2**-12
E2M1 = [sign * value for sign in (1, -1) for value in (0, 0.5, 1, 1.5, 2, 3, 4, 6)]
TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c64": torch.complex64,
    "c128": torch.complex128,
}


@dataclass
class Matrix:
    """`codes` has one value an element. `scales` and `minimums` are f32, one for each block of it."""

    codes: torch.Tensor
    values: torch.Tensor
    scales: torch.Tensor | None = None
    minimums: torch.Tensor | None = None
    bias: torch.Tensor | None = None


def random_bytes(low, high, *shape):
    return torch.randint(low, high, shape, device=DEVICE, dtype=torch.uint8)


def random_powers(*shape):
    """From 2^-15 to 2^-8."""
    return (random_bytes(112, 120, *shape).int() << 23).view(torch.float32)


def dequantised(codes, scales, minimums=None):
    """It overwrites codes that are already f32, since a large matrix takes a gigabyte."""
    (n, k), (rows, columns) = codes.shape, scales.shape
    blocks = codes.float().view(rows, n // rows, columns, k // columns).mul_(scales[:, None, :, None])
    return (blocks if minimums is None else blocks.sub_(minimums[:, None, :, None])).view(n, k)


def e4m3_matrix(codes, scale_shape):
    scales = random_powers(*scale_shape)
    return Matrix(codes, dequantised(codes, scales), scales)


def weights(name, n, k):
    """Codes are random bits, as in `ptxgen bench`: tamer data draws less power, and so runs faster."""
    if name in ("fp8", "block_fp8"):
        codes = (random_bytes(0, 0x7F, n, k) | random_bytes(0, 2, n, k) << 7).view(torch.float8_e4m3fn)
        return e4m3_matrix(codes, (1, 1) if name == "fp8" else (n // BLOCK, k // BLOCK))
    codes = random_bytes(0, 16, n, k)
    if name == "fp4_planar":
        scales = random_powers(n, k // GROUP)
        return Matrix(codes, dequantised(torch.tensor(E2M1, device=DEVICE)[codes.int()], scales), scales)
    scales, minimums = (random_bytes(16, 64, n, k // GROUP) * factor for factor in (D, DMIN))
    return Matrix(codes, dequantised(codes, scales, minimums), scales, minimums)


def random_bias(n: int) -> torch.Tensor:
    """About as large as the products, so that neither hides the other from the check."""
    return torch.empty(n, device=DEVICE, dtype=torch.bfloat16).uniform_(-0.25, 0.25)


def output_rows(case: Case) -> int:
    return case["m"] * case["top_k"] if is_routed(case) else case["m"]


def activations(case: Case) -> Matrix:
    m, k = output_rows(case) if case.get("input_per_expert") else case["m"], case["k"]
    x = torch.empty(m, k, device=DEVICE, dtype=torch.bfloat16).uniform_(-1, 1)
    if case["input"] == "e4m3":
        return e4m3_matrix((448 * x).to(torch.float8_e4m3fn), (1, 1) if case["weight"] == "fp8" else (m, k // BLOCK))
    return Matrix(x, x.float())


def product(x: Matrix, w: Matrix) -> torch.Tensor:
    y = x.values @ w.values.T
    return y if w.bias is None else y + w.bias


def routed_product(x: Matrix, w: Matrix, n: int, ids: routing.Ids) -> torch.Tensor:
    """`w` has the experts' matrices one under another. The result has a row for each id."""
    y = torch.empty(len(ids), n, device=DEVICE)
    ids_a_row = len(ids) // len(x.values)
    for expert, own in routing.places_by_expert(ids).items():
        places, rows = torch.tensor(own, device=DEVICE), slice(expert * n, (expert + 1) * n)
        y[places] = x.values[places // ids_a_row] @ w.values[rows].T + (0 if w.bias is None else w.bias[rows])
    return y


def output(case: Case) -> torch.Tensor:
    return torch.empty(output_rows(case), case["n"], device=DEVICE, dtype=torch.bfloat16)


def nibbles(low, high):
    return low | high << 4


def exponents(scales):
    """The UE8M0 bytes of powers of two."""
    return (scales.view(torch.int32) >> 23).to(torch.uint8)


def by_columns(scales):
    """The transpose, with rows padded to the 16 bytes that TMA needs."""
    return torch.nn.functional.pad(scales.T, (0, -len(scales) % 4)).clone(memory_format=torch.contiguous_format)


def einsum(case):
    """The operands, and their einsum in at least f32."""
    dtype = TYPES[case["dtype"]]
    tensors = [torch.randn(shape, device=DEVICE, dtype=dtype) for shape in case["shapes"]]
    wide = torch.promote_types(dtype, torch.float32)
    return tensors, torch.einsum(case["equation"], *(tensor.to(wide) for tensor in tensors))
