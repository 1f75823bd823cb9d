import json

import numpy as np
import ptxgen.torch
import pytest
import torch
import transformers
from safetensors.torch import save_file
from tensors import BACK_END, DEVICE, assert_near, randn, tensor_of
from torch import nn
from weights import blocks, normal, planes, write_gguf

WIDTH, HEADS, KV_HEADS, HEAD, VOCABULARY = 64, 4, 2, 16, 24
SIZES = dict(
    hidden_size=WIDTH,
    intermediate_size=WIDTH,
    num_hidden_layers=1,
    num_attention_heads=HEADS,
    num_key_value_heads=KV_HEADS,
    head_dim=HEAD,
    vocab_size=VOCABULARY,
    tie_word_embeddings=True,
)
GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers.0.input_layernorm": "blk.0.attn_norm",
    "model.layers.0.post_attention_layernorm": "blk.0.ffn_norm",
    "model.layers.0.self_attn.o_proj": "blk.0.attn_output",
    **{f"model.layers.0.self_attn.{letter}_proj": f"blk.0.attn_{letter}" for letter in "qkv"},
    **{f"model.layers.0.mlp.{word}_proj": f"blk.0.ffn_{word}" for word in ("gate", "up", "down")},
}


def in_pairs(rows):
    """Row i of each head's first half, and then row i of its second."""
    order = [head + i + half for head in range(0, len(rows), HEAD) for i in range(HEAD // 2) for half in (0, HEAD // 2)]
    return rows[order]


def converted(path, architecture, config):
    """Writes a random model as llama.cpp's converter would, and gives the dense model with the same values."""
    dense, tensors = transformers.AutoModelForCausalLM.from_config(config).eval(), {}
    for name, parameter in dense.named_parameters():
        module, _, leaf = name.rpartition(".")
        stored, values = blocks("q8_0", *parameter.shape) if parameter.dim() == 2 else [normal(*parameter.shape)] * 2
        parameter.data = torch.from_numpy(values)
        if architecture == "llama" and module.endswith(("q_proj", "k_proj")):
            stored = in_pairs(stored)
        if architecture == "gemma" and module.endswith("norm"):
            stored = stored + 1
        tensors[f"{GGUF_NAMES[module]}.{leaf}"] = ("q8_0", stored) if parameter.dim() == 2 else stored
    write_gguf(path, architecture, tensors, block_count=1, head_count=HEADS, head_count_kv=KV_HEADS)
    return dense.to(DEVICE)


@pytest.mark.parametrize("architecture, more", [("llama", {"attention_bias": True}), ("qwen2", {}), ("gemma", {})])
def test_a_model_of_transformers(tmp_path, architecture, more):
    config = transformers.AutoConfig.for_model(architecture, **SIZES, **more)
    dense = converted(tmp_path / "model.gguf", architecture, config)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config).eval()
    assert ptxgen.torch.load_gguf(model, tmp_path / "model.gguf") is model

    assert not any(type(module) is nn.Linear for module in model.modules())
    assert not any(each.is_meta for each in (*model.parameters(), *model.buffers()))
    if architecture != "gemma":  # Its embedding is a subclass, and stays dense.
        assert model.lm_head.w is model.model.embed_tokens.w
        assert sum(each.nbytes for each in model.parameters()) < (tmp_path / "model.gguf").stat().st_size
    ids = torch.tensor([[3, 20, 7, 11, 0]], device=DEVICE)
    assert_near(model(ids).logits, dense(ids).logits)


def network():
    with torch.device("meta"):
        return nn.Sequential(nn.Embedding(8, 32), nn.Linear(32, 32), nn.LayerNorm(32), nn.Linear(32, 8, bias=False))


@pytest.fixture
def own_names():
    """The tensors of a file that has the model's own names, and the dense model."""
    dense, tensors = network().to_empty(device=DEVICE), {}
    for name, parameter in dense.named_parameters():
        stored, values = blocks("q4_0", *parameter.shape) if parameter.dim() == 2 else [normal(*parameter.shape)] * 2
        parameter.data, tensors[name] = tensor_of(values), ("q4_0", stored) if parameter.dim() == 2 else stored
    return tensors, dense


def test_a_file_with_the_models_own_names(tmp_path, own_names):
    tensors, dense = own_names
    prefixed = [(f"unet.{name}", tensor) for name, tensor in tensors.items()]
    for part in (1, 2):
        path = write_gguf(tmp_path / f"model-0000{part}-of-00002.gguf", "flux", dict(prefixed[part - 1 :: 2]))
    with pytest.raises(ValueError, match="architecture flux is not among .*rename="):
        ptxgen.torch.load_gguf(network(), path)
    model = ptxgen.torch.load_gguf(network(), path, rename=lambda name: f"unet.{name}", dense=["3"])
    assert [type(module) for module in model] == [ptxgen.torch.Embedding, ptxgen.torch.Linear, nn.LayerNorm, nn.Linear]

    ids = torch.tensor([1, 7, 2], device=DEVICE)
    with torch.no_grad():
        assert_near(model(ids), dense(ids))
        assert_near(torch.compile(model, fullgraph=True, backend=BACK_END)(ids), dense(ids))
        assert_near(model.half()(ids), dense(ids).half(), 1e-2)


@pytest.mark.parametrize(
    "words, changes",
    [
        ("nothing for the model's 1.bias", {"1.bias": None}),
        ("no place for 3.bias", {"3.bias": normal(8)}),
        (r"3.weight has the shape \[32, 8\], but the model's 3.weight has \[8, 32\]", {"3.weight": normal(32, 8)}),
        ("3.weight: .*finite", {"3.weight": ("q4_0", np.full((8, 18), 0xFF, np.uint8))}),
    ],
)
def test_a_file_that_does_not_fit(tmp_path, own_names, words, changes):
    tensors = {name: tensor for name, tensor in (own_names[0] | changes).items() if tensor is not None}
    with pytest.raises(ValueError, match=words):
        ptxgen.torch.load_gguf(network(), write_gguf(tmp_path / "model.gguf", "flux", tensors))


def test_tensors_that_a_converter_reshaped(tmp_path):
    (flat, flat_values), (rows, row_values) = blocks("q8_0", 2, 32), blocks("q8_0", 1, 128)
    bias = tensor_of(normal(4)).bfloat16()
    tensors = {"0.weight": ("q8_0", rows), "0.bias": ("bf16", bias.cpu().view(torch.uint8).numpy())}
    shapes = {"comfy.gguf.orig_shape.0.weight": [4, 32], "comfy.gguf.orig_shape.1.weight": [16, 4]}
    path = write_gguf(tmp_path / "model.gguf", "flux", tensors | {"1.weight": ("q8_0", flat)}, shapes)
    model = nn.Sequential(nn.Linear(32, 4, device="meta"), nn.Linear(4, 16, bias=False, device="meta"))
    assert [type(module) for module in ptxgen.torch.load_gguf(model, path)] == [ptxgen.torch.Linear, nn.Linear]
    x = randn(2, 32)
    assert_near(model(x), (x @ tensor_of(row_values).view(4, 32).T + bias) @ tensor_of(flat_values).view(16, 4).T)


def test_a_truncated_file_and_a_buffer_with_no_values(tmp_path, own_names):
    path, model = write_gguf(tmp_path / "model.gguf", "flux", own_names[0]), network()
    model.register_buffer("table", torch.arange(4, device="meta"), persistent=False)
    with pytest.raises(ValueError, match="the buffer table is on the meta device"):
        ptxgen.torch.load_gguf(model, path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="truncated"):
        ptxgen.torch.load_gguf(network(), path)


PACKED = {"format": "pack-quantized", "config_groups": {"all": {"weights": {"num_bits": 4, "group_size": 32}}}}
QUANTISERS = {
    "awq": (["qweight", "scales", "qzeros"], {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "gemm"}),
    "gptq": (["qweight", "scales", "qzeros"], {"quant_method": "gptq", "bits": 4, "group_size": 32}),
    "int4_planar": (
        ["weight_packed", "weight_scale", "weight_zero_point"],
        {"quant_method": "compressed-tensors", **PACKED},
    ),
    "block_fp8": (["weight", "weight_scale_inv"], {"quant_method": "fp8", "weight_block_size": [128, 128]}),
    "nvfp4_planar": (["weight", "weight_scale", "weight_scale_2"], {"quant_method": "modelopt", "quant_algo": "NVFP4"}),
}


def quantised_folder(folder, weight, **more):
    """Gives a model on the meta device for it, and the function that the model should be."""
    (leaves, config), (operands, values), bias = QUANTISERS[weight], planes(weight, 16, 256), normal(16)
    arrays = dict(zip(leaves, operands.values())) | {"bias": bias, "input_scale": normal()} | more
    save_file({f"up.{leaf}": tensor_of(array, "cpu") for leaf, array in arrays.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"quantization_config": config}))
    model = nn.ModuleDict({"up": nn.Linear(256, 16, device="meta")})
    return model, lambda x: x @ tensor_of(values).T + tensor_of(bias)


@pytest.mark.parametrize("weight", QUANTISERS)
def test_safetensors(tmp_path, weight):
    (model, expected), x = quantised_folder(tmp_path, weight), randn(2, 256)
    assert isinstance(ptxgen.torch.load_safetensors(model, tmp_path).up, ptxgen.torch.Linear)
    assert_near(model.up(x), expected(x))


@pytest.mark.parametrize("name", ["model", "model-00001-of-00001"])
def test_safetensors_beside_the_model_are_not_read(tmp_path, name):
    (model, expected), x = quantised_folder(tmp_path, "awq"), randn(2, 256)
    (tmp_path / "model.safetensors").rename(tmp_path / f"{name}.safetensors")
    save_file({"up.bias": torch.full((16,), 100.0)}, tmp_path / "model_old.safetensors")
    assert_near(ptxgen.torch.load_safetensors(model, tmp_path).up(x), expected(x))


def test_safetensors_that_no_kernel_takes(tmp_path):
    model, _ = quantised_folder(tmp_path, "gptq", g_idx=np.arange(256, dtype="i4") % 8)
    with pytest.raises(ValueError, match="groups are not in order"):
        ptxgen.torch.load_safetensors(model, tmp_path)
