"""Runs the first MLP of a GGUF model over several ranks, and checks it against the whole MLP in PyTorch."""

import argparse
import os

import gguf
import ptxgen
import torch
from torch import distributed

GATE, UP, DOWN = (f"blk.0.ffn_{name}.weight" for name in ("gate", "up", "down"))
ROWS = 4


def shares_of(bundle: ptxgen.Bundle, hidden: int, ranks: int) -> list[int]:
    """How many hidden values each rank has. If they cannot be equal, the first ranks take one block more."""
    sizes = sorted(kernel.shape("w")[0] for kernel in bundle.find_tensor(UP))
    small, large = sizes[0], sizes[-1]
    larger_ranks = (hidden - small * ranks) // max(large - small, 1)
    shares = [large if rank < larger_ranks else small for rank in range(ranks)]
    if sum(shares) != hidden or large != shares[0]:
        raise SystemExit(f"the spec is not for {ranks} ranks; import the model with --tp {ranks}")
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("spec", help="what `ptxgen import --tp` wrote for it")
    parser.add_argument("--backend", default="nccl")
    arguments = parser.parse_args()

    device = torch.device("cpu")
    if os.environ.get("PTXGEN_DEVICE") != "sim":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    distributed.init_process_group(arguments.backend)
    rank, ranks = distributed.get_rank(), distributed.get_world_size()

    bundle = ptxgen.compile(arguments.spec)
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(arguments.model).tensors}
    width, hidden = map(int, tensors[UP].shape)
    shares = shares_of(bundle, hidden, ranks)
    first, share = sum(shares[:rank]), shares[rank]

    def shard(name: str) -> tuple[ptxgen.Kernel, torch.Tensor]:
        """Gate and up are cut between rows, and down between the blocks of each row."""
        axis, shape = (1, (width, share)) if name == DOWN else (0, (share, width))
        stored = tensors[name].data
        start, end = (edge * stored.shape[axis] // hidden for edge in (first, first + share))
        kernel = next(kernel for kernel in bundle.find_tensor(name) if kernel.shape("w") == shape)
        w = torch.from_numpy(stored.take(range(start, end), axis))
        kernel.check_weights(w=w)
        return kernel, w.to(device)

    (gate, w_gate), (up, w_up), (down, w_down) = map(shard, (GATE, UP, DOWN))
    silu = torch.nn.functional.silu
    x = torch.randn(ROWS, width, generator=torch.Generator().manual_seed(0)).to(device, torch.bfloat16)
    y = down(silu(gate(x, w_gate)) * up(x, w_up), w_down).float()
    distributed.all_reduce(y)

    if rank == 0:
        dense = [gguf.dequantize(tensors[name].data, tensors[name].tensor_type) for name in (GATE, UP, DOWN)]
        whole_gate, whole_up, whole_down = (torch.tensor(values, device=device).T for values in dense)
        expected = (silu(x.float() @ whole_gate) * (x.float() @ whole_up)) @ whole_down
        # It is rounded to bf16 at each step.
        torch.testing.assert_close(y, expected, rtol=0, atol=0.02 * float(expected.abs().max()))
        print(f"{ranks} ranks with {shares} of the {hidden} hidden values match the whole MLP")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
