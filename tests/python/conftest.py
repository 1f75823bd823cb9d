"""The tests run on the device that PTXGEN_DEVICE names, and with a cache of their own."""

import ctypes
import os

import pytest

SKIPPED = 77


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def pytest_sessionstart():
    if os.environ.get("PTXGEN_DEVICE") != "sim" and not has_gpu():
        pytest.exit("skipped: there is no GPU", SKIPPED)
    # Few multiprocessors make small grids.
    os.environ["PTXGEN_SIM_SM_COUNT"] = "4"


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    os.environ["PTXGEN_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def generated(monkeypatch):
    """The bundles that are generated or loaded during the test."""
    from ptxgen import _bundle

    bundles, keep = [], _bundle._kept
    monkeypatch.setattr(_bundle, "_kept", lambda native: bundles.append(native) or keep(native))
    return bundles
