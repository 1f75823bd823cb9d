"""Continues a text with a GPT-2 whose linears ptxgen runs, and holds it against the same on dequantised weights."""

import argparse
import sys
from functools import partial

import torch
from checkpoint import Checkpoint
from gpt2 import Gpt2
from linears import DequantisedLinear, Kernels, QuantisedLinear
from ptxgen_torch import Runtime

DEVICE = "cuda"
PROMPT = "The best way to learn a language is to"
# Of the range of a position's logits. A kernel may round weights to bf16, which alone moves distilgpt2's by 0.016.
TOLERANCE = 0.03


def greedy(model: Gpt2, prompt: list[int], count: int) -> tuple[list[int], torch.Tensor]:
    """Gives the tokens that follow, and the logits at every position."""
    logits = [model(prompt)]
    tokens = [int(logits[-1][-1].argmax())]
    while len(tokens) < count:
        logits.append(model(tokens[-1:]))
        tokens.append(int(logits[-1][-1].argmax()))
    return tokens, torch.cat(logits)


def agree(tokens: list[int], logits: torch.Tensor, expected: torch.Tensor) -> bool:
    same = sum(a == b for a, b in zip(tokens, expected[-len(tokens) :].argmax(dim=1).tolist(), strict=True))
    errors = (logits - expected).abs().amax(dim=1)
    share = float((errors / (expected.amax(dim=1) - expected.amin(dim=1))).max())
    print(f"greedy text: {same} of {len(tokens)} tokens are those of the dequantised weights")
    print(f"logits: off by at most {errors.max():.2g}, or {share:.2g} of a position's range ({TOLERANCE} is allowed)")
    return same == len(tokens) and share <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file of GPT-2's architecture")
    parser.add_argument("bundle", help="the folder that `ptxgen generate` wrote for its imported spec")
    parser.add_argument("--runtime", default="libptxgen_runtime.so.1", help="the shared runtime's path")
    parser.add_argument("--prompt", default=PROMPT)
    parser.add_argument("--tokens", type=int, default=20, help="how many to add")
    arguments = parser.parse_args()

    checkpoint = Checkpoint(arguments.model)
    if (architecture := checkpoint.setting("general.architecture")) != "gpt2":
        parser.error(f"the model's architecture is {architecture}, not gpt2")
    tokenizer, context = checkpoint.tokenizer(), checkpoint.setting("gpt2.context_length")
    prompt = tokenizer.encode(arguments.prompt).ids
    if not 0 < len(prompt) < len(prompt) + arguments.tokens <= context:
        parser.error(f"the prompt and its continuation each need a token, and may have {context} together")

    # This one comes first because the runtime works in the context that PyTorch creates with its first tensor.
    reference = Gpt2(checkpoint, partial(DequantisedLinear, checkpoint, DEVICE), DEVICE)
    kernels = Kernels(Runtime(arguments.runtime), arguments.bundle)
    model = Gpt2(checkpoint, partial(QuantisedLinear, checkpoint, kernels, DEVICE), DEVICE)

    tokens, logits = greedy(model, prompt, arguments.tokens)
    print(tokenizer.decode(prompt + tokens), end="\n\n")
    # If the reference would choose each token after those before it, its own greedy text is the same.
    if not agree(tokens, logits, reference(prompt + tokens[:-1])):
        sys.exit("ptxgen and the dequantised weights disagree")


if __name__ == "__main__":
    main()
