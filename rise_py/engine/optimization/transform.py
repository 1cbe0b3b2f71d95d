"""Coordinates without bounds: a probit between two bounds, a log beside one.

Mass that piles against a bound has a normal tail in a probit. In a logit the tail is exponential, and a
chain that follows a normal-shaped screen sticks there.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density, Workers
from rise_py.engine.optimization.derivatives import WithGradient

# A bound this far out is a way of saying that there is none, and a probit of it would lose digits.
_REMOTE = 1e9
_PARTS = 16  # of a batch of points, for workers


class BoundsTransform:
    """Parameters with equal bounds have no coordinate."""

    def __init__(self, lb: Array, ub: Array) -> None:
        from rise_py.engine.optimization.kernel import place, pull_back

        self._bounds = lb, ub
        self.free = np.flatnonzero(lb < ub).astype(np.int64)
        if not len(self.free):
            raise ValueError("every parameter is held fixed; at least one needs room between its bounds")
        low, high = lb[self.free], ub[self.free]
        self._ends = np.array([np.where(low < -_REMOTE, -np.inf, low), np.where(high > _REMOTE, np.inf, high)])
        self._template, self._place, self._pull_back = np.array(lb), place, pull_back
        self.is_bounded = np.isfinite(self._ends).any(axis=0)

    def __reduce__(self) -> tuple[Any, ...]:
        """A kernel would travel as source, and be compiled again."""
        return BoundsTransform, self._bounds

    def point(self, u: Array) -> tuple[Array, float]:
        """The point at `u`, and log |dx/du|."""
        x = self._template.copy()
        return x, self._place(u, self.free, self._ends, x)

    def pull_back(self, u: Array, gradient: Array, with_jacobian: bool) -> Array:
        """A gradient by the parameters as one by the coordinates, plus any of log |dx/du|."""
        self._pull_back(u, self.free, self._ends, gradient, float(with_jacobian), found := np.empty(len(u)))
        return found

    def longest_steps(self, u: Array) -> Array:
        """Further than 1 in a probit or a log, a step may land where the map is flat and gradients vanish."""
        return np.where(self.is_bounded, 1.0, 1e6 * (1 + np.abs(u)))

    def rounds_off(self, x: Array) -> bool:
        """Whether a `point` came from so far out that it has rounded onto a bound."""
        return bool(np.count_nonzero(x[self.free] == self._ends))

    def _gaps(self, X: Array) -> tuple[Array, ...]:
        """The distance to each bound, or 1 where there is none."""
        x, (low, high) = X[..., self.free], self._ends
        least = np.where(np.isfinite(high - low), 1e-16 * (high - low), 1e-300)
        return tuple(np.where(np.isfinite(end), np.maximum(np.abs(x - end), least), 1.0) for end in (low, high))

    def coordinates(self, X: Array) -> Array:
        above, below = self._gaps(X)
        low, high = np.isfinite(self._ends)
        probit = special.ndtri(np.minimum(above, below) / (above + below)) * np.sign(below - above)
        logs = np.log(np.where(low, above, below))
        return np.ascontiguousarray(np.select([low & high, low | high], [probit, logs], X[..., self.free]))

    def off_the_bounds(self, U: Array) -> Array:
        """Coordinates moved in from where the map is too flat to climb from."""
        reach = np.where(np.isfinite(self._ends).all(axis=0), 6.0, np.inf)
        return np.clip(U, np.where(self.is_bounded, -np.minimum(reach, 20.0), -np.inf), reach)

    def slopes(self, X: Array) -> Array:
        """dx/du for each coordinate."""
        above, below = self._gaps(X)
        low, high = np.isfinite(self._ends)
        normal = np.exp(-0.5 * self.coordinates(X) ** 2) / math.sqrt(2 * math.pi)
        return np.select([low & high, low, high], [(above + below) * normal, above, -below], 1.0)


class Point(NamedTuple):
    """Coordinates, their parameters, the target's `value` there, and the coordinates' log density with any gradient."""

    u: Array
    x: Array
    value: float
    log_density: float
    gradient: Array | None


class TransformedDensity:
    """A density as a function of coordinates; `with_jacobian` makes it their own density.

    It is -inf, at no call, once the density's limits are reached. So a search then ends where it is.
    """

    def __init__(self, density: Density, with_jacobian: bool) -> None:
        self.density, self.transform = density, BoundsTransform(density.lb, density.ub)
        self.with_jacobian = with_jacobian

    def share(self, parts: int) -> "TransformedDensity":
        return TransformedDensity(self.density.share(parts), self.with_jacobian)

    def evaluate(self, u: Array, wants_gradient: bool = False) -> Point:
        x, log_slope = self.transform.point(u)
        if not math.isfinite(log_slope) or (self.with_jacobian and self.transform.rounds_off(x)):
            return Point(u, x, -math.inf, -math.inf, None)
        value, gradient = self.density.value_and_gradient(x) if wants_gradient else (self.density.inside(x), None)
        if gradient is not None:
            gradient = self.transform.pull_back(u, gradient, self.with_jacobian)
        return Point(u, x, value, value + self.with_jacobian * log_slope, gradient)

    def point_of(self, u: Array, value: float) -> Point:
        """From the target's known value."""
        x, log_slope = self.transform.point(u)
        return Point(u, x, value, value + self.with_jacobian * log_slope, None)

    def _at_rows(self, U: Array, wants_gradient: bool) -> tuple[list[Point], Density]:
        return [self.evaluate(u, wants_gradient) for u in U if not self.density.is_spent], self.density

    def at_rows(self, U: Array, workers: Workers, wants_gradient: bool = False) -> list[Point]:
        """At the rows of `U`, which `workers` may share; at fewer if the density's limits are reached."""
        parts, points = np.array_split(np.ascontiguousarray(U), _PARTS), list[Point]()
        jobs = [(TransformedDensity._at_rows, self.share(_PARTS), part, wants_gradient) for part in parts]
        for found, density in workers.map(jobs):
            points += found
            self.density.absorb(density)
        return points

    def __call__(self, u: Array) -> float:
        return -math.inf if self.density.is_spent else self.evaluate(u).log_density

    def _with_gradient(self, u: Array) -> tuple[float, Array | None]:
        return (-math.inf, None) if self.density.is_spent else self.evaluate(u, True)[3:]

    @property
    def with_gradient(self) -> WithGradient | None:
        return self._with_gradient if self.density.has_gradient else None
