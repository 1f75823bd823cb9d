"""Writes a Hugging Face GPT-2 as the f16 GGUF file that llama-quantize reads."""

import argparse
import json
from pathlib import Path

import gguf
import numpy
from safetensors.numpy import load_file


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    vocabulary = json.loads((folder / "vocab.json").read_bytes())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def add_tensors(writer: gguf.GGUFWriter, folder: Path, layers: int) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, layers)
    for source, tensor in load_file(folder / "model.safetensors").items():
        if source.endswith((".attn.bias", ".attn.masked_bias")):
            continue  # The causal mask.
        name = names.get_name("transformer." + source.removeprefix("transformer."), (".weight", ".bias"))
        if name is None:
            raise SystemExit(f"{source} is no tensor of GPT-2")
        # GPT-2 keeps its linears as [k, n].
        if tensor.ndim == 2 and name.startswith("blk."):
            tensor = tensor.T
        to_quantise = tensor.ndim == 2 and name != "position_embd.weight"
        writer.add_tensor(name, numpy.ascontiguousarray(tensor, numpy.float16 if to_quantise else numpy.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds config.json, vocab.json, merges.txt and model.safetensors")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    config = json.loads((arguments.folder / "config.json").read_bytes())
    if config.get("model_type") != "gpt2":
        parser.error(f"the model's type is {config.get('model_type')}, not gpt2")
    writer = gguf.GGUFWriter(arguments.output, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(config.get("n_inner") or 4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    add_vocabulary(writer, arguments.folder)
    add_tensors(writer, arguments.folder, config["n_layer"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
