"""Times a token of Transformers' Llama as one CUDA graph, with a GGUF file's weights as stored and then in bf16."""

import argparse
import statistics
from pathlib import Path

import gguf
import ptxgen.torch
import torch
from transformers import AutoModelForCausalLM, LlamaConfig, StaticCache

CONTEXT, PROMPT = 512, 16
WARM_UPS, SAMPLES = 10, 51
LAYERS = ["embed_tokens", "lm_head", *(f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down"))]


def config_of(path):
    """AutoConfig would need a vocabulary, which a model of random weights lacks."""
    reader = gguf.GGUFReader(path)
    keys = {
        "hidden_size": "embedding_length",
        "intermediate_size": "feed_forward_length",
        "num_hidden_layers": "block_count",
        "num_attention_heads": "attention.head_count",
        "num_key_value_heads": "attention.head_count_kv",
    }
    table = next(tensor for tensor in reader.tensors if tensor.name == "token_embd.weight")
    sizes = {name: reader.fields[f"llama.{key}"].contents() for name, key in keys.items()}
    return LlamaConfig(vocab_size=int(table.shape[1]), **sizes)


def decoder(model):
    """Reads a prompt, and gives a function that decodes the next token greedily, and gives its logits."""
    cache, places = StaticCache(model.config, max_cache_len=CONTEXT), torch.arange(CONTEXT, device=model.device)

    def logits_after(ids, positions):
        mask = (places <= positions[:, None])[None, None]
        return model(ids[None], mask, positions[None], cache).logits[0, -1:]

    token, position = logits_after(places[:PROMPT], places[:PROMPT]).argmax(-1), places[PROMPT : PROMPT + 1].clone()

    def step():
        logits = logits_after(token, position)
        token.copy_(logits.argmax(-1))
        position.add_(1)
        return logits

    return step


def replay_ms(graph):
    times = []
    for _ in range(WARM_UPS + SAMPLES):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return statistics.median(times[WARM_UPS:])


def captured(path, dense):
    """Gives the graph, what it must keep alive, and the most memory that PyTorch has reserved for it."""
    before = torch.cuda.memory_reserved()
    torch.cuda.reset_peak_memory_stats()
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config_of(path), dtype=torch.bfloat16).eval()
    step = decoder(ptxgen.torch.load_gguf(model, path, dense=dense))
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = step()
    graph.replay()
    if not (logits.isfinite().all() and logits.any()):
        raise SystemExit("the graph's logits are zero or not finite")
    return graph, step, torch.cuda.max_memory_reserved() - before


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file of the architecture llama")
    path = parser.parse_args().model
    runs = {"ptxgen": captured(path, ()), "bf16": captured(path, LAYERS)}
    times = {name: replay_ms(graph) for name, (graph, _, _) in runs.items()}
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; the file has {path.stat().st_size / 1e9:.2f} GB"
    )
    for name, (_, _, size) in runs.items():
        print(
            f"{name:7}{times[name]:6.2f} ms a token, {size / 1e9:6.2f} GB: {size / path.stat().st_size:.3f} of the file"
        )
    print(f"ptxgen is {times['bf16'] / times['ptxgen']:.2f} times as fast")


if __name__ == "__main__":
    main()
