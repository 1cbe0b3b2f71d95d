"""The peaks of a density, from several starts."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy
from scipy import special

from rise_py.common.reports import progress_bar, with_progress
from rise_py.common.types import Array
from rise_py.engine.evaluation import Density, Workers
from rise_py.engine.optimization.climb import Peak, climb, peak_at
from rise_py.engine.optimization.space import Space, Unbounded

# A peak this far below the best, in log units, has no mass worth the cost of its Hessian.
_FAR_BELOW = 15.0
MANY_PEAKS = 12  # more are ripples, as on a noisy simulator
_LEVEL = 0.01
_TIE = 1e-4  # along a flat ridge, the peak that was found first stays the best


# Rounds of climbs from around the peaks: how many in a row may find nothing new, with one peak and with several.
_PATIENCE, _MOST_ROUNDS = (3, 9), 30
_REACHES = (4, 6, 8, 10)  # of a round's starts, in standard deviations


def default_starts(d: int) -> int:
    """More in few parameters, where a climb is cheap."""
    return max(6, 40 // d)


def longest_steps(space: Space, u: Array) -> Array:
    """Further than 1 in a probit or a log, a step may land where the map is flat and gradients vanish."""
    return np.where(space.is_bounded, 1.0, 1e6 * (1 + np.abs(u)))


def choose_starts(f: Unbounded, given: Array, draw: Callable[[int], Array], count: int, max_trials: int) -> list[Array]:
    """`count` coordinates at which `f` is finite: the rows of `given`, then well-spread draws."""
    starts = [u for u in f.space.off_the_bounds(f.space.coordinates(given)) if f(u) > -np.inf]
    drawn: list[tuple[float, Array]] = []
    wanted = max(count - len(starts), 0)
    for u in f.space.coordinates(draw(max_trials)) if wanted else ():
        if (value := f(u)) > -np.inf:
            drawn.append((value, u))
        if len(drawn) == 15 * wanted:
            break
    if not starts and not drawn:
        failure = f.density.first_failure
        raise ValueError(
            f"the target failed at the start and at {max_trials} other draws"
            + ("" if failure is None else f" ({failure.reason})")
            + "; give starting values at which it is finite"
        )
    return starts + _spread_out(drawn, wanted)


def _spread_out(drawn: list[tuple[float, Array]], count: int) -> list[Array]:
    """The draws that are farthest from any higher one. The highest comes first, and then likely other peaks."""
    if not drawn:
        return []
    values, U = map(np.array, zip(*drawn))
    ranks = scipy.stats.rankdata(U, axis=0)
    gaps = np.where(values > values[:, None], scipy.spatial.distance.cdist(ranks, ranks), np.inf).min(axis=1)
    return list(U[np.argsort(-gaps, kind="stable")[:count]])


def search(
    f: Unbounded, starts: list[Array], rng: np.random.Generator, progress: bool, workers: Workers, widely: bool
) -> list[Peak]:
    """The peaks that `starts` lead to and, if `widely`, those that lie around them.

    Where data are informative, prior draws all slide down one funnel, and the peaks that matter are a few
    standard deviations from each other. A climb from there is also ten times as short.
    """
    peaks, idle = find_peaks(f, starts, progress, workers=workers), 0
    for _ in with_progress(range(_MOST_ROUNDS if widely else 0), "looking for other peaks", progress):
        if len(peaks) >= MANY_PEAKS:
            break
        weights = special.softmax([peak.log_mass / 4 for peak in peaks])
        base = peaks[rng.choice(len(peaks), p=weights)]
        known, peaks = peaks, find_peaks(f, _around(f, base, rng), False, peaks, workers, base.covariance)
        fresh = [peak for peak in peaks if not any(peak is old for old in known)]
        idle = 0 if any(peak.value > peaks[0].value - _FAR_BELOW / 2 for peak in fresh) else idle + 1
        if idle >= _PATIENCE[len(peaks) > 1]:
            break
    return peaks


def _around(f: Unbounded, peak: Peak, rng: np.random.Generator) -> list[Array]:
    """Starts far out on the normal at `peak`: in all coordinates, or in three with the others following."""
    starts: list[Array] = []
    covariance, d = peak.covariance, len(peak.u)
    root = np.linalg.cholesky(covariance)
    for reach in _REACHES:
        step = reach * root @ rng.standard_normal(d)
        if reach == max(_REACHES):
            few = rng.permutation(d)[:3]
            step = covariance[:, few] @ np.linalg.solve(covariance[np.ix_(few, few)], step[few])
        trials = (f.space.off_the_bounds(peak.u + share * step) for share in (1, -1, 0.5, -0.5))
        starts += itertools.islice((u for u in trials if f(u) > peak.value - 10 * reach**2 * d), 1)
    return starts


def _is_known(peaks: Sequence[Peak], u: Array, value: float) -> bool:
    return any(peak.value - 3 < value <= peak.value + _TIE and peak.distance(u) < 2 for peak in peaks)


def _climb_from(
    f: Unbounded, k: int, start: Array, peaks: Sequence[Peak], guide: Array | None
) -> tuple[int, Any, Density]:
    return k, climb(f, start, longest_steps(f.space, start), partial(_is_known, peaks), guide), f.density


def find_peaks(
    f: Unbounded,
    starts: list[Array],
    progress: bool,
    known: Sequence[Peak] = (),
    workers: Workers | None = None,
    guide: Array | None = None,
) -> list[Peak]:
    """The distinct peaks that the starts lead to and those `known`, highest first.

    The later climbs stop early at the first one's peak, but not at each other's, so that they can run at once.
    """
    peaks = list(known)

    def is_level_with(peak: Peak, u: Array, value: float) -> bool:
        """Climbs towards a bound or along a ridge stop at different places on one top."""
        return -_LEVEL < value - peak.value < _LEVEL and f((u + peak.u) / 2) > value - _LEVEL

    def settle(start: Array, found: tuple[Array, float] | None) -> None:
        if not found or _is_known(peaks, *found) or any(is_level_with(peak, *found) for peak in peaks):
            return
        if all(found[1] > peak.value - _FAR_BELOW for peak in peaks):
            new = peak_at(f, *found, longest_steps(f.space, start))
            peaks[:] = [*(peak for peak in peaks if peak.value > new.value - _TIE or new.distance(peak.u) >= 1), new]

    def climbs() -> Iterator[tuple[int, Any, Density]]:
        jobs = ((_climb_from, f.fresh(), k, start, peaks, guide) for k, start in enumerate(starts))
        for left in range(len(starts) - 1, -1, -1):
            clock = time.perf_counter()
            result = _climb_from(*next(jobs)[1:])
            seconds = time.perf_counter() - clock
            yield result
            if workers and left and workers.would_pay(0.5 * seconds * left, left):
                yield from workers.results(lambda _: next(jobs, None), left)
                return

    ends = {}
    with progress_bar(len(starts), "finding the mode", progress) as bar:
        for k, end, density in climbs():
            ends[k] = end
            f.density.absorb(density)
            bar.update()
            if k == 0:
                settle(starts[0], ends[0])
    for k in range(1, len(starts)):
        settle(starts[k], ends[k])
    top = max((peak.value for peak in peaks), default=0.0)
    return sorted(peaks, key=lambda peak: max(top - peak.value, _TIE))
