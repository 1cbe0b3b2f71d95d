"""One exact step: a walk on the screen that one true value confirms, or a local move where the screen is poor."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density
from rise_py.engine.optimization.transform import Point, TransformedDensity
from rise_py.engine.samplers.automatic.screen import EXTRA_NORMALS, QUARTER_TURN, Screen
from rise_py.engine.samplers.course import Helpers, Walker
from rise_py.engine.samplers.hamiltonian import leapfrog
from rise_py.engine.samplers.streams import State, Stream, log_uniforms

_MOST_LEAPFROGS = 16  # of a path on the true gradient
_SHORTEST_STEP = 0.01  # of a random walk, against its tuned size
_SHORT_PATHS = 0.1  # their share of the walks on the screen; they pass where its error changes quickly


@dataclass(frozen=True)
class Tuning:
    """What warm-up has settled, and all chains share.

    A proposal is `length` steps on the `screen`. Where the target is `threshold` above the screen, half of the moves
    are local. `sizes` has, for each component, their leapfrog step or, without a gradient, their random-walk step.
    """

    screen: Screen
    length: int
    threshold: float
    sizes: Array

    def state(self) -> State:
        return {"screen": self.screen.state(), "length": self.length, "threshold": self.threshold, "sizes": self.sizes}

    @classmethod
    def restored(cls, state: State) -> "Tuning":
        return cls(Screen.restored(state["screen"]), state["length"], state["threshold"], state["sizes"])


def _normals(shape: tuple[int, int], rng: np.random.Generator, n: int) -> Array:
    return rng.standard_normal((max(n // shape[0], 1), *shape))


class SurrogateTransition(Walker):
    """The surrogate transition method (Liu 2001), mixed with local moves at a rate that depends on the state.

    Where the target is far above the screen, every proposal is refused and the chain would stick. The acceptance
    ratio includes each move's probability of being chosen (Geyer 2011, section 1.17), so the mixture is exact.
    """

    kind = "surrogate_transition"
    power = 1.0
    short_steps = 0.5  # their share of a random walk's; they get out of a narrow place, such as a funnel's neck

    def __init__(self, tuning: Tuning, density: Density, point: Point, rng: np.random.Generator) -> None:
        self.tuning, self.density, self.rng = tuning, density, rng
        self._target, self._thresholds = TransformedDensity(density, with_jacobian=True), log_uniforms(rng)
        self._noise = Stream(partial(_normals, (tuning.length, len(point.u) + EXTRA_NORMALS)), rng)
        self.most_calls = _MOST_LEAPFROGS + 1 if density.has_gradient else 1
        self._move_to(point, tuning.screen(point.u))

    def _move_to(self, point: Point, screen_value: float) -> None:
        self.point, self.x, self.f, self._excess = point, point.x, point.value, point.log_density - screen_value

    def _evaluate(self, u: Array, wants_gradient: bool) -> Point:
        return self._target.evaluate(u, wants_gradient)

    def _log_rate(self, excess: float, is_local: bool) -> float:
        """The log probability that a move is of this kind: a logistic function of the target's excess."""
        odds = (excess - self.tuning.threshold) * (1 if is_local else -1)
        return min(odds, 0.0) - math.log1p(math.exp(-abs(odds)))

    def _accepts(self, point: Point, screen_value: float, log_ratio: float, is_local: bool) -> bool:
        if not log_ratio > -math.inf:
            return False
        choice = self._log_rate(point.log_density - screen_value, is_local) - self._log_rate(self._excess, is_local)
        if is_accepted := next(self._thresholds) <= log_ratio + choice:
            self._move_to(point, screen_value)
        return is_accepted

    def _propose(self, noise: Array, duration: float) -> tuple[Array, float]:
        return self.tuning.screen.steps(self.point.u, noise, self.power, duration)

    def screened_move(self) -> bool:
        """The steps are reversible under the screen, so its ratio stands in for the proposal's."""
        noise, duration = next(self._noise), QUARTER_TURN
        if (draw := math.exp(next(self._thresholds))) < _SHORT_PATHS:
            noise, duration = noise[:1], duration * (0.05 + 0.5 * draw / _SHORT_PATHS)
        u, screen_value = self._propose(noise, duration)
        if u is self.point.u:
            return False
        point = self._evaluate(u, False)
        is_accepted = self._accepts(
            point, screen_value, self.power * (point.log_density - screen_value - self._excess), False
        )
        self.screened += 1
        self.confirmed += is_accepted
        return is_accepted

    def local_move(self) -> tuple[bool, int, float]:
        """In the metric of a component that is drawn given the point.

        Returns whether it moved, that component, and the probability that the target alone would have given it.
        """
        mixture, start, rng = self.tuning.screen.mixture, self.point, self.rng
        before = mixture.log_terms(start.u[None])[:, 0]
        k = int(np.argmax(before + rng.gumbel(size=len(before))))
        root, noise = mixture.roots[k] / math.sqrt(self.power), rng.standard_normal(len(start.u))
        # Steps of many sizes, since these moves serve the places that the metric does not fit.
        size = self.tuning.sizes[k] * math.exp(0.5 * rng.standard_normal())
        if self.density.has_gradient:
            if start.gradient is None:
                self.point = start = start._replace(gradient=self._evaluate(start.u, True).gradient)
            count = min(math.ceil(QUARTER_TURN * rng.random() / size), _MOST_LEAPFROGS)
            end, log_ratio = leapfrog(
                partial(self._evaluate, wants_gradient=True), start, root, noise, size, count, self.power
            )
        else:
            if rng.random() < self.short_steps:
                size *= _SHORTEST_STEP ** rng.random()
            end = self._evaluate(start.u + size * root @ noise, False)
            log_ratio = self.power * (end.log_density - start.log_density)
        if not log_ratio > -math.inf:
            return False, k, 0.0
        after = mixture.log_terms(end.u[None])[:, 0]
        choice = after[k] - np.logaddexp.reduce(after) - before[k] + np.logaddexp.reduce(before)
        return self._accepts(end, self.tuning.screen(end.u), log_ratio + choice, True), k, math.exp(min(log_ratio, 0.0))

    def step(self) -> bool:
        is_local = next(self._thresholds) < self._log_rate(self._excess, True)
        return self.local_move()[0] if is_local else self.screened_move()

    def state(self) -> State:
        place = {"u": self.point.u, "f": self.f, "gradient": self.point.gradient}
        return self.tuning.state() | place | {"streams": [each.state() for each in (self._thresholds, self._noise)]}

    @classmethod
    def restored(cls, state: State, density: Density, rng: np.random.Generator, helpers: Helpers) -> Self:
        point = TransformedDensity(density, with_jacobian=True).point_of(state["u"], state["f"])
        walker = cls(Tuning.restored(state), density, point._replace(gradient=state["gradient"]), rng)
        for stream, saved in zip((walker._thresholds, walker._noise), state["streams"], strict=True):
            stream.restore(saved)
        return walker
