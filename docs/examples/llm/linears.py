"""A checkpoint's linears in two ways: by ptxgen on the file's own bytes, and by PyTorch on dequantised weights."""

import json
from pathlib import Path

import torch
from checkpoint import Checkpoint
from ptxgen_torch import Runtime


class Kernels:
    """The bundle of an imported spec. Its manifest says which tensors each kernel serves."""

    def __init__(self, runtime: Runtime, folder: str) -> None:
        self.bundle = runtime.open(folder)
        kernels = json.loads(Path(folder, "manifest.json").read_text())["kernels"]
        self.serving = {tensor: kernel for kernel in kernels for tensor in kernel.get("tensors", [])}


class QuantisedLinear:
    def __init__(self, checkpoint: Checkpoint, kernels: Kernels, device: str, name: str) -> None:
        entry = kernels.serving.get(f"{name}.weight")
        if entry is None:
            raise ValueError(f"no kernel serves {name}.weight; the bundle must come from importing this model")
        operands = {operand["name"]: operand for operand in entry["operands"]}
        # The runtime cannot know a tensor's dtype.
        if operands["x"]["element"] != "f32":
            raise ValueError("the model's activations are f32; import it with --input f32")
        self.order = list(operands)
        self.n = entry["weights"]["n"]
        self.most_rows = entry["variables"][0]["max"]
        self.bias = _bias(checkpoint, name, device)
        self.kernel = kernels.bundle.prepare(entry["name"])
        self.bank = self.kernel.admit(self.bind(w=checkpoint.stored(f"{name}.weight")), [1])
        self.workspace = torch.empty(self.kernel.workspace_bytes([self.most_rows]), dtype=torch.uint8, device=device)

    def bind(self, **tensors: torch.Tensor | None) -> list[torch.Tensor | None]:
        return [tensors.get(name) for name in self.order]

    def launch(self, x: torch.Tensor) -> torch.Tensor:
        y = x.new_empty(len(x), self.n)
        self.kernel.launch(self.bind(x=x, bias=self.bias, y=y), [len(x)], self.bank, self.workspace)
        return y

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.launch(rows) for rows in x.contiguous().split(self.most_rows)])


class DequantisedLinear:
    def __init__(self, checkpoint: Checkpoint, device: str, name: str) -> None:
        self.weight = checkpoint.dequantised(f"{name}.weight").to(device)
        self.bias = _bias(checkpoint, name, device)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(x, self.weight, self.bias)


def _bias(checkpoint: Checkpoint, name: str, device: str) -> torch.Tensor | None:
    return checkpoint.dequantised(f"{name}.bias").to(device) if f"{name}.bias" in checkpoint.tensors else None
