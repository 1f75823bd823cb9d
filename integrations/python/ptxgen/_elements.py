"""The types of arrays' elements, by their names in a spec."""

from typing import NamedTuple


class Element(NamedTuple):
    dtype: str  # As NumPy, ml_dtypes and PyTorch name it.
    code: int  # DLPack's.
    size: int

    @property
    def dlpack(self) -> tuple[int, int]:
        return self.code, 8 * self.size


ELEMENTS = {
    **{f"i{8 * size}": Element(f"int{8 * size}", 0, size) for size in (1, 2, 4, 8)},
    **{f"u{8 * size}": Element(f"uint{8 * size}", 1, size) for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": Element(f"float{8 * size}", 2, size) for size in (2, 4, 8)},
    **{f"c{8 * size}": Element(f"complex{8 * size}", 5, size) for size in (8, 16)},
    "bf16": Element("bfloat16", 4, 2),
    "e4m3": Element("float8_e4m3fn", 10, 1),
    "ue8m0": Element("float8_e8m0fnu", 14, 1),
    "e2m1x2": Element("float4_e2m1fn_x2", 17, 1),
}
BY_DTYPE = {element.dtype: name for name, element in ELEMENTS.items()}
BY_DLPACK = {element.dlpack: name for name, element in ELEMENTS.items()}
LINEAR_FLOATS = ("f32", "f16", "bf16")


def short_name(spelling: str) -> str:
    """A spec may also say "Float32" for "f32"."""
    return BY_DTYPE.get(spelling.lower(), spelling.lower())


def long_name(element: str) -> str:
    return ELEMENTS[element].dtype if element in ELEMENTS else element
