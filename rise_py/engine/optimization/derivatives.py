"""Gradients and Hessians of a function that is -inf in places: its own where it has them, or by differences."""

import math
from collections.abc import Callable

import numpy as np

from rise_py.common.types import Array

Function = Callable[[Array], float]
WithGradient = Callable[[Array], tuple[float, Array | None]]  # the gradient is None where the function fails

# Steps of differences, in `widths`. Each is far above a likelihood's rounding, and small beside its third derivative.
_FORWARD, _CENTRAL, _SECOND = 1e-4, 1e-3, 0.03


def exact_gradient(f: Function) -> WithGradient | None:
    return getattr(f, "with_gradient", None)


def widths(f: Function, u: Array, value: float, longest: Array, guess: Array | None = None) -> Array:
    """For each coordinate, the distance over which `f` falls by a half, if it is locally a parabola.

    Where `f` fails on one side, the other side serves, and a steep slope there counts too.
    """
    found = np.minimum(longest, 1.0 + 0.1 * np.abs(u)) if guess is None else guess.copy()
    for j, axis in enumerate(np.eye(len(u))):
        for _ in range(8):
            step = 0.1 * found[j] * axis
            ahead, behind = f(u + step), f(u - step)
            fall = abs(2 * value - ahead - behind)
            if fall == math.inf and (near := max(ahead, behind)) > -math.inf:
                far = f(u + (2 if ahead > behind else -2) * step)
                fall = max(abs(2 * near - value - far), (near - value) ** 2)
            factor = min(max(0.1 / math.sqrt(fall + 1e-300), 0.03), 30.0)
            found[j], before = min(found[j] * factor, longest[j]), found[j]
            if 0.4 < found[j] / before < 2.5:
                break
    return found


class Differences:
    """(u, f(u)) -> the gradient, by steps in proportion to `sizes`. It is one-sided beside a failure."""

    def __init__(self, f: Function, sizes: Array, is_central: bool = False) -> None:
        self._f, self._sizes, self.is_central = f, sizes, is_central

    def __call__(self, u: Array, value: float) -> Array:
        steps, gradient = (_CENTRAL if self.is_central else _FORWARD) * self._sizes, np.zeros(len(u))
        for j, step in enumerate(np.diag(steps)):
            ahead = self._f(u + step)
            behind = self._f(u - step) if self.is_central or ahead == -math.inf else -math.inf
            if gains := [gain for gain in (ahead - value, value - behind) if math.isfinite(gain)]:
                gradient[j] = sum(gains) / len(gains)
        return gradient / steps


def derivatives(f: Function, u: Array, value: float, sizes: Array) -> tuple[Array, Array]:
    """The gradient, and minus the Hessian in units of `sizes`. Entries that meet a failure are NaN."""
    exact, gradient = exact_gradient(f), None
    if exact is not None and (gradient := exact(u)[1]) is not None:
        ahead, behind = (
            np.array([np.full(len(u), np.nan) if (g := exact(u + step)[1]) is None else g for step in steps])
            for steps in (np.diag(_CENTRAL * sizes), np.diag(-_CENTRAL * sizes))
        )
        rows = np.where(np.isnan(ahead), behind - gradient, (behind - ahead) / 2)
        rows = np.where(np.isnan(behind), gradient - ahead, rows) * sizes / _CENTRAL
        return gradient, (rows + rows.T) / 2
    steps = np.diag(_SECOND * sizes)

    def fall(step: Array) -> float:
        return (2 * value - f(u + step) - f(u - step)) / _SECOND**2

    curvature = np.diag([fall(step) for step in steps])
    for i, j in zip(*np.triu_indices(len(u), 1)):
        if math.isfinite(own := curvature[i, i] + curvature[j, j]):
            curvature[i, j] = curvature[j, i] = (fall(steps[i] + steps[j]) - own) / 2
    return Differences(f, sizes, True)(u, value), np.where(np.isfinite(curvature), curvature, np.nan)
