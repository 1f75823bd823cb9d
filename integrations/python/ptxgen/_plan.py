"""From arrays and a kernel to a plan: all that later calls with such arrays need not work out again."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from . import _core
from ._device import device_name, gpu_for, is_simulated
from ._elements import BY_DLPACK, ELEMENTS, long_name
from ._libraries import Array, Library, library_for


@dataclass(frozen=True)
class Shaped:
    """All that is known of an argument while PyTorch traces."""

    name: str
    element: str
    shape: tuple[int, ...]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[-1:]) * ELEMENTS[self.element].size

    def __str__(self) -> str:
        return f"{long_name(self.element)} {list(self.shape)}"


@dataclass(frozen=True)
class Operand(Shaped):
    library: Library
    view: _core.View

    @staticmethod
    def of(name: str, array: Array) -> Operand:
        library = library_for(name, array)
        view = _core.view_of(array)
        if view is None:
            raise ValueError(f"{name} does not lie in memory as whole, aligned elements; give a plain copy of it")
        if view.type not in BY_DLPACK:
            raise TypeError(f"{name} has the dtype {getattr(array, 'dtype', view.type)}, which no kernel takes")
        return Operand(name, BY_DLPACK[view.type], tuple(view.shape), library, view)

    @staticmethod
    def of_out(out: Array, result: Shaped) -> Operand:
        """The caller's `out`, which must be able to hold `result`."""
        target = Operand.of("out", out)
        if (target.element, target.shape) != (result.element, result.shape):
            error = ValueError if target.element == result.element else TypeError
            raise error(f"out is {target}, not {result}")
        target.check_writable()
        return target

    def has_strides(self, strides: Sequence[int]) -> bool:
        return _agree(self.shape, self.view.strides, strides)

    @property
    def is_dense(self) -> bool:
        return is_dense(self.shape, self.view.strides)

    def check_writable(self) -> None:
        if not self.view.writable:
            raise ValueError(f"{self.name} is read-only, but would be written")


def _agree(shape: Sequence[int], strides: Sequence[int], others: Sequence[int]) -> bool:
    """A stride counts only where it leads somewhere."""
    return 0 in shape or all(extent == 1 or one == other for extent, one, other in zip(shape, strides, others))


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(max(extent, 1) for extent in shape[axis + 1 :]) for axis in range(len(shape)))


def is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    return _agree(shape, strides, dense_strides(shape))


def alignment_of(operands: Sequence[Operand]) -> int:
    """A spec's `align`. It has only two values, so that slices of an array share a kernel."""
    return 1 if any(operand.view.address % _core.FULL_ALIGNMENT for operand in operands) else _core.FULL_ALIGNMENT


def device_of(operands: Sequence[Operand]) -> int:
    first = operands[0]
    for operand in operands:
        device = operand.view.device
        place = f"{operand.name} is on {device_name(device)}"
        if is_simulated():
            if device != _core.HOST:
                raise ValueError(f"{place}, but PTXGEN_DEVICE=sim takes only arrays on the CPU")
        elif device < 0 and not operand.library.is_copied_to_gpu:
            raise ValueError(f"{place}; move it to a GPU, or set PTXGEN_DEVICE=sim")
        if device != first.view.device:
            raise ValueError(f"{place}, but {first.name} is on {device_name(first.view.device)}")
    return first.view.device


def _stream_getter(library: Library, others: set[Library], device: int) -> Callable[[], int]:
    own, foreign = library.stream_getter(device), [other.stream_getter(device) for other in others]

    def after_the_others() -> int:
        for stream in foreign:
            _core.wait_for(device, stream())
        return own()

    return after_the_others if foreign else own


def make_plan(
    kernel: _core.Kernel,
    values: Sequence[int],
    names: Sequence[str],
    given: Sequence[Operand],
    made: Sequence[Shaped],
    constant_weights: bool = False,
) -> _core.Plan:
    """`given` are the call's arrays, in order, and `made` the outputs that each run allocates. `names` has the name of
    one of those for each of the kernel's operands."""
    device, library = device_of(given), given[0].library
    others = {operand.library for operand in given} - {library}
    mode, stream, new_workspace = _core.Mode.STAGE, None, None
    if device != _core.HOST:
        # Another library might reuse an array's memory while the kernel still reads it.
        mode = _core.Mode.WAIT if library.waits or others else _core.Mode.ENQUEUE
        stream = _stream_getter(library, others, device)
    if mode == _core.Mode.ENQUEUE and (workspace_bytes := kernel.workspace_bytes(values)):
        new_workspace = library.allocator((workspace_bytes,), "u8", device)
    places = {each.name: place for place, each in enumerate((*given, *made))}
    launch = _core.Launch(kernel, values, [places[name] for name in names], gpu_for(device), mode, constant_weights)
    new_outputs = [library.allocator(each.shape, each.element, device) for each in made]
    # Any `out` is the last of those given.
    return _core.Plan(launch, new_outputs, new_workspace, stream, library.finisher(), given[-1].library.note_write)


def check_contents(given: Shaped, element: str, shape: Sequence[int], size: int) -> None:
    """Holds an argument against a kernel's operand of `size` bytes. Any operand may be given as its bytes, in rows."""

    def without_ones(extents: Sequence[int]) -> list[int]:
        return [extent for extent in extents if extent != 1]

    is_packed = element not in ELEMENTS
    if given.element == element:
        fits = without_ones(given.shape) == without_ones(shape)
    elif given.element == "u8" or (is_packed and given.element in ("i8", f"{element}x2")):
        rows = without_ones(given.shape[:-1])
        fits = math.prod(rows) * given.row_bytes == size and rows in ([], without_ones(shape[:-1]))
    else:
        needed = f"the bytes of {element}, as uint8" if is_packed else long_name(element)
        raise TypeError(f"{given.name} has the dtype {long_name(given.element)}, but must have {needed}")
    if not fits:
        rows_count = math.prod(shape[:-1])
        in_bytes = f", which is uint8 {[*shape[:-1], size // rows_count]}" if is_packed and rows_count else ""
        raise ValueError(f"{given.name} is {given}, but must be {long_name(element)} {list(shape)}{in_bytes}")


def check_names(given: Mapping[str, object], needed: Sequence[str], whose: str) -> None:
    for name in given:
        if name not in needed:
            raise TypeError(f"{name} is no operand of {whose}, which takes {', '.join(needed)}")
    for name in needed:
        if name not in given:
            raise TypeError(f"{whose} needs the operand {name}")
