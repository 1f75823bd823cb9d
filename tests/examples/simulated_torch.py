"""Lets the PyTorch binding launch on CPU tensors, by copying them to and from whichever driver the loader finds."""

from ctypes import c_size_t, c_uint64, c_void_p

import ptxgen_torch


def install(gpu):
    """`gpu` is the loader's, with its context current. The last operand of a launch is taken for its output."""
    host_buffer, launch = ptxgen_torch._buffer, ptxgen_torch.Kernel.launch
    addresses = {}

    def staged_buffer(tensor, device):
        buffer = host_buffer(tensor, "cpu")
        if device == "cuda" and buffer.bytes:
            addresses[id(tensor)] = address = c_uint64(gpu.allocate(buffer.bytes))
            gpu.call("cuMemcpyHtoD_v2", address, c_void_p(buffer.address), c_size_t(buffer.bytes))
            buffer.address = address.value
        return buffer

    def staged_launch(kernel, operands, *arguments, **options):
        launch(kernel, operands, *arguments, **options)
        y = operands[-1]
        gpu.call("cuMemcpyDtoH_v2", c_void_p(y.data_ptr()), addresses[id(y)], c_size_t(y.nbytes))

    ptxgen_torch._buffer = staged_buffer
    ptxgen_torch._stream = c_void_p
    ptxgen_torch.Kernel.launch = staged_launch
