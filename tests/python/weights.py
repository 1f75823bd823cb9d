"""Random weights in several formats, each beside its values, and GGUF files of them."""

import gguf
import ml_dtypes
import numpy as np

RANDOM = np.random.default_rng(0)
E4M3 = ml_dtypes.float8_e4m3fn
E2M1_VALUES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0, -0.5, -1, -1.5, -2, -3, -4, -6], np.float32)


def normal(*shape, dtype=np.float32):
    return np.asarray(RANDOM.standard_normal(shape)).astype(dtype)


def blocks(weight, *shape):
    """The bytes of a GGUF format, and their values as the gguf package decodes them."""
    kind = gguf.GGMLQuantizationType[weight.upper()]
    if weight.endswith("_k"):
        # That package cannot quantise these. Bytes below 0x20 make small, finite scales wherever they fall.
        stored = RANDOM.integers(0, 0x20, gguf.quant_shape_to_byte_shape(shape, kind), np.uint8)
    else:
        stored = gguf.quantize(normal(*shape) / shape[-1] ** 0.5, kind)
    return stored, gguf.dequantize(stored, kind)


def _words(nibbles, order=range(8)):
    """Packs the last axis."""
    eights = nibbles.reshape(*nibbles.shape[:-1], -1, 8)[..., list(order)].astype(np.uint32)
    return (eights << np.arange(0, 32, 4, dtype=np.uint32)).sum(-1, dtype=np.uint32).view(np.int32)


def planes(weight, n, k, group=32):
    """The operands of a planar format, and their values."""
    codes, zeros = RANDOM.integers(0, 16, (n, k)), RANDOM.integers(1, 16, (n, k // group))
    scales = RANDOM.uniform(0.01, 0.03, (n, k // group)).astype(np.float16)
    values = (codes - zeros.repeat(group, 1)) * scales.repeat(group, 1).astype(np.float32)
    if weight == "awq":
        order = (0, 2, 4, 6, 1, 3, 5, 7)
        operands = {"w": _words(codes.T, order), "scales": scales.T, "zeros": _words(zeros.T, order)}
    elif weight == "gptq":
        operands = {"w": _words(codes).T, "scales": scales.T, "zeros": _words(zeros.T - 1)}
    elif weight == "int4_planar":
        operands = {"w": _words(codes), "scales": scales, "zeros": _words(zeros.T).T}
    elif weight == "block_fp8":
        w, scales = normal(n, k, dtype=E4M3), RANDOM.uniform(0.05, 0.1, (-(-n // 128), -(-k // 128))).astype(np.float32)
        operands = {"w": w, "scales": scales}
        values = w.astype(np.float32) * scales.repeat(128, 0).repeat(128, 1)[:n, :k]
    else:
        assert weight == "nvfp4_planar"
        scales, whole = RANDOM.uniform(0.5, 2, (n, k // 16)).astype(E4M3), np.array(0.03125, np.float32)
        operands = {"w": _words(codes).view(np.uint8), "scales": scales, "tensor_scale": whole}
        values = E2M1_VALUES[codes] * scales.astype(np.float32).repeat(16, 1) * whole
    return {name: np.array(operand, order="C") for name, operand in operands.items()}, values.astype(np.float32)


def write_gguf(path, architecture, tensors, arrays={}, **settings):
    """A tensor is an array, or a format's name and its bytes."""
    writer = gguf.GGUFWriter(path, architecture)
    for key, array in arrays.items():
        writer.add_array(key, array)
    for key, value in settings.items():
        getattr(writer, f"add_{key}")(value)
    for name, tensor in tensors.items():
        weight, data = tensor if isinstance(tensor, tuple) else (None, tensor)
        writer.add_tensor(name, data, raw_dtype=weight and gguf.GGMLQuantizationType[weight.upper()])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def assert_near(actual, expected, error=2e-3):
    """Each element is within `error` times the largest of those expected."""
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=error * np.abs(expected).max(initial=0))
