"""Runs ptxgen and each peer in a process of its own. Compiling is shared among the cores; timing is never shared."""

import json
import multiprocessing.forkserver
import os
import subprocess
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import worker
from cases import PRECOMPILED_SETS, RANGED_SETS, SETS, SPECS, Case, case_id
from peers import PEERS
from report import grouped
from results import Results

MOST_CRASHES = 3
LATE = "it ran out of time"
INTERRUPTED = "the run ended before it"
CUBLAS = (
    "cuBLASLt's first algorithm, with its result unchecked: on bf16 weights, or for an `e4m3` input "
    "on FP8 ones, with one scale for `fp8` and block scales otherwise"
)

# Workers fork from one process that has imported PyTorch but has not touched the GPU, which saves seconds for each.
# Humming and the profiler need its compiler, which takes as long again.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["torch", "torch._dynamo"])


class OtherDevice(Exception):
    pass


@contextmanager
def working(name, action, cases):
    ours, theirs = processes.Pipe(duplex=False)
    process = processes.Process(target=worker.run, args=(theirs, name, action, cases))
    process.start()
    theirs.close()
    try:
        yield process, ours
    finally:
        process.kill()
        process.join()
        ours.close()


def messages(process, pipe, deadline):
    """Ends with "late" or "fatal", so that a reader who has not had all the answers learns why."""
    while pipe.poll(max(0, deadline - time.monotonic())):
        try:
            yield pipe.recv()
        except EOFError:
            process.join(max(0, deadline - time.monotonic()))
            yield "fatal", f"its process ended with status {process.exitcode}"
            return
    yield "late", LATE


def shards(cases: list[Case], count: int) -> list[list[Case]]:
    count = min(count, len(cases))
    return [cases[i * len(cases) // count : (i + 1) * len(cases) // count] for i in range(count)]


def warm_up(work, limit):
    """Errors are left for the timing to meet again and report."""
    deadline = time.monotonic() + limit
    cores, total = len(os.sched_getaffinity(0)), sum(map(len, work.values()))
    with ExitStack() as stack:
        workers = []
        for name, cases in work.items():
            count = max(1, cores // len(work), cores * len(cases) // total)
            workers += [stack.enter_context(working(name, "warm_up", shard)) for shard in shards(cases, count)]
        for process, pipe in workers:
            deque(messages(process, pipe, deadline), maxlen=0)


def time_peer(name, cases, timings, limit, save):
    deadline = time.monotonic() + limit
    left = deque(cases)
    for _ in range(MOST_CRASHES):
        with working(name, "measure", list(left)) as (process, pipe):
            started = False
            for kind, value in messages(process, pipe, deadline):
                if kind == "about":
                    timings.about, started = value, True
                elif kind == "done":
                    timings.record(left.popleft(), value)
                elif kind == "late" or not started:
                    timings.fail(left, value)
                    left.clear()
                else:
                    timings.fail([left.popleft()], value)
                save()
                if not left:
                    return
                if kind == "fatal":
                    break
    timings.fail(left, f"it had crashed {MOST_CRASHES} times")


def bench(command: list[str], cases: list[Case], limit: float) -> tuple[dict[str, Any] | None, list[str]]:
    """The output of `ptxgen bench`, or None, and the lines of its standard error."""
    name = cases[0]["set"]
    command = [*command, "--json", *(str(SPECS / spec) for spec in SETS[name])]
    for kernel in dict.fromkeys(case["name"] for case in cases):
        command += ["--kernel", kernel]
    if name in RANGED_SETS:
        command += ["--m", ",".join(map(str, sorted({case["m"] for case in cases})))]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return None, [LATE]
    # With status 1 it has left out the rows whose results were wrong.
    if done.returncode in (0, 1) and done.stdout:
        return json.loads(done.stdout), done.stderr.splitlines()
    return None, done.stderr.splitlines() or [f"its process ended with status {done.returncode}"]


def warm_up_ptxgen(command: list[str], cases: list[Case], limit: float) -> None:
    """The driver takes up to seconds to compile a kernel, and keeps it on disk. These times and errors are dropped."""
    cheapest = [min(own, key=lambda case: case["m"]) for own in grouped(cases, lambda case: case["name"]).values()]
    cores = len(os.sched_getaffinity(0))
    # Starting on the GPU takes longer than compiling a small kernel, so a process takes several if there are many.
    with ThreadPoolExecutor(cores) as pool:
        deque(pool.map(lambda shard: bench(command, shard, limit), shards(cheapest, 2 * cores)), maxlen=0)


def settle_device(results, output):
    if output:
        if results.device not in ("", output["device"]):
            raise OtherDevice(f"the results are from {results.device}, but this card is {output['device']}")
        results.device = output["device"]


def parts_of(cases: list[Case]) -> list[list[Case]]:
    """Linears that fail tend to share their format and their row count."""
    formats = grouped(cases, lambda case: case.get("weight"))
    return list((formats if len(formats) > 1 else grouped(cases, lambda case: case["m"])).values())


def time_ptxgen(
    command: list[str], cases: list[Case], results: Results, cublas_cases: list[Case], limit: float
) -> list[str]:
    """Returns its complaints. A process that fails gives no rows at all, so its cases are tried again in parts."""
    with_cublas = any(case in cublas_cases for case in cases)
    output, complaints = bench([*command, "--cublas"] if with_cublas else command, cases, limit)
    if not output and complaints != [LATE] and len(parts := parts_of(cases)) > 1:
        for part in parts:
            complaints += time_ptxgen(command, part, results, cublas_cases, limit)
        return complaints
    settle_device(results, output)
    rows = {case_id(row["name"], row["m"]): row for row in output["rows"]} if output else {}
    for case in cases:
        if row := rows.get(case["id"]):
            results.of("ptxgen").record(case, row["us"])
            results.floor_us[case["id"]] = row["floor_us"]
        else:
            own = [line for line in complaints if case["name"] in line.replace(":", " ").split()]
            results.of("ptxgen").fail([case], (own or complaints or ["it gave no time"])[-1])
        if case in cublas_cases:
            results.of("cublas").about = CUBLAS
            if row and row["cublas_us"]:
                results.of("cublas").record(case, row["cublas_us"])
            else:
                refusal = "it is missing, or refused the product" if row else "`ptxgen bench` gave no row"
                results.of("cublas").fail([case], refusal)
    return complaints


@contextmanager
def step(title, save):
    start = time.monotonic()
    yield
    save()
    print(f"{title}: {time.monotonic() - start:.1f} s", flush=True)


def measure(
    command: list[str], cases: list[Case], names: list[str], results: Results, path: Path, limit: float
) -> None:
    """`names` may hold "ptxgen", and `command` starts its `bench`. The file at `path` is kept up to date."""

    def save():
        results.save(path)

    results.begin_run(cases)
    work = {name: own for name in PEERS if name in names and (own := list(filter(PEERS[name].covers, cases)))}
    cublas_cases = work.pop("cublas", [])
    if work:
        # It imports while ptxgen is timed.
        multiprocessing.forkserver.ensure_running()

    if "ptxgen" in names or cublas_cases:
        for name in dict.fromkeys(case["set"] for case in cases):
            own = [case for case in cases if case["set"] == name]
            if name in PRECOMPILED_SETS:
                with step(f"compiling ptxgen's {name}", save):
                    warm_up_ptxgen(command, own, limit)
            with step(f"ptxgen on {name}", save):
                complaints = dict.fromkeys(time_ptxgen(command, own, results, cublas_cases, limit))
                sys.stderr.writelines(f"{line}\n" for line in complaints)
    else:
        output, complaints = bench(command, cases[:1], limit)
        sys.stderr.writelines(f"{line}\n" for line in complaints)
        settle_device(results, output)

    for name, own in work.items():
        results.of(name).fail(own, INTERRUPTED)
    save()
    # Those that compile come last, so that a run which is cut short has as much as it can.
    for compiles in (False, True):
        group = {name: own for name, own in work.items() if PEERS[name].compiles == compiles}
        if compiles and group:
            with step("compiling", save):
                warm_up(group, limit)
        for name, own in group.items():
            with step(name, save):
                time_peer(name, own, results.of(name), limit, save)
