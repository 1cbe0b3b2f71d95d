"""Timing and reporting for the benchmarks. Import this first: it holds every library to one thread."""

import os
import sys
import time
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENTURNS_NUM_THREADS"):
    os.environ[variable] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))


def race(*contenders, rounds=7, seconds=0.05):
    """The best time per call of each function. They take turns, so that the machine's load hits them alike."""
    counts = []
    for function in contenders:
        function()
        counts.append(max(1, min(100_000, int(seconds / timed(function)[0]))))
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for i, (function, count) in enumerate(zip(contenders, counts)):
            start = time.perf_counter()
            for _ in range(count):
                function()
            best[i] = min(best[i], (time.perf_counter() - start) / count)
    return best


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def run_parts(parts, names):
    """Call the parts with these names, or all of them."""
    if unknown := set(names) - set(parts):
        sys.exit(f"there is no part {', '.join(sorted(unknown))}; choose from {', '.join(parts)}")
    for name in names or parts:
        parts[name]()


def duration(seconds):
    value, unit = next(((seconds / s, u) for s, u in ((1, "s"), (1e-3, "ms")) if seconds >= s), (seconds * 1e6, "µs"))
    return f"{value:.3g} {unit}"


def report(work, figures, met):
    print(f"{'ok  ' if met else 'MISS'} {work}: {figures}", flush=True)


def compare(work, ours, peer, theirs, goal):
    figures = f"{duration(ours)}; {peer} {duration(theirs)}; {theirs / ours:.1f}x (goal {goal}x)"
    report(work, figures, theirs / ours >= goal)
