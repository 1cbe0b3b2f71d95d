"""A maximum at the edge of the support, such as that of determinacy, by the reduced gradient method.

No formula gives the edge (as it does in Abadie and Carpentier 1969), so it is found by bisection.
"""

import math

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.optimization.bfgs import Maximum, Stop, maximise
from rise_py.engine.optimization.derivatives import Function, widths

_NEAR = 0.1  # in widths: a failure within this distance blocks a coordinate
_STALLED_STEPS, _STALLED_GAIN = 4, 2e-3  # a step costs hundreds of calls, so a gain of fewer log units ends the search
_SPARE_STEPS = 10  # beyond one for each coordinate, which BFGS needs on a quadratic
_SLIGHT = 0.3  # of the steepest coordinate's rise; one that rises less runs nearly along the edge
_PRECISION = 1e-7  # of the edge's place, in widths: a thousandth of a forward difference's step


def outward(f: Function, u: Array, value: float, sizes: Array) -> Array:
    """A step of one width into the failure beside `u`, in the coordinates that rise towards it. It may be 0."""
    found = np.zeros(len(u))
    for j, step in enumerate(np.diag(_NEAR * sizes)):
        ahead, behind = f(u + step), f(u - step)
        if min(ahead, behind) == -math.inf and -math.inf < max(ahead, behind) < value:
            found[j] = math.copysign(value - max(ahead, behind), behind - ahead)
    found[np.abs(found) < _SLIGHT * np.abs(found).max()] = 0.0
    return sizes * found / (np.linalg.norm(found) or 1.0)


class OnEdge:
    """v -> `f` at the last point of the line v + t * direction where it is finite."""

    def __init__(self, f: Function, direction: Array, longest: Array) -> None:
        self._f, self._direction = f, direction
        self._farthest = float(np.min(longest / (np.abs(direction) + 1e-300)))
        self._offset, self._latest = 0.0, 0.0

    def settle(self) -> None:
        """Searches now begin at the latest offset. Most coordinates do not move the edge, and then cost two calls."""
        self._offset = self._latest

    def point(self, v: Array) -> tuple[Array, float]:
        def at(t: float) -> float:
            return self._f(v + t * self._direction)

        near, near_value = self._offset, at(self._offset)
        step = _PRECISION if near_value > -math.inf else -_PRECISION
        while ((far_value := at(near + step)) > -math.inf) == (step > 0):
            near, near_value, step = near + step, far_value, 16 * step
            if abs(near - self._offset) > self._farthest:
                return v, -math.inf
        inside, width, value = min(near, near + step), abs(step), max(near_value, far_value)
        while width > _PRECISION:
            width /= 2
            if (middle := at(inside + width)) > -math.inf:
                inside, value = inside + width, middle
        self._latest = inside
        return v + inside * self._direction, value

    def __call__(self, v: Array) -> float:
        return self.point(v)[1]


def follow_edge(f: Function, start: Maximum, longest: Array, stop: Stop) -> Maximum | None:
    """The maximum along the edge that blocked a search, if that is higher. None where `stop` holds."""
    direction = outward(f, start.u, start.value, widths(f, start.u, start.value, longest))
    if not direction.any():
        return start
    reduced, path = OnEdge(f, direction, longest), list[Maximum]()

    def is_done(v: Array, value: float) -> bool:
        path.append(Maximum(*reduced.point(v), is_blocked=True))
        reduced.settle()
        has_stalled = len(path) > _STALLED_STEPS and value < path[-1 - _STALLED_STEPS].value + _STALLED_GAIN
        return has_stalled or len(path) > len(v) + _SPARE_STEPS or stop(*path[-1][:2])

    if not is_done(start.u, start.value):
        maximise(reduced, start.u, longest, is_done)
    return None if stop(*path[-1][:2]) else max(path[-1], start, key=lambda each: each.value)
