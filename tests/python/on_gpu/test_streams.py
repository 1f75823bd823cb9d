"""What the simulator cannot show: other libraries' memory, streams and graphs."""

import concurrent.futures
import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import ptxgen
import pytest
import torch
from weights import assert_near, blocks, normal

ROOT = Path(__file__).resolve().parents[3]
BUSY_CYCLES = 200_000_000


def test_pytorchs_current_stream():
    a = torch.zeros(64, 64, device="cuda")
    ptxgen.einsum("ij->i", a)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        a.fill_(1)
        sums = ptxgen.einsum("ij->i", a)
        assert not torch.cuda.current_stream().query(), "the call waited"
        assert sums.tolist() == [64] * 64


def test_cupy_and_its_current_stream():
    cupy = pytest.importorskip("cupy")
    a, b, (w, values) = normal(40, 64), normal(64, 24), blocks("q8_0", 8, 64)
    assert_near(ptxgen.einsum("ij,jk", cupy.asarray(a)[::-2], cupy.asarray(b)).get(), a[::-2] @ b)
    assert_near(ptxgen.linear(cupy.asarray(a), cupy.asarray(w), weight="q8_0", precision="exact").get(), a @ values.T)

    ones, out = cupy.zeros((8, 8), "f4"), cupy.zeros(8, "f4")
    ptxgen.einsum("ij->i", ones, out=out)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(BUSY_CYCLES)
        ones.fill(1)
        assert ptxgen.einsum("ij->i", ones, out=out).get().tolist() == [8] * 8

    mixed = ptxgen.einsum("ij,jk", torch.from_numpy(a).cuda(), cupy.asarray(b))
    assert_near(mixed.cpu(), a @ b)


def test_jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    a, b, (w, values) = normal(40, 64), normal(64, 24), blocks("q8_0", 8, 64)
    on_gpu = jax.numpy.asarray
    result = ptxgen.einsum("ij,jk", on_gpu(a) * 2, on_gpu(b))
    assert isinstance(result, jax.Array) and result.devices() == on_gpu(a).devices()
    assert_near(result + 1, 2 * a @ b + 1)
    assert_near(ptxgen.einsum("ij,ij", on_gpu(a), on_gpu(a)), (a * a).sum())
    y = ptxgen.linear(on_gpu(a, "bfloat16"), on_gpu(w), weight="q8_0")
    assert y.dtype == "bfloat16"
    assert_near(y, a @ values.T, 2e-2)
    with pytest.raises(ValueError, match="out is read-only"):
        ptxgen.einsum("ij,jk", on_gpu(a), on_gpu(b), out=result)


def test_the_allocator_for_several_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    a = torch.ones(5, 13, device="cuda")
    assert ptxgen.einsum("ij->i", a).tolist() == [13] * 5
    monkeypatch.setattr(torch._C, "_cuda_getDevice", lambda: 1)
    sums = ptxgen.einsum("ij->i", a)
    monkeypatch.undo()
    assert sums.tolist() == [13] * 5


def test_a_thread_that_has_no_context():
    a = torch.ones(5, 17, device="cuda")
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert pool.submit(ptxgen.einsum, "ij->i", a).result().tolist() == [17] * 5


def test_a_wrong_device_is_named():
    a = torch.ones(3, device="cuda")
    with pytest.raises(ValueError, match="operand 1 is on the CPU; move it"):
        ptxgen.einsum("i,i", a, a.cpu())
    with pytest.raises(ValueError, match="operand 1 is on the CPU, but operand 0 is on GPU 0"):
        ptxgen.einsum("i,i", a, np.ones(3, "f4"))


def test_a_graph_replays_the_eager_bits():
    n, k, block = 512, 4096, 128  # of v4_wkv
    codes = torch.randint(256, (n, k), dtype=torch.uint8, device="cuda") & 0xB7  # finite, and below 1
    scales = torch.full((n // block, k // block), 123, dtype=torch.uint8, device="cuda")
    mix = torch.randn(n, k, device="cuda", dtype=torch.bfloat16) / n**0.5

    def model(x):
        kernel = ptxgen.load(ROOT / "generated/block_fp8")["v4_wkv"]
        for _ in range(3):
            x = ptxgen.einsum("mn,nk->mk", kernel(x.tanh(), codes, scales, constant_weights=True), mix)
        return ptxgen.linear(x.expand(40, k), codes, scales=scales, weight="block_fp8")

    inputs = torch.randn(20, 1, k, device="cuda", dtype=torch.bfloat16)
    eager = [model(x) for x in inputs]
    assert all(y.isfinite().all() for y in eager) and not torch.equal(eager[0], eager[1])
    graph, graph_input = torch.cuda.CUDAGraph(), torch.zeros_like(inputs[0])
    with torch.cuda.graph(graph):
        graph_output = model(graph_input)
    gc.collect()
    for x, y in zip(inputs, eager):
        graph_input.copy_(x)
        graph.replay()
        assert torch.equal(graph_output, y)


def test_a_new_kernel_is_refused_in_a_capture():
    a = torch.ones(3, 11, device="cuda", dtype=torch.int16)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        a += 1
        with pytest.raises(RuntimeError, match="once before the capture"):
            ptxgen.einsum("ij,ij->ji", a, a)


def test_compile_records_graphs():
    stored, values = blocks("q8_0", 64, 64)
    w = torch.from_numpy(stored).cuda()

    @torch.compile(fullgraph=True, mode="reduce-overhead")
    def model(x):
        return ptxgen.einsum("ij,kj", ptxgen.linear(x + 1, w, weight="q8_0", precision="exact"), x)

    skips = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    for _ in range(4):
        x = normal(20, 64)
        assert_near(model(torch.from_numpy(x).cuda()).cpu(), (x + 1) @ values.T @ x.T)
    assert torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] == skips


def test_the_example():
    run = subprocess.run([sys.executable, ROOT / "docs/examples/pytorch/mlp.py"], stdout=subprocess.PIPE, check=True)
    assert b"replays match PyTorch" in run.stdout
