"""Imports models of real sizes, whose data are holes in sparse files, and holds specs/models/ against them."""

import json
import math
import os
import re
import unittest
from fnmatch import fnmatchcase
from pathlib import Path

from models import ModelTest, byte_shape, gguf, np, write_hollow_safetensors

SPECS = Path(__file__).resolve().parents[3] / "specs/models"
SHAPE_KEYS = ["weight", "n", "k", "experts", "top_k", "input_per_expert", "groups", "bias"]


def llama3_8b():
    tensors = {"token_embd.weight": ("Q4_K", 128256, 4096), "output.weight": ("Q6_K", 128256, 4096)}
    for layer in range(32):
        mixed = "Q6_K" if layer % 2 else "Q4_K"
        linears = {"attn_q": ("Q4_K", 4096, 4096), "attn_k": ("Q4_K", 1024, 4096), "attn_v": (mixed, 1024, 4096)}
        linears |= {"attn_output": ("Q4_K", 4096, 4096), "ffn_down": (mixed, 4096, 14336)}
        linears |= dict.fromkeys(["ffn_gate", "ffn_up"], ("Q4_K", 14336, 4096))
        tensors |= {f"blk.{layer}.{name}.weight": tensor for name, tensor in linears.items()}
    return tensors


def deepseek_v4_layer(layer, width, hidden, experts):
    def mlp(stem):
        return {f"{stem}.w1": (hidden, width), f"{stem}.w3": (hidden, width), f"{stem}.w2": (width, hidden)}

    stem = f"layers.{layer}"
    attention = {"wq_a": (1024, width), "wq_b": (32768, 1024), "wkv": (512, width)}
    attention |= {"wo_a": (8192, 4096), "wo_b": (width, 8192)}
    dense = {f"{stem}.attn.{name}": shape for name, shape in attention.items()} | mlp(f"{stem}.ffn.shared_experts")
    tensors = {f"{stem}.ffn.gate.weight": ("BF16", experts, width)}
    for name, (n, k) in dense.items():
        tensors |= {f"{name}.weight": ("F8_E4M3", n, k), f"{name}.scale": ("F8_E8M0", n // 128, k // 128)}
    for expert in range(experts):
        for name, (n, k) in mlp(f"{stem}.ffn.experts.{expert}").items():
            tensors |= {f"{name}.weight": ("I8", n, k // 2), f"{name}.scale": ("F8_E8M0", n, k // 32)}
    return tensors


def gpt_oss_120b():
    tensors = dict.fromkeys(["model.embed_tokens.weight", "lm_head.weight"], ("BF16", 201088, 2880))
    dense = {"self_attn.q_proj": (4096, 2880), "self_attn.k_proj": (512, 2880), "self_attn.v_proj": (512, 2880)}
    dense |= {"self_attn.o_proj": (2880, 4096), "mlp.router": (128, 2880)}
    for layer in (f"model.layers.{i}" for i in range(36)):
        for name, (n, k) in dense.items():
            tensors |= {f"{layer}.{name}.weight": ("BF16", n, k), f"{layer}.{name}.bias": ("BF16", n)}
        for name, n in [(f"{layer}.mlp.experts.gate_up_proj", 5760), (f"{layer}.mlp.experts.down_proj", 2880)]:
            tensors |= {f"{name}_blocks": ("U8", 128, n, 90, 16), f"{name}_scales": ("U8", 128, n, 90)}
            tensors[f"{name}_bias"] = ("BF16", 128, n)
    return tensors


class RealModelsTest(ModelTest):
    def check_spec(self, name, model):
        """Each of the model's weights has a kernel of its shape in the spec, and each kernel there has a weight."""
        spec = json.loads(re.sub(r"//.*", "", (SPECS / name).read_text()))["kernels"]
        used = set()
        for found in self.imported(model).values():
            keys = SHAPE_KEYS + (["gate", "limit"] if "gate" in found else [])
            alike = [kernel for kernel in spec if all(kernel.get(key) == found.get(key) for key in keys)]
            for tensor in found["tensors"]:
                serving = [kernel["name"] for kernel in alike if any(fnmatchcase(tensor, p) for p in kernel["tensors"])]
                self.assertEqual(len(serving), 1, tensor)
                used.update(serving)
        explained = json.loads(self.ptxgen("explain", SPECS / name, "--json"))["kernels"]
        self.assertCountEqual(used, [kernel["name"] for kernel in explained])

    def write_deepseek_v4(self, layers, width, hidden, experts):
        model = self.folder / "model"
        model.mkdir()
        (model / "config.json").write_text(json.dumps({"num_experts_per_tok": 6, "o_groups": 8, "swiglu_limit": 10}))
        write_hollow_safetensors(model / "head.safetensors", {"head.weight": ("BF16", 129280, width)})
        for layer in range(layers):
            write_hollow_safetensors(model / f"{layer}.safetensors", deepseek_v4_layer(layer, width, hidden, experts))
        return model

    def test_llama3_8b(self):
        writer = gguf.GGUFWriter(self.folder / "model.gguf", "llama")
        for name, (kind, *shape) in llama3_8b().items():
            shape = byte_shape(kind, shape)
            writer.add_tensor_info(name, shape, np.uint8, math.prod(shape), gguf.GGMLQuantizationType[kind])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        writer.close()
        os.truncate(writer.path, 5 * 10**9)
        self.check_spec("llama3_8b_q4_k_m.json", writer.path)

    def test_deepseek_v4_flash(self):
        self.check_spec("deepseek_v4_flash.json", self.write_deepseek_v4(2, 4096, 2048, 256))

    def test_gpt_oss_120b(self):
        write_hollow_safetensors(self.folder / "model.safetensors", gpt_oss_120b())
        (self.folder / "config.json").write_text(json.dumps({"num_experts_per_tok": 4, "swiglu_limit": 7.0}))
        self.check_spec("gpt_oss_120b.json", self.folder)

    def test_the_experts_of_deepseek_v4_pro_are_imported_within_the_memory_cap(self):
        model = self.write_deepseek_v4(61, 7168, 3072, 384)
        self.assertGreater(sum(file.stat().st_size for file in model.iterdir()), 800 * 10**9)
        kernels = self.imported(model, "--tp", 8)
        self.assertEqual(len(kernels["fp4_planar_384x7168_experts_swiglu"]["tensors"]), 2 * 61 * 384)


if __name__ == "__main__":
    unittest.main()
