from functools import lru_cache
from importlib import metadata

import deep_gemm
import method
import operands

weights = lru_cache(maxsize=1)(operands.weights)


def start(cases):
    deep_gemm.set_pdl(True)
    # Forks have version numbers of their own.
    package = metadata.packages_distributions().get("deep_gemm", ["deep_gemm"])[0]
    return f"`{package}` {deep_gemm.__version__}, with dependent launch, and x's scales already in its layout"


def launcher(case, x):
    x_scales, y = operands.by_columns(x.scales).T[: case["m"]], operands.output(case)

    def launch(codes, scales):
        deep_gemm.fp8_gemm_nt((x.codes, x_scales), (codes, scales), y, compiled_dims="nk")
        return y

    return launch


def warm_up(case):
    w = weights(case["weight"], case["n"], case["k"])
    launcher(case, operands.activations(case))(w.codes, w.scales)


def measure(case):
    w, x = weights(case["weight"], case["n"], case["k"]), operands.activations(case)
    return method.graph_us(launcher(case, x), method.replicate([w.codes, w.scales]), operands.product(x, w))
