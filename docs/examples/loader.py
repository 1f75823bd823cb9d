"""Runs any kernel of a bundle with only docs/manifest.md and the CUDA driver.

    python3 loader.py BUNDLE KERNEL m=4 w=w.bin x=x.bin y=y.bin

Each variable and scalar takes a number, and each operand a raw file that runs from its lowest addressed byte to its
highest.
"""

import ctypes
import itertools
import json
import operator
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import byref, c_double, c_float, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = Any
Scalar = c_float | c_double

OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a // b if (a < 0) == (b < 0) else -(-a // b),
    "%": lambda a, b: a - b * OPERATORS["/"](a, b),
    "ceil_div": lambda a, b: -(-a // b),
    "min": min,
    "max": max,
    "<=": lambda a, b: int(a <= b),
}
# Values and bytes in a block of each element.
BLOCKS = {f"{kind}{bits}": (1, bits // 8) for kind in "iuf" for bits in (8, 16, 32, 64) if (kind, bits) != ("f", 8)}
BLOCKS |= {"bf16": (1, 2), "e4m3": (1, 1), "ue8m0": (1, 1), "e2m1": (2, 1), "c64": (1, 8), "c128": (1, 16)}
GGUF = {"q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176), "q6_k": (256, 210)}
GGUF |= {"q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24), "q8_0": (32, 34)}
GGUF |= {"q1_0": (128, 18), "q2_0": (64, 18), "tq1_0": (256, 54), "tq2_0": (256, 66)}
GGUF |= {"iq4_nl": (32, 18), "iq4_xs": (256, 136), "mxfp4": (32, 17), "nvfp4": (64, 36)}
GGUF |= {"iq3_s": (256, 110), "iq3_xxs": (256, 98), "iq1_s": (256, 50), "iq1_m": (256, 56)}
GGUF |= {"iq2_s": (256, 82), "iq2_xs": (256, 74), "iq2_xxs": (256, 66)}
BLOCKS |= GGUF | {"q8_1": (32, 36), "q8_1_tail": (32, 36)}
# The keys of each object, by the key that holds it; those of an argument, by its kind.
KEYS = {
    "manifest": "version fnv1a64 kernels",
    "kernels": "name op tensors variables scalars scalar_element stages operands weights weights_of_parts view code",
    "variables": "name min max multiple_of",
    "operands": "name role element shape strides alignment may_be_output",
    "weights": "format n k scales zeros zero_offset tensor_scale tensor_scale_divides matrices gated",
    "scales": "element rows columns",
    "code": "target file bytes fnv1a64 ptx_version cubin variants",
    "cubin": "file fnv1a64",
    "variants": "guard route schedule workspace_bytes loops steps",
    "loops": "name count",
    "steps": "entry grid block shared_bytes dependent_launch arguments",
}
KEYS["weights_of_parts"] = KEYS["weights"]
KINDS = {"operand": "kind index offset", "workspace": "kind offset", "u32": "kind value", "u64": "kind value"}
KINDS |= {"scalar": "kind index", "tensor_map": "kind address element_bytes shape strides box swizzle"}
VALUES = {"role": ["input", "weight", "output", "in_out"], "element": [*BLOCKS], "scalar_element": ["f32", "f64"]}
PLANAR = ["block_fp8", "fp4_planar", "nvfp4_planar", "int4_planar", "int8_planar", "awq", "gptq"]
VALUES |= {"format": [*PLANAR, "fp8", "bf16", "f16", "f32", *GGUF]}
SM_COUNT, CAPABILITY_MAJOR, CAPABILITY_MINOR, MAX_DYNAMIC_SHARED, PTX_TOO_NEW = 16, 75, 76, 8, 222
# The driver's numbers for a tensor map's element and swizzle, by their bytes.
DATA_TYPES, SWIZZLES, PROMOTE_L2_BY_128 = {1: 0, 2: 1, 4: 2, 8: 4}, {0: 0, 32: 1, 64: 2, 128: 3}, 2


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def fnv1a64(data: bytes) -> str:
    state = 0xCBF29CE484222325
    for byte in data:
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return f"{state:016x}"


def refuse_unknown(value: Json, key: str) -> None:
    if key in VALUES:
        require(value in VALUES[key], f"unknown {key} {value!r}")
    elif isinstance(value, list):
        for item in value:
            refuse_unknown(item, key)
    elif isinstance(value, dict):
        is_argument = key in ("arguments", "address")
        require(not is_argument or value["kind"] in KINDS, f"unknown argument kind {value.get('kind')!r}")
        for name, item in value.items():
            known = KINDS[value["kind"]] if is_argument else KEYS.get(key, "")
            require(name in known.split(), f"unknown key {name!r} in {key}")
            refuse_unknown(item, name)


def read_kernel(bundle: Path, name: str) -> Json:
    text = (bundle / "manifest.json").read_bytes()
    manifest = json.loads(text)
    require(manifest["version"] in (2, 3, 4), f"this loader does not know manifest version {manifest['version']}")
    refuse_unknown(manifest, "manifest")
    hashed = text.replace(manifest["fnv1a64"].encode(), b"", 1).translate(None, bytes(range(0x21)))
    require(fnv1a64(hashed) == manifest["fnv1a64"], "the manifest was edited")
    kernels = {kernel["name"]: kernel for kernel in manifest["kernels"]}
    require(name in kernels, f"the bundle has no kernel {name!r}")
    return kernels[name]


def evaluate(expression: Json, names: dict[str, int]) -> int:
    if not isinstance(expression, list):
        return names[expression] if isinstance(expression, str) else int(expression)
    symbol, left, right = expression
    require(symbol in OPERATORS, f"unknown operator {symbol!r}")
    value = OPERATORS[symbol](evaluate(left, names), evaluate(right, names))
    require(-(2**63) <= value < 2**63, "an expression overflows")
    return value


def span(operand: Json, sizes: dict[str, int]) -> tuple[int, int]:
    """The operand's bytes, and how many of them lie below its pointer."""
    axes = [(evaluate(n, sizes), evaluate(stride, sizes)) for n, stride in zip(operand["shape"], operand["strides"])]
    if any(n == 0 for n, _ in axes):
        return 0, 0
    values, size = BLOCKS[operand["element"]]
    total, below = 1 + sum((n - 1) * abs(s) for n, s in axes), sum((n - 1) * -s for n, s in axes if s < 0)
    return -(-total // values) * size, below // values * size


class Gpu(ExitStack):
    """The first device. Leaving a `with` block frees all that was made on it."""

    def __init__(self) -> None:
        super().__init__()
        self.driver, self.device = ctypes.CDLL("libcuda.so.1"), c_int()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self.device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context := c_void_p()), self.device)
        self.callback(self.driver.cuDevicePrimaryCtxRelease_v2, self.device)
        self.call("cuCtxSetCurrent", context)

    def call(self, name: str, *arguments: object, tolerate: int = 0) -> bool:
        result: int = self.driver[name](*arguments)
        if result not in (0, tolerate):
            raise OSError(f"{name} gave CUDA error {result}")
        return result == 0

    def attribute(self, number: int) -> int:
        self.call("cuDeviceGetAttribute", byref(value := c_int()), number, self.device)
        return value.value

    def allocate(self, size: int) -> int:
        """Aligned to 256 bytes, the most that an operand asks for."""
        self.call("cuMemAlloc_v2", byref(address := c_uint64()), c_size_t(max(size, 1)))
        self.callback(self.driver.cuMemFree_v2, address)
        return address.value


def rank(code: Json) -> tuple[int, bool]:
    require(re.fullmatch(r"sm_\d+a?", code["target"]), f"unknown target {code['target']!r}")
    return int(code["target"].strip("sm_a")), code["target"].endswith("a")


def load(gpu: Gpu, bundle: Path, kernel: Json) -> tuple[Json, dict[str, c_void_p]]:
    """The variants of the best code that the device and its driver can run, and their functions."""
    capability = 10 * gpu.attribute(CAPABILITY_MAJOR) + gpu.attribute(CAPABILITY_MINOR)
    for code in sorted(kernel["code"], key=rank, reverse=True):
        sm, exact = rank(code)
        if capability < sm or (exact and capability != sm):
            continue
        file = Path(code["file"])
        require(not file.is_absolute() and ".." not in file.parts, f"{file} is outside the bundle")
        ptx, module = (bundle / file).read_bytes(), c_void_p()
        require((len(ptx), fnv1a64(ptx)) == (code["bytes"], code["fnv1a64"]), f"{file} was edited or cut short")
        if not gpu.call("cuModuleLoadDataEx", byref(module), ptx + b"\0", 0, None, None, tolerate=PTX_TOO_NEW):
            continue
        gpu.callback(gpu.driver.cuModuleUnload, module)
        steps = [step for variant in code["variants"] for step in variant["steps"]]
        functions = {step["entry"]: c_void_p() for step in steps}
        for entry, function in functions.items():
            gpu.call("cuModuleGetFunction", byref(function), module, entry.encode())
            shared_bytes = max(step["shared_bytes"] for step in steps if step["entry"] == entry)
            gpu.call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED, shared_bytes)
        return code["variants"], functions
    raise ValueError(f"no target runs on sm_{capability} with this driver")


@dataclass
class Arguments:
    gpu: Gpu
    names: dict[str, int]
    pointers: list[int]
    scalars: list[Scalar]
    workspace: int

    def parameter(self, source: Json) -> c_uint32 | c_uint64 | Scalar | ctypes.Array[c_uint64]:
        if source["kind"] in ("operand", "workspace"):
            return self.address(source)
        if source["kind"] == "tensor_map":
            return self.tensor_map(source)
        if source["kind"] == "scalar":
            return self.scalars[int(source["index"])]
        value = evaluate(source["value"], self.names)
        require(source["kind"] == "u64" or 0 <= value < 2**32, f"{value} does not fit a u32 argument")
        return c_uint64(value) if source["kind"] == "u64" else c_uint32(value)

    def address(self, source: Json) -> c_uint64:
        base = self.pointers[source["index"]] if source["kind"] == "operand" else self.workspace
        return c_uint64(base + evaluate(source["offset"], self.names))

    def tensor_map(self, source: Json) -> ctypes.Array[c_uint64]:
        room = ctypes.create_string_buffer(256)  # The driver writes 128 bytes, to an aligned address.
        encoded, axes = (c_uint64 * 16).from_buffer(room, -ctypes.addressof(room) % 128), len(source["shape"])
        shape, strides = (
            (c_uint64 * axes)(*(evaluate(n, self.names) for n in source[k])) for k in ("shape", "strides")
        )
        tensor = DATA_TYPES[source["element_bytes"]], axes, self.address(source["address"]), shape, strides
        box, every_element = (c_uint32 * axes)(*source["box"]), (c_uint32 * axes)(*[1] * axes)
        modes = 0, SWIZZLES[source["swizzle"]], PROMOTE_L2_BY_128, 0
        self.gpu.call("cuTensorMapEncodeTiled", encoded, *tensor, box, every_element, *modes)
        return encoded


def launch(
    gpu: Gpu, bundle: Path, kernel: Json, sizes: dict[str, int], pointers: list[int], scalars: list[Scalar]
) -> None:
    variants, functions = load(gpu, bundle, kernel)
    variant = next((variant for variant in variants if evaluate(variant["guard"], sizes)), None)
    if variant is None:
        raise ValueError("no variant applies to these sizes")
    workspace, loops = gpu.allocate(evaluate(variant["workspace_bytes"], sizes)), variant.get("loops", [])
    names = sizes | {"sm_count": gpu.attribute(SM_COUNT)}
    arguments = Arguments(gpu, names, pointers, scalars, workspace)
    for indices in itertools.product(*(range(evaluate(loop["count"], sizes)) for loop in loops)):
        names.update({loop["name"]: index for loop, index in zip(loops, indices)})
        for step in variant["steps"]:
            grid = [evaluate(extent, names) for extent in step["grid"]]
            if 0 not in grid:
                values = [arguments.parameter(source) for source in step["arguments"]]
                parameters = (c_void_p * len(values))(*map(ctypes.addressof, values))
                shape = *grid, *step["block"], step["shared_bytes"]
                gpu.call("cuLaunchKernel", functions[step["entry"]], *shape, None, parameters, None)


def run(bundle: Path, name: str, given: dict[str, str]) -> None:
    kernel = read_kernel(bundle, name)
    needed = [item["name"] for item in kernel["variables"] + kernel["operands"]] + kernel.get("scalars", [])
    require(set(given) == set(needed), f"{name} takes exactly these: {', '.join(needed)}")
    sizes = {variable["name"]: int(given[variable["name"]]) for variable in kernel["variables"]}
    for variable in kernel["variables"]:
        value, low, high, unit = sizes[variable["name"]], variable["min"], variable["max"], variable["multiple_of"]
        require(low <= value <= high and value % unit == 0, f"{variable['name']} must be {low} to {high}, by {unit}")
    with Gpu() as gpu:
        pointers, outputs = [], []
        for operand in kernel["operands"]:
            (size, below), file = span(operand, sizes), Path(given[operand["name"]])
            data = b"\xff" * size if operand["role"] == "output" else file.read_bytes()
            require(len(data) == size, f"{file} has {len(data)} bytes, not {size}")
            padding = -below % operand["alignment"]  # It is the pointer that must be aligned, not the lowest byte.
            start = c_uint64(gpu.allocate(padding + size) + padding)
            gpu.call("cuMemcpyHtoD_v2", start, data, c_size_t(size))
            pointers.append(start.value + below)
            if operand["role"] in ("output", "in_out"):
                outputs.append((file, start, ctypes.create_string_buffer(size)))
        scalar = c_double if kernel.get("scalar_element") == "f64" else c_float
        launch(gpu, bundle, kernel, sizes, pointers, [scalar(float(given[name])) for name in kernel.get("scalars", [])])
        for file, start, result in outputs:
            gpu.call("cuMemcpyDtoH_v2", result, start, c_size_t(len(result)))
            file.write_bytes(result.raw)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        run(Path(sys.argv[1]), sys.argv[2], dict(word.split("=", 1) for word in sys.argv[3:]))
    except (ValueError, OSError, ZeroDivisionError) as error:
        sys.exit(f"loader: {error}")
