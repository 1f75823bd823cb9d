"""Continues a text with a GGUF model in Transformers, whose weights stay quantised on the GPU."""

import argparse
from pathlib import Path

import ptxgen.torch
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64)
    arguments = parser.parse_args()

    folder, file = arguments.model.parent, arguments.model.name
    tokenizer = AutoTokenizer.from_pretrained(folder, gguf_file=file)
    config = AutoConfig.from_pretrained(folder, gguf_file=file)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    ptxgen.torch.load_gguf(model, arguments.model)

    prompt = tokenizer(arguments.prompt, return_tensors="pt").to(model.device)
    print(tokenizer.decode(model.generate(**prompt, max_new_tokens=arguments.tokens, do_sample=False)[0]))


if __name__ == "__main__":
    main()
