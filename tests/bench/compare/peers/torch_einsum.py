import method
import operands
import torch


def start(cases):
    return f"PyTorch {torch.__version__}, with the copy that makes its result contiguous"


def measure(case):
    tensors, expected = operands.einsum(case)

    def launch(*copy):
        return torch.einsum(case["equation"], *copy).contiguous()

    return method.graph_us(launch, method.replicate(tensors), expected)
