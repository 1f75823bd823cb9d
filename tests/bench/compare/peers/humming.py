import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import humming
import method
import operands
import routing
import torch
from cases import Case, is_routed, matrix_of
from humming.forward import humming_forward
from humming.layer import HummingLayer
from humming.tune import get_heuristics_config

Config = dict[str, Any]
Tensors = dict[str, torch.Tensor]
Launch = Callable[[Iterable[torch.Tensor], int], torch.Tensor]

GROUP, BLOCK = operands.GROUP, operands.BLOCK
WEIGHTS = "weight", "weight_scale", "zero_point", "weight_scale_2", "bias"
# Servers pad n and k to these multiples, without which it has fewer tiles to choose from.
PADDING = 256, 128
# The most elements along one axis of a tensor copy, such as that of a tile's zero points.
WIDEST_BOX = 256
# With more rows the microsecond or two at stake is lost in the noise.
MOST_DEPENDENT_ROWS = 64


def start(cases: list[Case]) -> str:
    return (
        f"{humming.__version__}, repacked, with its own schedules; up to {MOST_DEPENDENT_ROWS} rows the faster of that "
        "with and without dependent launch. Q4_K is `uint4` with a bf16 scale and zero point for 32 weights. "
        "Experts use its indexed kernel, and sorting their rows is not timed"
    )


def checkpoint(name: str, input_name: str, w: operands.Matrix) -> tuple[Config, Config, Tensors]:
    """The layer's configurations of weight and input, and its tensors."""
    if name == "fp8":
        return (
            {"dtype": "float8e4m3", "scale_type": "tensor"},
            {"dtype": "float8e4m3", "quant_mode": "static_tensor"},
            {"weight": w.codes.view(torch.int32), "weight_scale": w.scales.view(1)},
        )
    if name == "block_fp8" and input_name == "e4m3":
        return (
            {"dtype": "float8e4m3", "group_size": BLOCK, "group_size_n": BLOCK},
            {"dtype": "float8e4m3", "group_size": BLOCK},
            {"weight": w.codes.view(torch.int32), "weight_scale": w.scales},
        )
    if name == "block_fp8":
        config = {"quant_method": "fp8", "weight_block_size": [BLOCK, BLOCK]}
        return config, {}, {"weight": w.codes, "weight_scale_inv": w.scales}

    codes = operands.nibbles(w.codes[:, ::2], w.codes[:, 1::2]).view(torch.int32)
    if name == "fp4_planar":
        config = {"dtype": "float4e2m1", "group_size": GROUP, "scale_dtype": "float8e8m0"}
        return config, {}, {"weight": codes, "weight_scale": operands.exponents(w.scales).view(torch.float8_e8m0fnu)}
    config = {"dtype": "uint4", "group_size": GROUP, "has_zero_point": True, "is_fp_zero_point": True}
    return config, {}, {"weight": codes, "weight_scale": w.scales, "zero_point": w.minimums / w.scales}


@lru_cache(maxsize=1)
def repacked(
    name: str, input_name: str, n: int, k: int, experts: int, has_bias: bool
) -> tuple[operands.Matrix, HummingLayer, Tensors]:
    rows = n * max(experts, 1)
    w = operands.weights(name, rows, k)
    weight_config, input_config, tensors = checkpoint(name, input_name, w)
    if has_bias:
        w.bias = tensors["bias"] = operands.random_bias(rows)
    if experts:
        tensors = {key: tensor.unflatten(0, (experts, -1)) for key, tensor in tensors.items()}
    with torch.device(operands.DEVICE):
        layer = HummingLayer(
            n, k, weight_config, input_config, *PADDING, experts or None, has_bias, torch_dtype=torch.bfloat16
        )
    layer.load_from_tensors(tensors)
    layer.transform()
    return w, layer, {each: getattr(layer, each).data for each in WEIGHTS if hasattr(layer, each)}


def sorted_routing(ids: routing.Ids, height: int) -> Tensors:
    places, experts = routing.tiles(ids, height)
    lists = {"sorted_ids": places, "expert_ids": experts, "num_tokens_padded": len(places)}
    return {key: torch.tensor(each, device=operands.DEVICE, dtype=torch.int32) for key, each in lists.items()}


def launchers(
    case: Case, x: operands.Matrix, layer: HummingLayer, names: Iterable[str], routings: list[routing.Ids]
) -> list[Launch]:
    """A launch takes a copy of the tensors with these names, and the number of a routing, or 0 if there are none."""
    x_scales, by_columns = x.scales, False
    if x_scales is not None and case["weight"] == "fp8":
        x_scales = x_scales.view(1)
    elif x_scales is not None and not is_routed(case):
        x_scales, by_columns = operands.by_columns(x_scales), True
    compute = {"use_m_major_input_scale": by_columns, "gemm_type": "indexed" if is_routed(case) else "dense"}
    y = operands.output(case)

    # Asking for one m spares compiling the kernels of all the others.
    own = get_heuristics_config(layer.humming_config, shape_m=len(y), **compute)
    if case["weight"] == "q4_k" and own["block_shape"][1] > WIDEST_BOX:
        # As it stands, this schedule fails to launch.
        own = own | {"use_tma_bzp": False}
    routes = [sorted_routing(ids, own["block_shape"][0]) for ids in routings] or [{}]

    def launcher(schedule: Config) -> Launch:
        configs = {"compute_config": json.dumps(compute), "tuning_config": json.dumps(schedule)}
        return lambda copy, number: humming_forward(
            layer.humming_config,
            x.codes,
            outputs=y,
            input_scale=x_scales,
            locks=layer.locks,
            top_k=len(y) // len(x.codes),
            **dict(zip(names, copy, strict=True)),
            **routes[number],
            **configs,
        )

    other = own | {"use_pdl": not own.get("use_pdl")}
    return [launcher(own), launcher(other)] if case["m"] <= MOST_DEPENDENT_ROWS else [launcher(own)]


def routings_of(case: Case) -> list[routing.Ids]:
    return routing.routings(case["experts"], case["top_k"], case["m"]) if is_routed(case) else []


def warm_up(case: Case) -> None:
    _, layer, tensors = repacked(*matrix_of(case))
    for launch in launchers(case, operands.activations(case), layer, tensors, routings_of(case)):
        launch(tensors.values(), 0)


def measure(case: Case) -> float:
    w, layer, tensors = repacked(*matrix_of(case))
    x, routings = operands.activations(case), routings_of(case)
    if routings:
        share = len(set(routings[0])) / case["experts"]
        copies = method.replicate_routed(list(tensors.values()), share, len(routings))
        # The last launch leaves the result that is checked.
        expected = operands.routed_product(x, w, case["n"], routings[copies[-1][1]])
    else:
        copies, expected = [(copy, 0) for copy in method.replicate(list(tensors.values()))], operands.product(x, w)
    return min(method.graph_us(launch, copies, expected) for launch in launchers(case, x, layer, tensors, routings))
