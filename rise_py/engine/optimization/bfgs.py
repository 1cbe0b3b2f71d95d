"""Local maximisation of a function that is -inf in places, by self-scaling BFGS (Al-Baali 1998).

scipy's line searches give up at the first -inf, and a DSGE model's posterior has whole regions of them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.optimization.derivatives import Differences, Function, exact_gradient, widths

Stop = Callable[[Array, float], bool]

_ARMIJO, _WOLFE = 1e-4, 0.9  # the usual constants of a line search (Nocedal and Wright 2006, section 3.1)
_NEGLIGIBLE_GAIN = 1e-7  # log units; such a step moves by under a thousandth of an sd
SAME_VALUE = 1e-4  # log units between two ends that count as one
_BLOCKED_STEPS = 6  # in a row that meet a failure: the path now leads into the edge of the support
_STALE_GAIN = 100.0  # log units after which the steps of finite differences no longer fit the function
_MOST_RESTARTS = 40


class Maximum(NamedTuple):
    u: Array
    value: float
    is_blocked: bool = False  # by a region where the function fails
    inverse: Array | None = None  # of minus the Hessian, as the search last had it


def never(u: Array, value: float) -> bool:
    return False


def maximise(f: Function, u: Array, longest: Array, stop: Stop = never, inverse: Array | None = None) -> Maximum | None:
    """From `u`, with no step past `longest`. None if it comes to a point where `stop` holds.

    `inverse` is a first guess at the inverse of minus the Hessian.
    """
    if (exact := exact_gradient(f)) is not None:
        return _iterate(exact, None, u, *exact(u), longest, stop, inverse)
    if (value := f(u)) == -math.inf:
        return Maximum(u, value)
    sizes = None
    for _ in range(_MOST_RESTARTS):
        differences = Differences(f, sizes := widths(f, u, value, longest, sizes))
        inverse = np.diag(sizes**2) if inverse is None else inverse
        found = _iterate(lambda u: (f(u), None), differences, u, value, None, longest, stop, inverse)
        if found is None or found.is_blocked or not found.value > value + SAME_VALUE:
            break
        u, value, inverse = found.u, found.value, None
    return found


def _iterate(
    evaluate: Callable[[Array], tuple[float, Array | None]],
    differences: Differences | None,
    u: Array,
    value: float,
    gradient: Array | None,
    longest: Array,
    stop: Stop,
    inverse: Array | None,
) -> Maximum | None:
    gradient = differences(u, value) if differences else gradient
    if gradient is None:
        return Maximum(u, value)
    if inverse is None:
        inverse = np.eye(len(u)) / (np.abs(gradient).max() or 1.0)
    first, blocked = value, 0
    for count in range(100 + 20 * len(u)):
        direction = inverse @ gradient
        direction /= max(1.0, np.max(np.abs(direction) / longest))
        step, reached, ahead, met_failure = _line_search(evaluate, u, value, gradient, direction, longest)
        blocked = (blocked + 1) * met_failure
        if step is None:
            if met_failure or differences is None or differences.is_central:
                break
            differences.is_central = True  # forward differences are too rough beside the maximum
            gradient = differences(u, value)
            continue
        u, value = u + step, reached
        if stop(u, value):
            return None
        if blocked == _BLOCKED_STEPS or (differences and count > len(u) and value > first + _STALE_GAIN):
            break
        ahead = differences(u, value) if differences else ahead
        assert ahead is not None
        inverse, gradient = _updated(inverse, step, gradient - ahead), ahead
    return Maximum(u, value, blocked > 0, inverse)


def _line_search(
    evaluate: Callable[[Array], tuple[float, Array | None]],
    u: Array,
    value: float,
    gradient: Array,
    step: Array,
    longest: Array,
) -> tuple[Array | None, float, Array | None, bool]:
    """A step that gains enough, or None; the value and any gradient there; and whether a trial failed."""
    met_failure, may_grow = False, True
    while (slope := float(gradient @ step)) > _NEGLIGIBLE_GAIN:
        reached, ahead = evaluate(u + step)
        if reached >= value + _ARMIJO * slope:
            break
        met_failure, may_grow = met_failure or reached == -math.inf, False
        # To the top of the parabola through the two values, or by bisection towards a failure.
        step = step * (0.5 if reached == -math.inf else min(max(0.5 * slope / (value + slope - reached), 0.1), 0.5))
    else:
        return None, value, None, met_failure
    while may_grow and 2 * (reached - value) > (1 + _WOLFE) * slope and np.all(3 * np.abs(step) <= longest):
        further, beyond = evaluate(u + 3 * step)
        if not further > reached:
            break
        step, slope, reached, ahead = 3 * step, 3 * slope, further, beyond
    return step, reached, ahead, met_failure


def _updated(inverse: Array, step: Array, change: Array) -> Array:
    """BFGS shrinks too large an inverse quickly, but is slow to enlarge one. So that is first scaled up."""
    if not (curvature := step @ change) > 0:
        return inverse
    mapped = inverse @ change
    scale = max(float(curvature / (change @ mapped)), 1.0)
    half = np.outer(step, (1 + scale * (change @ mapped) / curvature) / 2 * step - scale * mapped) / curvature
    return scale * inverse + half + half.T
