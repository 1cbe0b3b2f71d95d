"""A chain of the warm-up. It roams more widely than the posterior, and keeps every point that it evaluates."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density
from rise_py.engine.optimization.transform import Point
from rise_py.engine.samplers.automatic.screen import Screen
from rise_py.engine.samplers.automatic.transition import SurrogateTransition, Tuning

_PATIENCE = 8  # refusals in a row, after which a chain makes a local move
_MOST_REPEATS = 5  # of a point: a chain that sticks says more about the screen than about the posterior
_LOCAL_SHARE = 0.3  # of its calls at most, since a path's points teach less than scattered ones
# The best rates of acceptance of Hamiltonian paths (Beskos et al. 2013) and of a random walk (Roberts et al. 1997).
_BEST_RATE = {True: 0.65, False: 0.234}


class Exploration(NamedTuple):
    """The points `seen`; those `visited`, where the chain stood; and the local moves' `sizes`."""

    seen: list[Point]
    visited: list[Point]
    sizes: Array
    screened: int
    confirmed: int
    density: Density


class _Explorer(SurrogateTransition):
    """It proposes from `wider`, but is judged by the screen's own error. Warm-up need not be exact."""

    short_steps = 0.0  # it tunes the usual ones

    def __init__(
        self,
        tuning: Tuning,
        density: Density,
        point: Point,
        rng: np.random.Generator,
        wider: Screen,
        power: float,
        floor: float,
    ) -> None:
        super().__init__(replace(tuning, sizes=tuning.sizes.copy()), density, point, rng)
        self._wider, self.power, self.seen = wider, power, list[Point]()
        self._floor = floor

    def _evaluate(self, u: Array, wants_gradient: bool) -> Point:
        self.seen.append(super()._evaluate(u, self.density.has_gradient))
        return self.seen[-1]

    def _propose(self, noise: Array, duration: float) -> tuple[Array, float]:
        u = self._wider.steps(self.point.u, noise, self.power, duration)[0]
        return u, self.tuning.screen(u)

    def _accepts(self, point: Point, screen_value: float, log_ratio: float, is_local: bool) -> bool:
        """A heavy tail has no integral once it is flattened, so it is cut off."""
        if -math.inf < point.log_density < min(self._floor, self.point.log_density):
            was_foreseen = not is_local and abs(point.log_density - screen_value - self._excess) < 1
            self.screened -= was_foreseen  # its refusal is then no fault of the screen's
            return False
        return super()._accepts(point, screen_value, log_ratio, is_local)

    def _log_rate(self, excess: float, is_local: bool) -> float:
        return 0.0


def explore(
    tuning: Tuning,
    density: Density,
    point: Point,
    rng: np.random.Generator,
    power: float,
    wider: Screen,
    floor: float,
    calls: int,
) -> Exploration:
    """About so many `calls` from `point`. The local moves' sizes adapt by Robbins and Monro's method."""
    chain, visited = _Explorer(tuning, density, point, rng, wider, power, floor), [point]
    refusals = local_moves = local_calls = 0
    for _ in range(10 * calls):  # a move that the screen refuses costs no call
        if len(chain.seen) >= calls or density.is_short_of(chain.most_calls):
            break
        if refusals < _PATIENCE or (local_calls > _LOCAL_SHARE * len(chain.seen) and refusals < 5 * _PATIENCE):
            has_moved = chain.screened_move()
        else:
            local_calls -= len(chain.seen)
            has_moved, k, probability = chain.local_move()
            local_calls, local_moves = local_calls + len(chain.seen), local_moves + 1
            gap = probability - _BEST_RATE[density.has_gradient]
            chain.tuning.sizes[k] *= math.exp(2 * gap / math.sqrt(local_moves + 3))
        refusals = 0 if has_moved else refusals + 1
        if refusals < _MOST_REPEATS:
            visited.append(chain.point)
    return Exploration(chain.seen, visited, chain.tuning.sizes, chain.screened, chain.confirmed, density)
