"""GPT-2 in PyTorch, except for its linears, which the caller provides."""

from collections.abc import Callable

import torch
from checkpoint import Checkpoint
from torch.nn.functional import gelu, layer_norm, scaled_dot_product_attention

Linear = Callable[[torch.Tensor], torch.Tensor]
# From the name that a weight and its bias share, such as "blk.0.ffn_up", to their layer.
LinearFactory = Callable[[str], Linear]


class Norm:
    def __init__(self, checkpoint: Checkpoint, name: str, device: str) -> None:
        self.weight = checkpoint.dequantised(f"{name}.weight").to(device)
        self.bias = checkpoint.dequantised(f"{name}.bias").to(device)
        self.epsilon = checkpoint.setting("gpt2.attention.layer_norm_epsilon")

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return layer_norm(x, self.weight.shape, self.weight, self.bias, self.epsilon)


class Block:
    """Keeps the keys and values of the tokens that it has seen."""

    def __init__(self, checkpoint: Checkpoint, name: str, linear: LinearFactory, device: str) -> None:
        self.heads = checkpoint.setting("gpt2.attention.head_count")
        self.attention_norm = Norm(checkpoint, f"{name}.attn_norm", device)
        self.mlp_norm = Norm(checkpoint, f"{name}.ffn_norm", device)
        self.qkv, self.output = linear(f"{name}.attn_qkv"), linear(f"{name}.attn_output")
        self.up, self.down = linear(f"{name}.ffn_up"), linear(f"{name}.ffn_down")
        width = checkpoint.setting("gpt2.embedding_length")
        self.keys = self.values = torch.empty(self.heads, 0, width // self.heads, device=device)

    def attend(self, x: torch.Tensor) -> torch.Tensor:
        queries, keys, values = self.qkv(x).view(len(x), 3, self.heads, -1).permute(1, 2, 0, 3)
        earlier = self.keys.shape[1]
        self.keys, self.values = torch.cat([self.keys, keys], dim=1), torch.cat([self.values, values], dim=1)
        visible = torch.ones(len(x), earlier + len(x), dtype=torch.bool, device=x.device).tril(earlier)
        mixed = scaled_dot_product_attention(queries, self.keys, self.values, visible)
        return self.output(mixed.transpose(0, 1).reshape(x.shape))

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.attend(self.attention_norm(x))
        return x + self.down(gelu(self.up(self.mlp_norm(x)), approximate="tanh"))


class Gpt2:
    """Follows one text: each call takes its next tokens, and gives a row of logits for each."""

    def __init__(self, checkpoint: Checkpoint, linear: LinearFactory, device: str) -> None:
        self.checkpoint, self.device = checkpoint, device
        layers = range(checkpoint.setting("gpt2.block_count"))
        self.blocks = [Block(checkpoint, f"blk.{layer}", linear, device) for layer in layers]
        self.norm = Norm(checkpoint, "output_norm", device)
        self.output = linear("output" if "output.weight" in checkpoint.tensors else "token_embd")
        self.length = 0

    def __call__(self, tokens: list[int]) -> torch.Tensor:
        positions = slice(self.length, self.length + len(tokens))
        self.length += len(tokens)
        x = self.checkpoint.dequantised("token_embd.weight", tokens)
        x = (x + self.checkpoint.dequantised("position_embd.weight", positions)).to(self.device)
        for block in self.blocks:
            x = block(x)
        return self.output(self.norm(x))
