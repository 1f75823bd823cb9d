"""Generated bundles on disk, beside the runtime's cache of machine code."""

import contextlib
import functools
import hashlib
import os
import shutil
from pathlib import Path

from . import _core

MOST_BYTES = 1 << 30


def _folder() -> Path | None:
    if (chosen := os.environ.get("PTXGEN_CACHE_DIR")) is not None:
        return Path(chosen, "bundles") if chosen else None
    for variable, below in (("XDG_CACHE_HOME", "ptxgen"), ("HOME", ".cache/ptxgen")):
        if os.environ.get(variable, "").startswith("/"):
            return Path(os.environ[variable], below, "bundles")
    return None


@functools.cache
def _generator() -> bytes:
    """Builds of one version may write different code."""
    return hashlib.sha256(Path(_core.__file__).read_bytes()).digest()


@functools.cache
def _trim(folder: Path) -> None:
    """Removes the entries that were used longest ago. Once in a process is enough."""
    total = 0
    for entry in sorted(folder.glob("*.bundle"), key=os.path.getmtime, reverse=True):
        total += sum(file.stat().st_size for file in entry.rglob("*"))
        if total > MOST_BYTES:
            shutil.rmtree(entry, ignore_errors=True)


def generate(spec: str) -> _core.Bundle:
    folder = _folder()
    if folder is None:
        return _core.Bundle.compile(spec)
    entry = folder / f"{hashlib.sha256(_generator() + spec.encode()).hexdigest()[:32]}.bundle"
    try:
        bundle = _core.Bundle.open(str(entry))
    except (LookupError, ValueError, RuntimeError):
        bundle = _core.Bundle.compile(spec)
        # Nothing depends on the cache, which may be read-only, or trimmed by another process just now.
        with contextlib.suppress(OSError, ValueError, RuntimeError):
            _trim(folder)
            shutil.rmtree(entry, ignore_errors=True)
            bundle.save(str(entry))
    else:
        with contextlib.suppress(OSError):
            os.utime(entry)
    return bundle
