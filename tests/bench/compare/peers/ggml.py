"""ggml's CUDA back end, through the libggml-base.so and libggml-cuda.so that the dynamic loader finds."""

import ctypes
import math
from contextlib import ExitStack
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache, lru_cache
from types import SimpleNamespace

import method
import operands
import torch
from cases import Case

F32 = 0
USAGE_WEIGHTS = 1
TYPES = {
    "q8_0": 8,
    "q2_k": 10,
    "q3_k": 11,
    "q4_k": 12,
    "q5_k": 13,
    "q6_k": 14,
    "iq4_nl": 20,
    "iq3_s": 21,
    "iq2_s": 22,
    "iq4_xs": 23,
    "mxfp4": 39,
    "fp4_planar": 39,
}
# Where a block's f16 factors start, and their values, if that is not one at its start. A second centres it on zero.
FACTORS = {
    "q2_k": (80, [operands.D, 1.5 * operands.D]),
    "q3_k": (108, [operands.D]),
    "q5_k": (0, [operands.D, 15.5 * operands.D]),
    "q6_k": (208, [operands.D]),
}
DISTINCT_BLOCKS = 4096
# It runs a new graph plainly, and captures it as a CUDA graph once it has seen it unchanged.
RUNS_TO_CAPTURE = 3


class InitParams(ctypes.Structure):
    _fields_ = [("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool)]


class TypeTraits(ctypes.Structure):
    _fields_ = [
        ("type_name", c_char_p),
        ("blck_size", c_int64),
        ("blck_size_interleave", c_int64),
        ("type_size", c_size_t),
        ("is_quantized", c_bool),
        ("to_float", ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_int64)),
    ]


SIGNATURES = {
    "version": [c_char_p],
    "get_type_traits": [ctypes.POINTER(TypeTraits), c_int],
    "init": [c_void_p, InitParams],
    "free": [None, c_void_p],
    "tensor_overhead": [c_size_t],
    "graph_overhead_custom": [c_size_t, c_size_t, c_bool],
    "new_graph_custom": [c_void_p, c_void_p, c_size_t, c_bool],
    "new_tensor_2d": [c_void_p, c_void_p, c_int, c_int64, c_int64],
    "mul_mat": [c_void_p, c_void_p, c_void_p, c_void_p],
    "build_forward_expand": [None, c_void_p, c_void_p],
    "backend_get_default_buffer_type": [c_void_p, c_void_p],
    "backend_buft_get_alloc_size": [c_size_t, c_void_p, c_void_p],
    "backend_buft_alloc_buffer": [c_void_p, c_void_p, c_size_t],
    "backend_buffer_get_base": [c_void_p, c_void_p],
    "backend_buffer_set_usage": [None, c_void_p, c_int],
    "backend_buffer_free": [None, c_void_p],
    "backend_tensor_alloc": [c_int, c_void_p, c_void_p, c_void_p],
    "backend_graph_compute_async": [c_int, c_void_p, c_void_p],
    "backend_synchronize": [None, c_void_p],
}


def bind(library, name, result, *arguments):
    return ctypes.CFUNCTYPE(result, *arguments)((f"ggml_{name}", library))


base = ctypes.CDLL("libggml-base.so")
ggml = SimpleNamespace(**{name: bind(base, name, *types) for name, types in SIGNATURES.items()})


@cache
def backend():
    return succeeded(bind(ctypes.CDLL("libggml-cuda.so"), "backend_cuda_init", c_void_p, c_int)(0), "start on the GPU")


def succeeded(result, action):
    if not result:
        raise RuntimeError(f"ggml could not {action}")
    return result


def start(cases):
    backend()
    return (
        f"{ggml.version().decode()}, by the host's clock over its own CUDA graphs. Its input is `f32`, "
        "and its times include quantising that. FP4 is its MXFP4"
    )


def q4_k_blocks(w):
    scales = (w.scales / operands.D).to(torch.uint8).view(-1, 2, 4)
    minimums = (w.minimums / operands.DMIN).to(torch.uint8).view(-1, 2, 4)
    factors = torch.tensor([operands.D, operands.DMIN], device=operands.DEVICE, dtype=torch.float16)
    codes = w.codes.view(-1, 4, 2, operands.GROUP)
    fields = [
        factors.view(torch.uint8).expand(len(codes), 4),
        *(each[:, 0] | each[:, 1] >> 4 << 6 for each in (scales, minimums)),
        operands.nibbles(scales[:, 1] & 15, minimums[:, 1] & 15),
        operands.nibbles(codes[:, :, 0], codes[:, :, 1]).flatten(1),
    ]
    return torch.cat(fields, dim=1)


def mxfp4_blocks(w):
    halves = w.codes.view(-1, 2, operands.GROUP // 2)
    return torch.cat([operands.exponents(w.scales).view(-1, 1), operands.nibbles(halves[:, 0], halves[:, 1])], dim=1)


def random_blocks(name: str, n: int, k: int) -> tuple[operands.Matrix, torch.Tensor]:
    """Random bits under fixed factors. ggml's code for the CPU gives their values, so they are drawn from a few."""
    traits = ggml.get_type_traits(TYPES[name]).contents
    blocks = torch.randint(0, 256, (DISTINCT_BLOCKS, traits.type_size), dtype=torch.uint8)
    offset, factors = FACTORS.get(name, (0, [operands.D]))
    blocks[:, offset : offset + 2 * len(factors)] = torch.tensor(factors, dtype=torch.float16).view(torch.uint8)
    values = torch.empty(DISTINCT_BLOCKS, traits.blck_size, dtype=torch.float32)
    traits.to_float(blocks.data_ptr(), values.data_ptr(), values.numel())
    draw = torch.randint(0, DISTINCT_BLOCKS, (n * k // traits.blck_size,), device=operands.DEVICE)
    blocks, values = (each.to(operands.DEVICE)[draw] for each in (blocks, values))
    return operands.Matrix(blocks, values.view(n, k)), blocks


@lru_cache(maxsize=1)
def packed(name, n, k):
    if name not in ("q4_k", "mxfp4", "fp4_planar"):
        return random_blocks(name, n, k)
    w = operands.weights("fp4_planar" if name == "mxfp4" else name, n, k)
    return w, q4_k_blocks(w) if name == "q4_k" else mxfp4_blocks(w)


def bytes_at(address, size):
    interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=operands.DEVICE)


def place(tensors: list[int], contents: torch.Tensor, cleanup: ExitStack, are_weights: bool = False) -> torch.Tensor:
    """Gives the tensors one buffer to share, fills it, and returns it as a tensor of PyTorch's."""
    kind = ggml.backend_get_default_buffer_type(backend())
    size = ggml.backend_buft_get_alloc_size(kind, tensors[0])
    buffer = succeeded(ggml.backend_buft_alloc_buffer(kind, size), "allocate")
    cleanup.callback(ggml.backend_buffer_free, buffer)
    if are_weights:
        # llama.cpp marks them so. Only then does the kernel for few rows fetch them while its predecessor runs.
        ggml.backend_buffer_set_usage(buffer, USAGE_WEIGHTS)
    address = ggml.backend_buffer_get_base(buffer)
    for tensor in tensors:
        succeeded(ggml.backend_tensor_alloc(buffer, tensor, address) == 0, "place a tensor")
    return bytes_at(address, contents.nbytes).view(contents.dtype).view(contents.shape).copy_(contents)


def measure(case: Case) -> float:
    m, n, k = case["m"], case["n"], case["k"]
    w, blocks = packed(case["weight"], n, k)
    x = operands.activations(case)
    expected = operands.product(x, w)
    copies = method.copies_of(blocks.nbytes)
    turns = method.turns(list(range(copies)))
    count = 1 + copies + len(turns)

    with ExitStack() as cleanup:
        size = count * ggml.tensor_overhead() + ggml.graph_overhead_custom(count, False)
        context = succeeded(ggml.init(InitParams(size, None, True)), "make a context")
        cleanup.callback(ggml.free, context)
        rows = ggml.new_tensor_2d(context, F32, k, m)
        matrices = [ggml.new_tensor_2d(context, TYPES[case["weight"]], k, n) for _ in range(copies)]
        products = [ggml.mul_mat(context, matrices[turn], rows) for turn in turns]
        graph = ggml.new_graph_custom(context, count, False)
        for product in products:
            ggml.build_forward_expand(graph, product)

        place([rows], x.values, cleanup)
        for matrix in matrices:
            place([matrix], blocks, cleanup, are_weights=True)
        y = place(products, torch.zeros_like(expected), cleanup)
        torch.cuda.synchronize()

        def enqueue():
            succeeded(ggml.backend_graph_compute_async(backend(), graph) == 0, "compute")

        def wait():
            ggml.backend_synchronize(backend())

        for _ in range(RUNS_TO_CAPTURE):
            enqueue()
        wait()
        y.fill_(math.nan)
        torch.cuda.synchronize()
        us = method.host_clock_us(enqueue, wait)
        method.check(y, expected)
    return us / len(turns)
