"""Times how long a new process takes to open and prepare a spec's kernels, once it has a context.

python3 tests/bench/start_time.py build/ptxgen build/runtime/libptxgen_runtime.so.1 SPEC

The driver's own cache is off throughout. The last row needs ptxas.
"""

import argparse
import multiprocessing
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from ctypes import CDLL, byref, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path


def seconds_to_prepare(library, folder, cache, rows):
    os.environ |= {"CUDA_CACHE_DISABLE": "1", "PTXGEN_CACHE_DIR": cache}
    driver, runtime, context, bundle = CDLL("libcuda.so.1"), CDLL(library), c_void_p(), c_void_p()
    runtime.ptxgen_last_error.restype = c_char_p
    if driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(byref(context), 0) or driver.cuCtxSetCurrent(context):
        raise RuntimeError("there is no usable GPU")

    def prepare():
        if not rows:
            return runtime.ptxgen_bundle_prepare(bundle, None)
        return runtime.ptxgen_bundle_prepare_rows(bundle, (c_int64 * len(rows))(*rows), c_size_t(len(rows)), None)

    start = time.perf_counter()
    if runtime.ptxgen_bundle_open(os.fsencode(folder), byref(bundle)) or prepare():
        raise RuntimeError(runtime.ptxgen_last_error().decode())
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ptxgen", type=Path)
    parser.add_argument("runtime", type=Path, help="libptxgen_runtime.so.1")
    parser.add_argument("spec", type=Path)
    parser.add_argument("--target", default="sm_90a")
    arguments = parser.parse_args()

    def report(title, cache, rows=()):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            bundle = Path(folder, arguments.spec.stem)
            seconds = process.submit(seconds_to_prepare, str(arguments.runtime.resolve()), bundle, cache, rows).result()
        print(f"{title:40}{seconds:6.2f} s", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        generate = [arguments.ptxgen.resolve(), "generate", arguments.spec, "-o", folder, "--target", arguments.target]
        subprocess.run(generate, stdout=subprocess.DEVNULL, check=True)
        print(f"{len(os.sched_getaffinity(0))} cores")
        report("from PTX", f"{folder}/cache")
        report("from PTX, for 1 and 512 rows", "", (1, 512))
        report("a second start", f"{folder}/cache")
        subprocess.run([*generate, "--emit", "cubin"], stdout=subprocess.DEVNULL, check=True)
        report("from cubins", "")


if __name__ == "__main__":
    main()
