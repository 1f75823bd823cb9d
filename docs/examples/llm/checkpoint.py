"""Reads a GGUF file's settings, tensors and vocabulary with the `gguf` package."""

from typing import Any

import gguf
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers


class Checkpoint:
    def __init__(self, path: str) -> None:
        self.reader = gguf.GGUFReader(path)
        self.tensors = {tensor.name: tensor for tensor in self.reader.tensors}

    def setting(self, key: str) -> Any:
        return self.reader.fields[key].contents()

    def stored(self, name: str) -> torch.Tensor:
        """The tensor's bytes as they lie in the file, a row for each output."""
        return torch.tensor(self.tensors[name].data)

    def dequantised(self, name: str, rows: list[int] | slice = slice(None)) -> torch.Tensor:
        tensor = self.tensors[name]
        return torch.tensor(gguf.dequantize(tensor.data[rows], tensor.tensor_type))

    def tokenizer(self) -> Tokenizer:
        """GPT-2's byte-level BPE."""
        vocabulary = {token: index for index, token in enumerate(self.setting("tokenizer.ggml.tokens"))}
        merges = [tuple(merge.split(" ")) for merge in self.setting("tokenizer.ggml.merges")]
        tokenizer = Tokenizer(models.BPE(vocabulary, merges))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        return tokenizer
