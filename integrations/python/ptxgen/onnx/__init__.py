"""A spec from an ONNX model's Einsum, MatMul, Gemm, Transpose and ReduceSum nodes."""

from ._convert import Conversion, Step, convert, run

__all__ = ["Conversion", "Step", "convert", "run"]
