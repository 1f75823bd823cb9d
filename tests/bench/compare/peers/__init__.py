"""Which peers there are, and which cases each can do. Only a worker imports a peer's module, which has:

start(cases)    readies the peer, and returns a line on its version and on how it is driven
measure(case)   returns the microseconds of one launch, or raises
warm_up(case)   if the peer `compiles`: fills its cache on disk, while other processes do the same
"""

from collections.abc import Callable
from dataclasses import dataclass

from cases import EINSUM_SETS, LINEAR_SETS, Case, is_routed


@dataclass(frozen=True)
class Peer:
    title: str
    covers: Callable
    compiles: bool = False


def linears(*formats: tuple[str, str], routed: bool = False) -> Callable[[Case], bool]:
    """`routed` admits experts too. No peer is timed with a gate, which none of them fuses as it is driven here."""

    def covers(case: Case) -> bool:
        if case["set"] not in LINEAR_SETS or "gate" in case or (is_routed(case) and not routed):
            return False
        return (case["weight"], case["input"]) in formats

    return covers


def on_hopper(covers: Callable[[Case], bool]) -> Callable[[Case], bool]:
    """The code for other cards is held only against what their owners use."""
    return lambda case: case["set"] != "mma-sync" and covers(case)


def is_einsum(case):
    return case["set"] in EINSUM_SETS


Q4_K, FP4, FP8 = ("q4_k", "bf16"), ("fp4_planar", "bf16"), ("block_fp8", "bf16")
FP8_BY_FP8 = "block_fp8", "e4m3"
OTHER_GGUF = [(weight, "bf16") for weight in "q8_0 q6_k q5_k mxfp4 iq4_nl iq4_xs q3_k q2_k iq3_s iq2_s".split()]

PEERS = {
    # It has no module, since `ptxgen bench` times it.
    "cublas": Peer("cuBLAS", lambda case: not is_einsum(case) and not is_routed(case) and case["set"] != "stages"),
    "humming": Peer(
        "Humming", on_hopper(linears(Q4_K, FP4, FP8, FP8_BY_FP8, ("fp8", "e4m3"), routed=True)), compiles=True
    ),
    "deepgemm": Peer("DeepGEMM", linears(FP8_BY_FP8), compiles=True),
    "ggml": Peer("ggml", linears(Q4_K, FP4, ("q4_k", "q8_1"), ("q4_k", "f32"), *OTHER_GGUF)),
    # It is built for few rows, and many would take most of a run's time.
    "torch_int4": Peer("PyTorch int4", on_hopper(lambda case: linears(Q4_K)(case) and case["m"] <= 512)),
    "torch_einsum": Peer("torch.einsum", is_einsum),
    "xla": Peer("XLA", is_einsum),
}
