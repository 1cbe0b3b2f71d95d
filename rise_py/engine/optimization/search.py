"""The local modes of a density, by multistart and then basin hopping (Wales and Doye 1997)."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import scipy

from rise_py.common.reports import progress_bar
from rise_py.common.types import Array
from rise_py.engine.evaluation import Density, Workers
from rise_py.engine.optimization.bfgs import SAME_VALUE, Maximum, maximise
from rise_py.engine.optimization.derivatives import Differences, widths
from rise_py.engine.optimization.local import LEVEL, LocalMode, local_mode, past_edges, rough_mode
from rise_py.engine.optimization.transform import TransformedDensity

FAR_BELOW = 15.0  # log units under the best mode: too little mass to be worth a Hessian
MOST_MODES = 16  # more are ripples, as on a noisy simulator
_DRAWS_FOR_A_START = 15
_CALLS_A_SEARCH = 5  # roughly, in gradients for each parameter
_SEARCH_SHARE = 0.7  # of what the limits leave; the rest is for the curvature at the ends
_REACHES = (5, 7, 10, 14)  # of a batch's hops, in standard deviations
_BATCH = 5  # starts; those that are not hops are new draws
# Of further hops, the share that may be expected to lead to a new mode when the search ends: with a gradient, and
# without one, when each costs d times as much.
_UNSEEN_SHARE = {True: 0.001, False: 0.012}


def default_starts(d: int) -> int:
    """More in few parameters, where a search is cheap."""
    return max(6, 40 // d)


def choose_starts(
    f: TransformedDensity, given: Array, draw: Callable[[int], Array], count: int, max_trials: int
) -> list[Array]:
    """`count` coordinates at which `f` is finite: the rows of `given`, then well-spread draws."""
    # A deadline that has passed already leaves these as the best points so far.
    own = f.transform.off_the_bounds(f.transform.coordinates(given))
    starts = [u for u in own if f.density.calls_left < 1 or f.evaluate(u).log_density > -np.inf]
    wanted = max(count - len(starts), 0)
    trials = ((f(u), u) for u in (f.transform.coordinates(draw(max_trials)) if wanted else ()))
    enough = int(min(_DRAWS_FOR_A_START * wanted, max(f.density.calls_left / 10, 1)))
    drawn = list(itertools.islice((trial for trial in trials if trial[0] > -np.inf), enough))
    if not starts and not drawn:
        failure = f.density.first_failure
        raise ValueError(
            f"the target failed at the start and at {min(max_trials, f.density.calls)} other draws"
            + ("" if failure is None else f" ({failure.reason})")
            + "; give starting values at which it is finite"
        )
    return starts + _spread_out(drawn, wanted)


def _spread_out(drawn: list[tuple[float, Array]], count: int) -> list[Array]:
    """The draws that are farthest from any higher one (Preuss 2010). The highest comes first."""
    if not drawn:
        return []
    values, U = map(np.array, zip(*drawn))
    ranks = scipy.stats.rankdata(U, axis=0)
    gaps = np.where(values > values[:, None], scipy.spatial.distance.cdist(ranks, ranks), np.inf).min(axis=1)
    return list(U[np.argsort(-gaps, kind="stable")[:count]])


def check_gradient(f: TransformedDensity, u: Array, names: list[str]) -> None:
    """A user's gradient against central differences. A wrong one would give a wrong mode with no other sign."""
    if f.with_gradient is None or f.density.calls_left < 10 * _CALLS_A_SEARCH * len(u):
        return
    f.density.first_failure = None
    value, given = f.with_gradient(u)
    if given is None:
        if (failure := f.density.first_failure) is None:
            return
        raise ValueError(f"the gradient fails at a start where the target works ({failure.reason}); mend it")
    sizes = widths(f, u, value, f.transform.longest_steps(u))
    errors = np.abs(Differences(f, sizes, is_central=True)(u, value) - given) * sizes
    if errors.max() > 0.01 * (1 + np.abs(given * sizes).max()) and not f.density.is_spent:
        raise ValueError(
            f"the gradient by {names[f.transform.free[errors.argmax()]]} does not match differences of the "
            "target; mend it, or leave out gradient="
        )


def find_modes(
    f: TransformedDensity,
    starts: list[Array],
    draw: Callable[[int], Array] | None,
    rng: np.random.Generator,
    progress: bool,
    workers: Workers,
) -> list[LocalMode]:
    """The modes that `starts` lead to and, given a way to `draw` more starts, any others; best first.

    Where data are informative, most prior draws lead to one or two modes, and the others that matter are a few
    standard deviations from those. So most further starts are hops. After n of them among w modes, a share
    w (w + 1) / (n (n - 1)) is expected to find another (Boender and Rinnooy Kan 1987). The count begins again at each
    new mode with mass enough to hop from.
    """
    with progress_bar(None, "finding the mode", progress) as bar:
        d = len(starts[0])
        affordable = f.density.calls_left / (_CALLS_A_SEARCH * d * (1 if f.density.has_gradient else d))
        f.density.was_cut |= affordable < len(starts)
        modes = add_modes(f, [], starts[: max(int(min(affordable, len(starts))), 1)], None, workers)
        if not modes and f.density.calls_left >= 1:  # time ran out before the first step
            start = Maximum(starts[0], f.evaluate(starts[0]).log_density)
            modes = [rough_mode(start, f.transform.longest_steps(start.u))]
        n, batches = 0, Counter[float]()
        # More starts ask for as many times more hops.
        unseen = _UNSEEN_SHARE[f.density.has_gradient] / max(len(starts) / default_starts(d), 1) ** 2
        bar.update(len(starts))
        while draw and modes and len(modes) < MOST_MODES and not f.density.was_cut:
            bases = [mode for mode in modes if _merit(f, mode) > _merit(f, modes[0]) - FAR_BELOW / 2]
            n *= all(batches[mode.value] for mode in bases)
            if len(bases) * (len(bases) + 1) < unseen * n * (n - 1):
                break
            base = min(bases, key=lambda mode: batches[mode.value])
            # At an edge the normal says little of what lies far off.
            hops = _hops(f, base, rng) if base.outward is None else []
            drawn = (
                u for u in f.transform.off_the_bounds(f.transform.coordinates(draw(4 * _BATCH))) if f(u) > -math.inf
            )
            fresh = list(itertools.islice(drawn, _BATCH - len(hops)))
            guesses = [base.covariance] * len(hops) + [None] * len(fresh)
            modes, n = add_modes(f, modes, hops + fresh, guesses, workers), n + _BATCH
            batches[base.value] += 1
            bar.update(_BATCH)
    return [mode for mode in modes if _merit(f, mode) > _merit(f, modes[0]) - FAR_BELOW]


def _merit(f: TransformedDensity, mode: LocalMode) -> float:
    """A density's modes rank by mass. That passes over spikes, as where a regime's variance tends to 0."""
    return mode.log_mass if f.with_jacobian else mode.value


def _hops(f: TransformedDensity, mode: LocalMode, rng: np.random.Generator) -> list[Array]:
    """Starts far out on the normal at `mode`. Where one fails or is absurdly low, its mirror image or half is tried."""
    starts: list[Array] = []
    root, d = np.linalg.cholesky(mode.covariance), len(mode.u)
    for reach in _REACHES:
        step = reach * root @ rng.standard_normal(d)
        if reach == _REACHES[-2]:  # in a few coordinates, with the others following
            few = rng.permutation(d)[:3]
            step = mode.covariance[:, few] @ np.linalg.solve(mode.covariance[np.ix_(few, few)], step[few])
        trials = (f.transform.off_the_bounds(mode.u + share * step) for share in (1, -1, 0.5, -0.5))
        starts += itertools.islice((u for u in trials if f(u) > mode.value - 10 * reach**2 * d), 1)
    return starts


def _is_known(modes: Sequence[LocalMode], u: Array, value: float) -> bool:
    return any(mode.value - 3 < value <= mode.value + SAME_VALUE and mode.distance(u) < 2 for mode in modes)


def _search_from(
    f: TransformedDensity, start: Array, modes: Sequence[LocalMode], inverse: Array | None
) -> tuple[Maximum | None, Density]:
    found = maximise(f, start, f.transform.longest_steps(start), partial(_is_known, modes), inverse)
    return found._replace(is_blocked=False) if found and f.density.was_cut else found, f.density


def add_modes(
    f: TransformedDensity,
    known: Sequence[LocalMode],
    starts: Sequence[Array],
    inverses: Sequence[Array | None] | None = None,
    workers: Workers | None = None,
) -> list[LocalMode]:
    """The `known` modes and the distinct ones that `starts` lead to, best first.

    A search stops early at a known mode, but not at another start's, so that all can run at once. Each may have a
    guess at the covariance there in `inverses`.
    """
    modes, ends = list(known), []
    with f.density.held_to(_SEARCH_SHARE):
        pairs = zip(starts, inverses or [None] * len(starts))
        jobs = [(_search_from, f.share(len(starts)), start, known, inverse) for start, inverse in pairs]
    for found, density in workers.map(jobs) if workers else (job[0](*job[1:]) for job in jobs):
        f.density.absorb(density)
        ends += [found] if found and found.value > -math.inf else []

    def is_old(longest: Array, is_blocked: bool, u: Array, value: float) -> bool:
        """It is a known mode, or a point where a search for one has stopped."""
        rivals, end = (mode for mode in modes if is_blocked or value > mode.value - LEVEL), Maximum(u, value)
        return _is_known(modes, u, value) or any(mode.is_on_hill(f, end, longest) for mode in rivals)

    def is_new(end: Maximum, longest: Array) -> bool:
        is_high = not modes or end.value > max(modes, key=partial(_merit, f)).value - FAR_BELOW
        return is_high and not is_old(longest, end.is_blocked, end.u, end.value)

    for end in sorted(ends, key=lambda end: -end.value):
        longest = f.transform.longest_steps(end.u)
        found = past_edges(f, end, longest, partial(is_old, longest, True)) if is_new(end, longest) else None
        if found and (found is end or is_new(found, longest)):
            new = local_mode(f, found, longest)
            new = rough_mode(found, longest) if f.density.is_spent else new
            modes = [*(mode for mode in modes if mode.value > new.value - SAME_VALUE or new.distance(mode.u) >= 1), new]
    top = max((_merit(f, mode) for mode in modes), default=0.0)
    # Along a flat ridge, the mode that was found first stays the best.
    return sorted(modes, key=lambda mode: max(top - _merit(f, mode), SAME_VALUE))
