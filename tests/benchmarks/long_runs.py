"""Workers, the store and checkpoints against plain runs: python tests/benchmarks/long_runs.py SAMPLES

"Cold" includes starting the workers. The ratios need two idle cores.
"""

import harness  # isort: skip

import itertools
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import psutil

from rise_py import Model, emulate, example, pull_objective, rise, sample
from rise_py.engine.evaluation.pools import Processes
from rise_py.engine.samplers import rwmh

PRIORS = {f"x{i}": (0.0, 0.0, 1.0, "normal") for i in range(5)}


def busy(seconds):
    """A model that takes this much processor time, so that two calls on one core take twice as long."""

    def target(x):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            pass
        return -0.5 * x @ x

    return Model(target, PRIORS)


def stop_workers():
    while Processes.idle:
        for executor in Processes.idle.popitem()[1]:
            executor.shutdown()


def seconds_of_others():
    """The processor time that the rest of the machine has taken."""
    me, machine = psutil.Process(), psutil.cpu_times()
    return machine.user + machine.system - sum(sum(each.cpu_times()[:4]) for each in (me, *me.children(True)))


def two_workers(work, run, goal, values=lambda result: result.draws):
    serial, expected = harness.timed(run)
    stop_workers()
    others = seconds_of_others()
    (cold, found), (warm, _) = (harness.timed(lambda: run(n_jobs=2)) for _ in range(2))
    is_same = np.array_equal(values(found), values(expected))
    figures = f"{serial:.3g} s alone; {serial / warm:.2f}x, and {serial / cold:.2f}x cold" + f" (goal {goal}x)" * bool(
        goal
    )
    if (taken := (seconds_of_others() - others) / (cold + warm)) > 0.1:
        figures += f"; OTHER PROGRAMS TOOK {taken:.1f} CORES"
    harness.report(work, figures + ("" if is_same else "; RESULTS DIFFER"), is_same and serial / warm >= goal)


def overhead(work, plain, other, goal, rounds=7):
    before, after = harness.race(plain, other, rounds=rounds)
    figures = f"{harness.duration(before)}; {after / before - 1:+.1%}" + f" (goal {goal:.0%})" * (goal < 1)
    harness.report(work, figures, after / before - 1 < goal)


def walk(m, **options):
    ff, lb, ub, x0, SIG = pull_objective(m, nargout=5)
    return rwmh(lambda x: -ff(x), x0, lb, ub, {"tunedCov": SIG, "c": 2.3**2 / len(x0), "nchain": 2} | options)


def main(samples, folder):
    quiet, files = {"rng": 0, "progress": False}, (folder / f"{k}.db" for k in itertools.count())
    m = example("fs2000")
    found = m.estimate()
    for work, run in {
        "emulate": lambda **more: emulate(m, **quiet, **more),
        "emulate, 20,000 points": lambda **more: emulate(m, nsamples=20_000, **quiet, **more),
        "estimate": lambda **more: m.estimate(**quiet, **more),
        "two rwmh chains": lambda **more: sample(walk(found, N=3000), **quiet, **more),
        "m.sample": lambda **more: found.sample(**quiet, **more),
    }.items():
        # Each call finds the workers stopped, as the first of a script does.
        overhead(f"use_parallel on fs2000, {work}", run, lambda r=run: stop_workers() or r(use_parallel=True), 0.1, 2)

    def design(m, n):
        return lambda **more: emulate(m, nsamples=n, **quiet, **more)

    two_workers("200 points of 50 ms", design(busy(0.05), 200), 1.8, lambda s: s.design.y)
    sw = rise(samples / "estimate/sw2007/model.mod", data=samples / "estimate/sw2007/data.csv")
    two_workers("Smets-Wouters, mode", lambda **more: sw.estimate(**quiet, **more), 0, lambda m: m.estimation.modes)
    sw = sw.estimate(n_jobs=2, **quiet)
    chains = walk(sw, N=3000, thinning=10)
    two_workers("Smets-Wouters, two rwmh chains", lambda **more: sample(chains, **quiet, **more), 1.7)
    warmed = sw.sample(10, nchain=2, warmup=8000, **quiet)
    two_workers(
        "Smets-Wouters, two m.sample chains after warm-up",
        lambda **more: warmed.extend(20_000, progress=False, **more),
        1.7,
    )

    slow = design(busy(0.01), 200)
    overhead("the store, 200 points of 10 ms", slow, lambda: slow(store=next(files)), 0.02, 2)
    chains = walk(found, N=10_000)
    overhead(
        "a checkpoint, fs2000",
        lambda: sample(chains, **quiet),
        lambda: sample(chains, checkpoint=next(files), **quiet),
        1,
        1,
    )

    peaks = []
    for thinning in (20, 200):
        tracemalloc.start()
        sample(rwmh(lambda x: -x @ x, [0.0], N=1000, burnin=0, thinning=thinning), checkpoint=next(files), **quiet)
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e3)
        tracemalloc.stop()
    figures = f"{peaks[0]:.0f} kB at 20,000 steps, {peaks[1]:.0f} kB at 200,000"
    harness.report("peak memory for 1,000 kept draws", figures, peaks[1] < peaks[0] + 100)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
