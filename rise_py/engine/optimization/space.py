"""Coordinates without bounds: a probit between two bounds, a log beside one.

Mass that piles against a bound has a normal tail in a probit. In a logit the tail is exponential, and a
chain that follows a normal-shaped screen sticks there.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density

# A bound this far out is a way of saying that there is none, and a probit of it would lose digits.
_REMOTE = 1e9


class Space:
    """Parameters with equal bounds have no coordinate."""

    def __init__(self, lb: Array, ub: Array) -> None:
        from rise_py.engine.optimization.kernel import place

        self._bounds = lb, ub
        self.free = np.flatnonzero(lb < ub).astype(np.int64)
        if not len(self.free):
            raise ValueError("every parameter is held fixed; at least one needs room between its bounds")
        low, high = lb[self.free], ub[self.free]
        self._ends = np.array([np.where(low < -_REMOTE, -np.inf, low), np.where(high > _REMOTE, np.inf, high)])
        self._template, self._place = np.array(lb), place
        self.is_bounded = np.isfinite(self._ends).any(axis=0)

    def __reduce__(self) -> tuple[Any, ...]:
        """A kernel would travel as source, and be compiled again."""
        return Space, self._bounds

    def point(self, u: Array) -> tuple[Array, float]:
        """The point at `u`, and log |dx/du|."""
        x = self._template.copy()
        return x, self._place(u, self.free, self._ends, x)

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


class Unbounded:
    """A density as a function of coordinates; `as_density` adds the Jacobian, making it their own density."""

    def __init__(self, density: Density, space: Space, as_density: bool) -> None:
        self.density, self.space, self._as_density = density, space, as_density

    def fresh(self) -> "Unbounded":
        return Unbounded(self.density.fresh(), self.space, self._as_density)

    def __call__(self, u: Array) -> float:
        x, log_slope = self.space.point(u)
        if self._as_density and self.space.rounds_off(x):
            return -math.inf
        return self.density(x) + self._as_density * log_slope if math.isfinite(log_slope) else -math.inf
