"""Writes what decode.cpp needs to know of a GGUF file: llama.json, the spec, and tensors.txt, the tensors' places."""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf

Keys = dict[str, Any]


class Llama:
    def __init__(self, path: Path, context: int) -> None:
        self.reader = gguf.GGUFReader(path)
        self.tensors = {tensor.name: tensor for tensor in self.reader.tensors}
        self.unused = set(self.tensors)
        self.kernels: list[Keys] = []
        if (architecture := self.reader.fields["general.architecture"].contents()) != "llama":
            raise SystemExit(f"the model's architecture is {architecture}, not llama")
        if self.setting("expert_count", 0):
            raise SystemExit("the model has experts, which this example leaves out")

        self.add_attention(context)
        self.add("gather", "embed", self.matrix("token_embd"))
        for block in (f"blk.{layer}" for layer in range(self.setting("block_count"))):
            self.add_projections(block)
            self.add_linear(f"{block}.attn_output", {"residual": True})
            if self.matrix(f"{block}.ffn_gate") != self.matrix(f"{block}.ffn_up"):
                raise SystemExit(f"ffn_gate and ffn_up of {block} differ in format, so one kernel cannot read both")
            self.add_linear(f"{block}.ffn_up", self.norm(f"{block}.ffn_norm") | {"gate": "swiglu"})
            self.add_linear(f"{block}.ffn_down", {"residual": True})
        head = "output" if "output.weight" in self.tensors else "token_embd"
        self.add_linear(head, self.norm("output_norm"))
        self.add("top_k", "choose", {"k": self.matrix(head)["n"], "input": "f32", "top_k": 1})
        if self.unused:
            raise SystemExit(f"this example has no use for {min(self.unused)}, so it would compute another model")

    def setting(self, key: str, default: Any = None) -> Any:
        field = self.reader.fields.get(f"llama.{key}")
        if field is None and default is None:
            raise SystemExit(f"the model lacks the setting llama.{key}")
        return default if field is None else field.contents()

    def use(self, name: str) -> gguf.ReaderTensor:
        if f"{name}.weight" not in self.tensors:
            raise SystemExit(f"the model lacks {name}.weight")
        self.unused.discard(f"{name}.weight")
        return self.tensors[f"{name}.weight"]

    def use_floats(self, name: str) -> None:
        if self.use(name).tensor_type != gguf.GGMLQuantizationType.F32:
            raise SystemExit(f"{name}.weight is not F32")

    def matrix(self, name: str) -> Keys:
        tensor = self.use(name)
        return {"weight": tensor.tensor_type.name.lower(), "n": int(tensor.shape[1]), "k": int(tensor.shape[0])}

    def norm(self, name: str) -> Keys:
        self.use_floats(name)
        return {"norm": "rms", "epsilon": self.setting("attention.layer_norm_rms_epsilon")}

    def add(self, op: str, name: str, keys: Keys) -> None:
        self.kernels.append({"name": name, "op": op, "m": 1, **keys})

    def add_for(self, tensor: str, op: str, name: str, keys: Keys) -> None:
        """Layers with the same shapes and formats share a kernel, which lists their tensors."""
        if all(kernel["name"] != name for kernel in self.kernels):
            self.add(op, name, keys | {"input": "f32", "tensors": []})
        next(kernel for kernel in self.kernels if kernel["name"] == name)["tensors"].append(f"{tensor}.weight")

    def add_linear(self, name: str, stages: Keys) -> None:
        keys = self.matrix(name)
        self.add_for(name, "linear", f"{name.split('.')[-1]}_{keys['weight']}_{keys['n']}x{keys['k']}", keys | stages)

    def add_projections(self, block: str) -> None:
        """Queries, keys and values are one launch, which is found by the queries' tensor."""
        matrices = [self.matrix(f"{block}.attn_{part}") for part in "qkv"]
        parts = [{"weight": matrix["weight"], "n": matrix["n"]} for matrix in matrices]
        keys = {"k": matrices[0]["k"], "parts": parts} | self.norm(f"{block}.attn_norm")
        self.add_for(f"{block}.attn_q", "linears", "_".join(["qkv", *(part["weight"] for part in parts)]), keys)

    def add_attention(self, context: int) -> None:
        count = self.setting("attention.head_count")
        head_dim = self.setting("attention.key_length", self.setting("embedding_length") // count)
        heads = {"heads": count, "kv_heads": self.setting("attention.head_count_kv", count), "head_dim": head_dim}
        heads |= {"n": context, "input": "f32"}
        self.add("attention", "attend", heads)

        rope = {"pairing": "adjacent", "rotary_dim": self.setting("rope.dimension_count", head_dim)}
        rope["theta"] = self.setting("rope.freq_base", 10000)
        scaling = self.setting("rope.scaling.type", "linear")
        if scaling == "linear":
            rope["factor"] = self.setting("rope.scaling.factor", self.setting("rope.scale_linear", 1)) or 1
        elif scaling != "none":
            raise SystemExit(f"the model scales its positions by {scaling}, which this example leaves out")
        if "rope_freqs.weight" in self.tensors:
            self.use_floats("rope_freqs")
            rope["frequency_factors"] = True
        self.add("rope", "turn", heads | rope)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file of Llama's architecture")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--context", type=int, default=2048, help="the most tokens of a text")
    arguments = parser.parse_args()

    llama = Llama(arguments.model, arguments.context)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    (arguments.folder / "llama.json").write_text(json.dumps({"kernels": llama.kernels}, indent=1) + "\n")
    places = (f"{name} {tensor.data_offset} {tensor.n_bytes}\n" for name, tensor in llama.tensors.items())
    (arguments.folder / "tensors.txt").write_text("".join(places))


if __name__ == "__main__":
    main()
