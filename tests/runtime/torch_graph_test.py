"""Records launches into a PyTorch graph, closes every handle, and replays. The argument is libptxgen_runtime.so."""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint64, c_void_p

SKIPPED = 77
N, K, BLOCK = 512, 4096, 128  # of v4_wkv
REPLAYS = 100


class Buffer(ctypes.Structure):
    """Both ptxgen_host_buffer and ptxgen_device_buffer."""

    _fields_ = [("address", c_uint64), ("bytes", c_uint64)]


class Weights(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("operands", POINTER(Buffer)),
        ("operand_count", c_size_t),
        ("values", c_void_p),
        ("value_count", c_size_t),
    ]


class Launch(ctypes.Structure):
    _fields_ = [*Weights._fields_, ("bank", c_void_p), ("workspace", Buffer), ("flags", c_uint64)]


def buffers(*tensors):
    return (Buffer * len(tensors))(*(Buffer() if t is None else Buffer(t.data_ptr(), t.nbytes) for t in tensors))


def main(torch, runtime):
    runtime.ptxgen_last_error.restype = c_char_p

    def ok(status):
        assert status == 0, f"status {status}: {runtime.ptxgen_last_error().decode()}"

    def stream():
        return c_void_p(torch.cuda.current_stream().cuda_stream)

    torch.manual_seed(0)
    inputs = torch.randn(REPLAYS, 1, K, device="cuda", dtype=torch.bfloat16)
    codes = torch.randint(256, (N, K), dtype=torch.uint8) & 0xB7  # finite, and below 1
    scales = torch.full((N // BLOCK, K // BLOCK), 123, dtype=torch.uint8)

    bundle, kernel, bank = c_void_p(), c_void_p(), c_void_p()
    ok(runtime.ptxgen_bundle_open(b"generated/block_fp8", byref(bundle)))
    ok(runtime.ptxgen_bundle_find(bundle, b"v4_wkv", byref(kernel)))
    weights = Weights(ctypes.sizeof(Weights), buffers(None, codes, scales, None), 4)
    ok(runtime.ptxgen_weights_admit(kernel, byref(weights), stream(), byref(bank)))
    ok(runtime.ptxgen_kernel_prepare(kernel, stream()))

    def model(x):
        for _ in range(3):
            x = torch.tanh(x)
            y = torch.empty(1, N, device="cuda", dtype=torch.bfloat16)
            launch = Launch(ctypes.sizeof(Launch), buffers(x, None, None, y), 4, bank=bank)
            ok(runtime.ptxgen_kernel_launch(kernel, byref(launch), stream()))
            x = y.repeat(1, K // N)
        return x

    eager = [model(x) for x in inputs]
    assert all(y.isfinite().all() for y in eager) and not torch.equal(eager[0], eager[1])

    graph_input = torch.zeros_like(inputs[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        graph_output = model(graph_input)

    runtime.ptxgen_bank_close(bank)
    runtime.ptxgen_bundle_close(bundle)
    runtime.ptxgen_collect()
    for replay, (x, y) in enumerate(zip(inputs, eager)):
        graph_input.copy_(x)
        graph.replay()
        assert torch.equal(graph_output.view(torch.int16), y.view(torch.int16)), f"replay {replay} differs"

    del graph
    runtime.ptxgen_collect()
    torch.cuda.synchronize()
    print(f"{REPLAYS} replays gave the eager bits")


if __name__ == "__main__":
    try:
        import torch
    except ImportError:
        print("skipped: there is no PyTorch")
        sys.exit(SKIPPED)
    if not torch.cuda.is_available():
        print("skipped: there is no GPU")
        sys.exit(SKIPPED)
    main(torch, ctypes.CDLL(sys.argv[1]))
