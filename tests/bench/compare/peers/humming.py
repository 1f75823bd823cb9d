import json
from functools import lru_cache

import humming
import method
import operands
import torch
from cases import matrix_of
from humming.forward import humming_forward
from humming.layer import HummingLayer
from humming.tune import get_heuristics_config

GROUP, BLOCK = operands.GROUP, operands.BLOCK
# With more rows the microsecond or two at stake is lost in the noise.
MOST_DEPENDENT_ROWS = 64


def start(cases):
    return (
        f"{humming.__version__}, repacked, with its own schedules; up to {MOST_DEPENDENT_ROWS} rows the faster of that "
        "with and without dependent launch. Q4_K is `uint4` with a bf16 scale and zero point for 32 weights"
    )


def checkpoint(name, input_name, w):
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
def repacked(name, input_name, n, k):
    w = operands.weights(name, n, k)
    weight_config, input_config, tensors = checkpoint(name, input_name, w)
    with torch.device(operands.DEVICE):
        layer = HummingLayer(n, k, weight_config, input_config, torch_dtype=torch.bfloat16)
    layer.load_from_tensors(tensors)
    layer.transform()
    names = [each for each in ("weight", "weight_scale", "zero_point", "weight_scale_2") if hasattr(layer, each)]
    return w, layer, {each: getattr(layer, each).data for each in names}


def launchers(case, x, layer, names):
    by_columns = case["weight"] == "block_fp8" and x.scales is not None
    x_scales = x.scales if x.scales is None else operands.by_columns(x.scales) if by_columns else x.scales.view(1)
    compute = {"use_m_major_input_scale": by_columns}
    y = operands.output(case)

    def launcher(schedule):
        configs = {"compute_config": json.dumps(compute), "tuning_config": json.dumps(schedule)}
        return lambda *copy: humming_forward(
            layer.humming_config,
            x.codes,
            outputs=y,
            input_scale=x_scales,
            locks=layer.locks,
            **dict(zip(names, copy, strict=True)),
            **configs,
        )

    # Asking for one m spares compiling the kernels of all the others.
    own = get_heuristics_config(layer.humming_config, shape_m=case["m"], **compute)
    other = own | {"use_pdl": not own.get("use_pdl")}
    return [launcher(own), launcher(other)] if case["m"] <= MOST_DEPENDENT_ROWS else [launcher(own)]


def warm_up(case):
    _, layer, tensors = repacked(*matrix_of(case))
    for launch in launchers(case, operands.activations(case), layer, tensors):
        launch(*tensors.values())


def measure(case):
    w, layer, tensors = repacked(*matrix_of(case))
    x = operands.activations(case)
    copies, expected = method.replicate(list(tensors.values())), operands.product(x, w)
    return min(method.graph_us(launch, copies, expected) for launch in launchers(case, x, layer, tensors))
