"""Warm-up in rounds: run the chains, refit the screens to every true value so far, and re-weigh the moves."""

import heapq
import math
from collections.abc import Iterator

import numpy as np

from rise_py.common.reports import with_progress
from rise_py.common.types import Array
from rise_py.engine.optimization.climb import Peak
from rise_py.engine.optimization.peaks import MANY_PEAKS, find_peaks
from rise_py.engine.optimization.space import Unbounded
from rise_py.engine.samplers.automatic.moves import GLIDES, HOP, JUMP, WALK, Mixer, Plan, Trial
from rise_py.engine.samplers.automatic.regions import Region

# Shares of the warm-up. The last round only weighs the moves on the final screens.
_ROUNDS = (0.06, 0.1, 0.17, 0.25, 0.32, 0.1)
_SEARCHING_ROUNDS = (1, 2, 3)
_STRIDE = 20  # steps of a scouting chain from each of its starts
# A peak with less than this share of the heaviest one's mass gets no screen of its own.
_LIGHTEST = 1e-4
# Seconds, as constants so that the clock never changes a result: a step's overhead, and a gradient's multiply-add.
_OVERHEAD, _MULTIPLY_ADD = 1e-5, 2e-10


def default_length(d: int, regions: int) -> int:
    """Some 20 true values for each term of a quadratic, and more for further peaks."""
    return int(min(2000 + 10 * (d + 1) * (d + 2) * (1 + d / 25), 60_000) * (1 + min(regions - 1, 3) / 2))


def even_shares() -> Array:
    shares = np.ones(HOP)
    shares[len(GLIDES) - 1] = 0.3
    return shares / shares.sum()


def add_regions(plan: Plan, peaks: list[Peak], rng: np.random.Generator) -> None:
    """Give a region to each of `peaks` that has none, unless its mass is negligible."""
    heaviest = max(peak.log_mass for peak in peaks)
    for peak in peaks:
        if peak.log_mass > heaviest + math.log(_LIGHTEST) and not any(peak is r.peak for r in plan.regions):
            plan.regions.append(Region(peak, rng))
            plan.shares = even_shares()


def warm_up(
    plan: Plan, chains: list[Mixer], length: int | None, cost: float, rng: np.random.Generator, progress: bool
) -> None:
    """Spend about `length` true evaluations, of `cost` seconds each, on `plan`."""
    f, d = Unbounded(chains[0].density, plan.space, as_density=True), len(plan.space.free)
    points, heights, visited = np.empty((0, d)), np.empty(0), np.empty((0, d))
    for number, share in enumerate(with_progress(_ROUNDS, "warming up", progress)):
        is_last = number == len(_ROUNDS) - 1
        budget = int(share * (default_length(d, len(plan.regions)) if length is None else length))
        scouting = 0 if is_last else int(0.55 * budget)
        trials: list[Trial] = []
        for _ in range((budget - scouting) // len(chains)):
            for chain in chains:
                trials.append(chain.attempt())
                _tune(plan, trials[-1], 2 / (10 + len(trials)) ** 0.6)
        if not trials:
            continue
        plan.shares = _weigh(plan, trials, cost, is_last)
        if not is_last:
            seen = [*((trial.end, trial.height) for trial in trials), *_scout(plan, f, trials, scouting, rng)]
            seen = [(u, height) for u, height in seen if height > -math.inf]
            if number in _SEARCHING_ROUNDS and len(plan.regions) < MANY_PEAKS:
                known = [region.peak for region in plan.regions]
                add_regions(plan, find_peaks(f, _surprises(plan, seen), False, known), rng)
            points = np.vstack([points, *(u for u, _ in seen)])
            heights = np.append(heights, [height for _, height in seen])
            visited = np.vstack([visited[len(visited) // 2 :], *(trial.start for trial in trials)])
            _relearn(plan, visited, points, heights, rng)
        for chain in chains:
            chain.follow_plan()


def _excess(plan: Plan, u: Array, height: float) -> float:
    """How far the target is above what its screen tolerates; -inf at a point too low to matter."""
    region = plan.regions[plan.region_of(u)]
    return height - region.screen(u) - region.tolerated if height > region.peak.value - len(u) - 5 else -math.inf


def _surprises(plan: Plan, seen: list[tuple[Array, float]]) -> list[Array]:
    """The two points where the target most exceeds its screen. They may be on the side of a new peak."""
    ranked = sorted(((_excess(plan, u, height), u) for u, height in seen), key=lambda pair: -pair[0])
    return [u for excess, u in ranked[:2] if excess > 0]


def _tune(plan: Plan, trial: Trial, pace: float) -> None:
    region = plan.regions[trial.region]
    if trial.move == WALK:
        region.walk *= math.exp(2 * pace * (trial.chance - 0.25))
    elif 2 <= trial.move < WALK:
        region.step = min(region.step * math.exp(pace * (trial.screen_chance - 0.88)), 1.0)


def _scout(
    plan: Plan, f: Unbounded, trials: list[Trial], count: int, rng: np.random.Generator
) -> Iterator[tuple[Array, float]]:
    """True values beyond where the chains usually go, so that the screen is fitted there too.

    Draws of a flattened screen are cheap and spread widely. A chain on the flattened target follows the ridges
    that the screen does not know of yet, from wherever the target has most exceeded it.
    """
    d = len(plan.space.free)
    frontier: list[tuple[float, float, Array]] = []

    def noted(u: Array, height: float) -> tuple[Array, float]:
        if (excess := _excess(plan, u, height)) > -math.inf:
            heapq.heappush(frontier, (-excess, rng.random(), u))
        return u, height

    for trial in trials:
        noted(trial.end, trial.height)
    for step, k in enumerate(rng.integers(len(trials), size=count // 2)):
        if step % _STRIDE == 0:
            start = heapq.heappop(frontier)[2] if frontier else trials[k].start
            hot = Mixer(plan, f.density, start, rng, power=1 / (1 + 2.5 / math.sqrt(d)))
        u, power = trials[k].start.copy(), 1 / (1 + rng.uniform(0, 4) / math.sqrt(d))
        plan.regions[trials[k].region].glide(u, 1.5, rng.standard_normal((2, d + 3)), power)
        yield noted(u, f(u))
        trial = hot.attempt()
        yield noted(trial.end, trial.height)


def _relearn(plan: Plan, visited: Array, points: Array, heights: Array, rng: np.random.Generator) -> None:
    homes, owners = (np.array([plan.region_of(u) for u in rows], dtype=int) for rows in (visited, points))
    for k, region in enumerate(plan.regions):
        region.learn(visited[homes == k], points[owners == k], heights[owners == k], rng)
    # A region that has come to lie within a wider one was a ripple on it.
    kept: list[Region] = []
    for region in sorted(plan.regions, key=lambda region: -region.log_det):
        if all(np.linalg.norm(wider.whiten(region.centre)) > 2 for wider in kept):
            kept.append(region)
    if len(kept) < len(plan.regions):
        plan.regions, plan.shares = kept, even_shares()


def _weigh(plan: Plan, trials: list[Trial], cost: float, is_final: bool) -> Array:
    """Most steps go to the move that carries the slowest parameters furthest for its cost."""
    moves, homes, chances, gradients = np.array([(t.move, t.region, t.chance, t.gradients) for t in trials]).T
    spreads = np.array([region.covariance.diagonal() for region in plan.regions])[homes.astype(int)]
    squares = np.array([t.end - t.start for t in trials]) ** 2 / spreads
    # A squared jump of 2 is an independent draw; a longer one is worth no more.
    travel = chances[:, None] * np.minimum(squares, 8.0)
    costs = cost + _OVERHEAD + gradients * plan.regions[0].work * _MULTIPLY_ADD
    merits = np.zeros(HOP)
    for move in range(HOP):
        if np.count_nonzero(rows := moves == move) > 5:
            distance = min(np.quantile(travel[rows].mean(axis=0), 0.25), 1.9)
            merits[move] = distance / (4 - distance) / costs[rows].mean()
    shares = np.zeros(HOP)
    if merits.any():
        shares = (merits / merits.max()) ** (8 if is_final else 2)
        shares /= shares.sum()
    if not is_final:
        return (shares + even_shares()) / (1 + shares.sum())
    # Short glides, plain steps and jumps from a heavy tail free a chain from where the screen is too low.
    shares[[0, 1, WALK, JUMP]] += [0.03, 0.07, 0.02 + 0.4 / len(plan.space.free), 0.03]
    return shares / shares.sum()
