"""Writes tiny random GGUF models."""

import gguf
import numpy

LAYERS, WIDTH, HEADS, KV_HEADS, HEAD_DIM, HIDDEN, TOKENS, EXPERTS, TOP_K = 2, 256, 4, 2, 64, 96, 80, 6, 3
ARCHITECTURES = ["llama", "qwen2", "qwen3", "qwen3moe", "gemma3", "gpt-oss"]
Type = gguf.GGMLQuantizationType


def layer_shapes(architecture):
    """Each tensor's shape, and a matrix's type."""
    queries, keys = HEADS * HEAD_DIM, KV_HEADS * HEAD_DIM
    attention = {"q": (queries, WIDTH), "k": (keys, WIDTH), "v": (keys, WIDTH), "output": (WIDTH, queries)}
    feed_forward = {"gate": (HIDDEN, WIDTH), "up": (HIDDEN, WIDTH), "down": (WIDTH, HIDDEN)}
    matrices = {f"attn_{name}": (shape, Type.Q5_0 if name == "v" else Type.Q4_0) for name, shape in attention.items()}
    if architecture in ("qwen3moe", "gpt-oss"):
        kind = Type.MXFP4 if architecture == "gpt-oss" else Type.Q4_1
        matrices |= {f"ffn_{name}_exps": ((EXPERTS, *shape), kind) for name, shape in feed_forward.items()}
        matrices["ffn_gate_inp"] = (EXPERTS, WIDTH), Type.F32
    else:
        matrices |= {f"ffn_{name}": (shape, Type.Q8_0) for name, shape in feed_forward.items()}

    norms = {"attn_norm": WIDTH, "post_attention_norm" if architecture == "gpt-oss" else "ffn_norm": WIDTH}
    if architecture in ("qwen3", "qwen3moe", "gemma3"):
        norms |= {"attn_q_norm": HEAD_DIM, "attn_k_norm": HEAD_DIM}
    if architecture == "gemma3":
        norms |= {"post_attention_norm": WIDTH, "post_ffw_norm": WIDTH}
    if architecture == "gpt-oss":
        norms["attn_sinks"] = HEADS
    biased = {"gpt-oss": list(matrices), "qwen2": ["attn_q", "attn_k", "attn_v"]}.get(architecture, [])
    return (
        {f"{name}.weight": matrix for name, matrix in matrices.items()}
        | {f"{name}.weight": ((size,), None) for name, size in norms.items()}
        | {f"{name}.bias": (matrices[name][0][:-1], None) for name in biased}
    )


def add_settings(writer, architecture):
    writer.add_context_length(4096)
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_key_length(HEAD_DIM)
    writer.add_value_length(HEAD_DIM)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(500.0)
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(TOKENS)
    if architecture in ("qwen3moe", "gpt-oss"):
        writer.add_expert_count(EXPERTS)
        writer.add_expert_used_count(TOP_K)
        writer.add_expert_feed_forward_length(HIDDEN)
    if architecture in ("gemma3", "gpt-oss"):
        writer.add_sliding_window(16)
    if architecture == "gpt-oss":
        writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        writer.add_rope_scaling_factor(32.0)
        writer.add_rope_scaling_orig_ctx_len(128)


def write_model(path, architecture, decoded=False):
    """With `decoded`, the same weights are f32s, for which llama.cpp's CPU does not round the activations."""
    shapes = {"token_embd.weight": ((TOKENS, WIDTH), Type.Q8_0), "output_norm.weight": ((WIDTH,), None)}
    shapes["output.weight"] = (TOKENS, WIDTH), Type.F16
    if architecture == "llama":
        shapes["rope_freqs.weight"] = (HEAD_DIM // 2,), None
    for layer in range(LAYERS):
        shapes |= {f"blk.{layer}.{name}": shape for name, shape in layer_shapes(architecture).items()}

    random = numpy.random.default_rng(1)
    writer = gguf.GGUFWriter(path, architecture)
    add_settings(writer, architecture)
    for name, (shape, kind) in shapes.items():
        if kind is None:
            values = random.uniform(-0.3, 0.3, shape) + (not name.endswith("bias"))
            writer.add_tensor(name, values.astype(numpy.float32))
            continue
        values = random.normal(0, shape[-1] ** -0.5, shape)
        if "gate_inp" in name:
            # With independent rows, near ties would be common, and rounding would change which experts are chosen.
            values = numpy.outer(random.permutation(numpy.linspace(-2, 2, EXPERTS)), values[0])
        stored = gguf.quantize(values.astype(numpy.float32), kind)
        if decoded:
            stored, kind = gguf.dequantize(stored, kind).astype(numpy.float32), Type.F32
        writer.add_tensor(name, stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
