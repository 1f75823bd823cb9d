import enum
from collections.abc import Callable, Sequence
from typing import Any

VERSION: str
FULL_ALIGNMENT: int
HOST: int
FOREIGN_DEVICE: int

def open_driver(path: str, /) -> None: ...
def best_target(device: int, /) -> str: ...
def wait_for(device: int, stream: int, /) -> None: ...

class View:
    address: int
    device: int
    type: tuple[int, int]
    shape: list[int]
    strides: list[int]
    writable: bool
    @staticmethod
    def of_bytes(
        address: int,
        device: int,
        type: tuple[int, int],
        shape: Sequence[int],
        strides: Sequence[int],
        writable: bool,
        owner: object,
        /,
    ) -> View | None: ...
    @staticmethod
    def of_capsule(capsule: object, /) -> View: ...
    @staticmethod
    def allocate(shape: Sequence[int], type: tuple[int, int], device: int, /) -> View: ...
    def exported(self) -> Any: ...
    def overlaps(self, other: View, /) -> bool: ...

def set_reader(kind: type, reader: object, /) -> None: ...
def view_of(array: object, /) -> View | None: ...
def set_torch_state(is_tracing: Sequence[Callable[[], object]], is_grad_enabled: Callable[[], bool], /) -> None: ...

class Kernel:
    def layout(self, operand: int, values: Sequence[int], /) -> tuple[list[int], list[int], int]: ...
    def workspace_bytes(self, values: Sequence[int], /) -> int: ...
    def check_weights(self, arrays: list[View | None], values: Sequence[int], /) -> None: ...

class Bundle:
    @staticmethod
    def compile(spec: str, /) -> Bundle: ...
    @staticmethod
    def open(folder: str, /) -> Bundle: ...
    def save(self, folder: str, /) -> None: ...
    def manifest(self) -> bytes: ...
    def find(self, name: str, /) -> Kernel: ...
    def find_tensor(self, tensor: str, /) -> list[str]: ...
    def prepare(self, device: int, /) -> None: ...

class Mode(enum.Enum):
    ENQUEUE = 0
    WAIT = 1
    STAGE = 2

class Launch:
    def __init__(
        self,
        kernel: Kernel,
        values: Sequence[int],
        sources: Sequence[int],
        device: int,
        mode: Mode,
        constant_weights: bool,
        /,
    ) -> None: ...

class Plan:
    def __init__(
        self,
        launch: Launch,
        new_outputs: Sequence[Callable[[], Any]],
        new_workspace: Callable[[], Any] | None,
        current_stream: Callable[[], int] | None,
        finish: Callable[[Any], Any] | None,
        note_write: Callable[[Any], None] | None,
        /,
    ) -> None: ...

class Plans:
    def try_run(self, arguments: object, out: Any, scalars: tuple[float, ...], /) -> Any: ...
    def run(self, arguments: object, out: Any, scalars: tuple[float, ...], make: Callable[[], Plan], /) -> Any: ...
