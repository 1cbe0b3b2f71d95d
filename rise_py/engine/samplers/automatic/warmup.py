"""Warm-up in rounds: chains explore with the screen so far, and it is fitted again to all that they evaluated."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from rise_py.common.reports import progress_bar
from rise_py.engine.evaluation import Workers
from rise_py.engine.optimization.local import LocalMode
from rise_py.engine.optimization.transform import Point, TransformedDensity
from rise_py.engine.samplers.automatic.exploration import explore
from rise_py.engine.samplers.automatic.mixture import Mixture
from rise_py.engine.samplers.automatic.pilot import PILOT_CALLS, Ready, pilot, with_tuned_leaps
from rise_py.engine.samplers.automatic.screen import Screen
from rise_py.engine.samplers.automatic.training import (
    FAILING_SHARE,
    Evaluations,
    depth,
    edge_columns,
    with_residual,
    with_support,
)
from rise_py.engine.samplers.automatic.transition import Tuning

CHAINS = 16  # a fixed number, so that workers change no draw
_ROUNDS = (4, 5.5, 7, 10, 13.5, 15, 15, 15, 15)  # their shares of the longest warm-up, in percent
_STEPS_A_PROPOSAL = 3  # enough for a nearly independent point
_DEEPEST = 10.0  # log units by which the flattest chain lies lower on a normal: further than a long run goes
_BONUS, _BONUS_SLOPE = 4.0, 0.3  # in log units, and for each of the residual's; more would starve the bulk
_SOFTER = 0.25  # times the log odds that the target works, so that chains also try what has been ruled out
_GROWTH = 1.15  # of an sd in one round, which shows that the chains have not reached the tails yet
_EDGE_TESTS = 3  # in a round, since there may be several edges
# A round is the last if a run of so many steps would lose fewer calls to refusals than warm-up has spent. But a screen
# that is refused more often than the second number is wrong in places where chains would stick.
_USUAL_STEPS, _MOST_REFUSALS = 10_000, 0.3


def longest_warm_up(d: int, has_gradient: bool) -> int:
    """True evaluations. A gradient tells as much as d values, so values alone must grow with a quadratic's terms."""
    return 2500 + 300 * d if has_gradient else int(min(5000 + 25 * (d + 1) * (d + 2), 80_000))


def training_steps(d: int, spent: float) -> int:
    """Over the longest warm-up. On a medium model they take as long as its evaluations.

    A small network needs fewer, unless it is still poor when half of the warm-up is `spent`.
    """
    return 10_000 if spent > 0.5 else min(2500 + 250 * d, 10_000)


def _widened(screen: Screen, visited: Sequence[Point]) -> Screen:
    """For umbrella sampling (Torrie and Valleau 1977) of what the chains would seldom see, but would stick in.

    That is a light component, a shoulder of the posterior, which shows as a large residual, or the far side of an edge.
    """
    mixture = replace(screen.mixture, weights=special.softmax(np.log(screen.mixture.weights) / 2))
    low = float(np.quantile(screen.residual(np.array([point.u for point in visited])), 0.7))
    support = screen.support and screen.support.scaled(_SOFTER)
    return replace(screen, mixture=mixture, support=support, bonus=(low, low + _BONUS / _BONUS_SLOPE, _BONUS_SLOPE))


class _WarmUp:
    """The `tuning` so far, the chains' `points`, all points `seen`, and those that the chains lately `visited`."""

    def __init__(self, f: TransformedDensity, modes: Sequence[LocalMode], rng: np.random.Generator) -> None:
        self._f, self._rng, d, K = f, rng, len(modes[0].u), len(modes)
        # Equal weights at first, so that the screen is learnt around every mode.
        mixture = Mixture(np.full(K, 1 / K), np.array([m.u for m in modes]), np.array([m.covariance for m in modes]))
        # The best steps on a normal fall as these powers of d (Beskos et al. 2013, Roberts et al. 1997).
        sizes = np.full(K, 0.5 / d**0.25 if f.density.has_gradient else 2.38 / math.sqrt(d))
        self.tuning = Tuning(Screen.of_mixture(mixture), _STEPS_A_PROPOSAL, math.inf, sizes)
        tops = [f.point_of(mode.u, mode.value - f.transform.point(mode.u)[1]) for mode in modes]
        self.points = self._visited = [tops[k % K] for k in range(CHAINS)]
        self.seen, self._powers = list[Point](), 1 / (1 + np.linspace(0, 2 * _DEEPEST / d, CHAINS))
        self._edge_columns = np.zeros(d, bool)
        self._floor = modes[0].value - d / 2 - depth(d)

    def explore(self, calls: int, workers: Workers) -> float:
        """Run each chain for so many `calls`, and fit the mixture again. Returns the share of proposals refused."""
        density, screen, rng = self._f.density, self.tuning.screen, self._rng
        wider = _widened(screen, self._visited)
        starts = zip(self.points, rng.spawn(CHAINS), rng.permutation(self._powers))
        jobs = [(explore, self.tuning, density.share(CHAINS), *start, wider, self._floor, calls) for start in starts]
        chains, new = list(workers.map(jobs)), list[Point]()
        self._visited = self._visited[len(self._visited) // 2 :]
        for chain in chains:
            density.absorb(chain.density)
            new, self._visited = new + chain.seen, self._visited + chain.visited
        self.seen, self.points = self.seen + new, [chain.visited[-1] for chain in chains]
        U, _, gradients = Evaluations.of(self._visited)
        fitted = wider.mixture.refitted(U, gradients)
        log_weights = np.log(fitted.weights * screen.mixture.weights / wider.mixture.weights)
        screen = replace(screen, mixture=replace(fitted, weights=special.softmax(log_weights)))
        self.tuning = replace(self.tuning, screen=screen, sizes=np.exp(np.log([c.sizes for c in chains]).mean(axis=0)))
        if len(failed := [point.u for point in new if point.log_density == -math.inf]) > FAILING_SHARE * len(new):
            sds = np.sqrt(screen.mixture.covariances.diagonal(axis1=1, axis2=2).min(axis=0))
            for point, outside in zip(self.points, rng.permutation(failed)[:_EDGE_TESTS]):
                self._edge_columns = edge_columns(self._f, point.u, outside, self._edge_columns, sds)
        return 1 - sum(chain.confirmed for chain in chains) / max(sum(chain.screened for chain in chains), 1)

    def train(self, steps: int) -> None:
        data, rng = Evaluations.of(self.seen + self.points), self._rng
        screen = with_residual(self.tuning.screen, data, steps, rng)
        if self._edge_columns.any():
            screen = with_support(screen, data, self._edge_columns, 2 * steps, rng)  # it starts afresh, and is small
        self.tuning = replace(self.tuning, screen=with_tuned_leaps(screen, [point.u for point in self.points], rng))


def warm_up(
    f: TransformedDensity,
    modes: Sequence[LocalMode],
    calls_asked: int | None,
    cost: float,
    workers: Workers,
    rng: np.random.Generator,
    progress: bool,
) -> Ready:
    """From a normal at each of the `modes`, with about so many `calls_asked` of `cost` seconds, or as many as pay."""
    density, state, d = f.density, _WarmUp(f, modes, rng), len(modes[0].u)
    longest = longest_warm_up(d, density.has_gradient)
    wanted = longest if calls_asked is None else calls_asked
    total = wanted if density.journal else min(wanted, density.calls_left)  # a checkpoint's rounds never shrink
    pilot_calls = int(min(PILOT_CALLS, total / 8))
    last_call = density.calls + total - pilot_calls
    # A short warm-up has fewer rounds rather than smaller ones. One that is asked to be longer has more.
    sizes = [max(min(total, longest), longest / 4) * percent / 100 for percent in _ROUNDS]
    with progress_bar(int(total), "warming up", progress) as bar:
        for number, size in enumerate(itertools.chain(sizes, itertools.repeat(sizes[-1]))):
            calls = int(min(size, last_call - density.calls)) // CHAINS
            is_stopped = density.is_spent or (density.journal is not None and density.was_cut)
            if is_stopped or calls < (2 if number < len(sizes) else size / CHAINS / 2):
                break
            before, sds = density.calls, state.tuning.screen.mixture.sds
            refusals = state.explore(calls, workers)
            # Along an edge, a screen that rules out too much is seldom refused.
            screen = state.tuning.screen
            has_grown = screen.support is not None and np.any(screen.mixture.sds > _GROWTH * sds)
            is_good = number > 0 and not has_grown and refusals < min(_MOST_REFUSALS, len(state.seen) / _USUAL_STEPS)
            is_last = density.calls == before or (is_good and calls_asked is None)
            steps = training_steps(d, len(state.seen) / longest) * calls * CHAINS / longest
            state.train(math.ceil(steps * (1.5 if is_last else 1)))
            bar.update(density.calls - before)
            if is_last:
                total = wanted
                break
    density.was_cut |= total < wanted
    return pilot(f, state.tuning, state.points, pilot_calls, cost, workers, rng)
