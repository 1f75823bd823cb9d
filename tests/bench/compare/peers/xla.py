import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import jax
import jax.numpy as jnp
import method
import operands
import torch

TYPES = dict(f16="float16", bf16="bfloat16", f32="float32", f64="float64", c64="complex64", c128="complex128")
programs = {}


def compile_einsum(case):
    # By default it would multiply f32 as TF32.
    precision = "highest" if case["dtype"] in ("f32", "c64") else None
    shapes = [jax.ShapeDtypeStruct(shape, jnp.dtype(TYPES[case["dtype"]])) for shape in case["shapes"]]
    return jax.jit(lambda *arrays: jnp.einsum(case["equation"], *arrays, precision=precision)).lower(*shapes).compile()


@cache
def profiler_sees_kernels():
    ones = jnp.ones(1024)
    try:
        return method.kernels_us(lambda: (ones + ones).block_until_ready(), lambda: None) is not None
    except (AssertionError, RuntimeError):
        return False


def start(cases):
    # It shares the GPU's memory with PyTorch.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax.config.update("jax_enable_x64", True)
    if jax.default_backend() != "gpu":
        raise RuntimeError("JAX has no CUDA back end")
    with ThreadPoolExecutor() as pool:
        programs.update({case["id"]: pool.submit(compile_einsum, case) for case in cases})
    clock = "Its kernels alone are timed, by CUPTI, without the gaps between them"
    if not profiler_sees_kernels():
        clock = "CUPTI gave no records, so its times are by the host's clock and include dispatch"
    return f"JAX {jax.__version__}, autotuning several programs at a time. {clock}"


def measure(case):
    program = programs[case["id"]].result()
    tensors, expected = operands.einsum(case)
    copies = method.replicate(tensors)
    torch.cuda.synchronize()
    launches = method.turns([[jnp.from_dlpack(tensor) for tensor in copy] for copy in copies])
    result = None

    def enqueue():
        nonlocal result
        for arrays in launches:
            result = program(*arrays)

    def finish():
        result.block_until_ready()

    enqueue()
    finish()
    us = method.kernels_us(enqueue, finish) if profiler_sees_kernels() else method.host_clock_us(enqueue, finish)
    if us is None:
        raise RuntimeError("CUPTI recorded no kernel")
    method.check(torch.from_dlpack(result), expected)
    return us / len(launches)
