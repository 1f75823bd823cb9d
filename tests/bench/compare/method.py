"""How a peer is timed and checked. The counts are those of `ptxgen bench`."""

import math
import statistics
import time
from itertools import pairwise

import torch

ROTATED_BYTES = 300_000_000
FEWEST_LAUNCHES = 32
SAMPLING_US = 20_000
FEWEST_SAMPLES, MOST_SAMPLES = 3, 51
# Peers round weights to bf16 or activations to eight bits, which costs up to 1%. A wrong layout costs about 100%.
TOLERANCE = 0.02


class WrongResult(Exception):
    pass


def check(result, expected):
    if result.shape != expected.shape:
        raise WrongResult(f"its shape is {list(result.shape)}, not {list(expected.shape)}")
    error = float((result.to(expected.dtype) - expected).norm() / expected.norm())
    if not error <= TOLERANCE:
        raise WrongResult(f"its relative error is {error:.2g}")


def copies_of(size):
    return math.ceil(ROTATED_BYTES / size)


def replicate(tensors):
    count = copies_of(sum(tensor.nbytes for tensor in tensors))
    return [tensors, *([tensor.clone() for tensor in tensors] for _ in range(count - 1))]


def replicate_routed(tensors: list[torch.Tensor], share: float, routings: int) -> list[tuple[list[torch.Tensor], int]]:
    """Pairs of a copy and a routing's number. Each routing reads its own `share` of a copy, so few copies will do."""
    wanted = copies_of(share * sum(tensor.nbytes for tensor in tensors))
    routings = min(routings, wanted)
    copies = [tensors, *([tensor.clone() for tensor in tensors] for _ in range(math.ceil(wanted / routings) - 1))]
    return [(copy, number) for copy in copies for number in range(routings)]


def turns(copies):
    """Whole rounds, so that the end of one replay leaves nothing in L2 for the start of the next."""
    return copies * max(2, math.ceil(FEWEST_LAUNCHES / len(copies)))


def repeats(total_us, each_us):
    return min(max(int(total_us / each_us), FEWEST_SAMPLES), MOST_SAMPLES)


def median_replay_us(graph, samples):
    """All replays are queued before any is read, so the GPU never waits for the host."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(samples + 1)]
    events[0].record()
    for event in events[1:]:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(1000 * start.elapsed_time(end) for start, end in pairwise(events))


def graph_us(launch, copies, expected):
    """Times `launch(*copy)`, which returns its output, as a CUDA graph that rotates over the copies."""
    launch(*copies[0])  # Loading a kernel would break the capture.
    launches = turns(copies)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for copy in launches[:-1]:
            launch(*copy)
        result = launch(*launches[-1])
    result.fill_(math.nan)

    estimate = median_replay_us(graph, 1)
    if estimate < SAMPLING_US / 2:
        estimate = median_replay_us(graph, repeats(SAMPLING_US / 2, estimate))
    us = median_replay_us(graph, repeats(SAMPLING_US, estimate) | 1)
    check(result, expected)
    return us / len(launches)


def host_clock_us(enqueue, wait):
    """For a stream that takes none of our events. A sample queues milliseconds of work, which dwarfs its one wait."""

    def sample(count):
        start = time.perf_counter()
        for _ in range(count):
            enqueue()
        wait()
        return (time.perf_counter() - start) * 1e6 / count

    count = math.ceil(SAMPLING_US / 2 / sample(1))
    return statistics.median(sample(count) for _ in range(FEWEST_SAMPLES))


def kernels_us(enqueue, wait):
    """The time for which the GPU is busy, by CUPTI's records, or None if it has none. Gaps do not count."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(FEWEST_SAMPLES):
            enqueue()
        wait()
    on_gpu = (event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA)
    spans = sorted((event.time_range.start, event.time_range.end) for event in on_gpu)
    each = len(spans) // FEWEST_SAMPLES
    if not each:
        return None
    return statistics.median(union(spans[i * each : (i + 1) * each]) for i in range(FEWEST_SAMPLES))


def union(spans):
    total, reached = 0, -math.inf
    for start, end in spans:
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
