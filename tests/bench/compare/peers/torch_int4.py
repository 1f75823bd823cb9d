from functools import lru_cache

import method
import operands
import torch

INNER_K_TILES = 8


def start(cases):
    return (
        f"`_weight_int4pack_mm` of PyTorch {torch.__version__}, up to 512 rows. "
        "Q4_K is repacked, with a bf16 scale and offset for 32 weights"
    )


@lru_cache(maxsize=1)
def packed(n, k):
    w = operands.weights("q4_k", n, k)
    codes = torch._convert_weight_to_int4pack(operands.nibbles(w.codes[:, 1::2], w.codes[:, ::2]), INNER_K_TILES)
    # Its weight is (code - 8) * scale + offset.
    factors = torch.stack([w.scales.T, (8 * w.scales - w.minimums).T], dim=-1).bfloat16().contiguous()
    return w, method.replicate([codes, factors])


def measure(case):
    w, copies = packed(case["n"], case["k"])
    x = operands.activations(case)

    def launch(codes, factors):
        return torch._weight_int4pack_mm(x.codes, codes, operands.GROUP, factors)

    return method.graph_us(launch, copies, operands.product(x, w))
