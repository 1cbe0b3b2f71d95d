"""The public calls at three sizes, beside a peer if it has one: python tests/benchmarks/calls.py [GROUP ...]

The sizes are small, usual and ten times the usual. A call misses if it grows faster than its algorithm, if its function
form is slower than the method, or if it is not twice as fast as the peer. The gaps are ranked at the end. Times are of
the processor, and inputs appear in no other benchmark. Accuracy is left to the other scripts.
"""

import harness  # isort: skip

import sys
import tempfile
import time
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from call_list import GROUPS

import rise_py

GOAL = 2
GROWTH_ALLOWANCE = 2  # for caches that the large input outgrows
FORM_ALLOWANCE = 1.3, 5e-6  # a factor and seconds, for noise and one more call


def seconds_of(function):
    """The best of three batches; fewer calls, if they are long."""

    def batch(count):
        start = time.process_time()
        for _ in range(count):
            function()
        return (time.process_time() - start) / count

    if (first := batch(1)) > 0.6:
        return first
    if (second := batch(1)) > 0.02:
        return min(first, second)
    return min(batch(min(1000, int(0.005 / max(second, 1e-6)) + 1)) for _ in range(3))


def forms(call):
    """The call itself, then its function form if rise_py has one."""
    yield call.ours
    method = getattr(call.ours, "func", None)
    if hasattr(method, "__self__") and hasattr(rise_py, method.__name__):
        yield partial(getattr(rise_py, method.__name__), method.__self__, *call.ours.args, **call.ours.keywords)


def measure(group, sizes, folder):
    """By name, a (call, its forms' times, the peer's time) for each size."""
    found = defaultdict(list)
    for size in sizes:
        for call in group(size, folder):
            for function in (call.ours, call.theirs) if size == sizes[0] else ():
                function and function()  # imports and kernels load here
            times = [*map(seconds_of, forms(call) if size < sizes[-1] else [call.ours])]
            found[call.name].append((call, times, call.theirs and seconds_of(call.theirs)))
    return found


def judge(name, rows, sizes, unit):
    """Report one call, and return its gaps as (factor, description)."""
    calls, times, theirs = zip(*rows)
    ours, call = np.array([own[0] for own in times]), calls[0]
    growth, expected = ours[-1] / ours[-2], (sizes[-1] / sizes[-2]) ** call.power
    figures, gaps = f"{', '.join(map(harness.duration, ours))}; grows {growth:.1f}x (expected {expected:.0f}x)", []
    if growth > GROWTH_ALLOWANCE * expected:
        gaps.append((growth / expected, f"{name} grows {growth:.0f}x where its algorithm grows {expected:g}x"))
    factor, extra = FORM_ALLOWANCE
    if len(times[0]) == 2:
        figures += f"; as a function {', '.join(harness.duration(own[1]) for own in times[:-1])}"
        if all(function > factor * method + extra for method, function in times[:-1]):
            gaps.append((times[0][1] / times[0][0], f"{name} is slower as a function"))
    if ratios := [other / own for own, other in zip(ours, theirs) if other]:
        figures += f"; {call.peer} {', '.join(f'{ratio:.2g}x' for ratio in ratios)} (goal {GOAL}x)"
        if ratios[i := int(np.argmin(ratios))] < GOAL:
            where = f"{harness.duration(ours[i])} at {sizes[i]:,} {unit}"
            gaps.append((GOAL / ratios[i], f"{name}, {where}, has {ratios[i]:.2g}x the speed of {call.peer}"))
    harness.report(name, figures, not gaps)
    return gaps


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    gaps = []

    def run(group, sizes, unit):
        print(f"     {group.__name__}, at {', '.join(f'{size:,}' for size in sizes)} {unit}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            for name, rows in measure(group, sizes, Path(folder)).items():
                gaps.extend(judge(name, rows, sizes, unit))

    harness.run_parts({each[0].__name__: partial(run, *each) for each in GROUPS}, sys.argv[1:])
    print("\n     The gaps, by the factor that would close them:")
    for factor, description in sorted(gaps, reverse=True):
        print(f"     {factor:5.1f}  {description}")
