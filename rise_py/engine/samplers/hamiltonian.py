"""A Hamiltonian proposal on a true gradient (Neal 2011)."""

import math
from collections.abc import Callable

from rise_py.common.types import Array
from rise_py.engine.optimization.transform import Point

_DIVERGENCE = 1000.0  # an error in the energy at which a path is given up, as in Stan


def leapfrog(
    evaluate: Callable[[Array], Point],
    start: Point,
    root: Array,
    momentum: Array,
    size: float,
    count: int,
    power: float = 1.0,
) -> tuple[Point, float]:
    """The end of `count` steps on `power` times the log density, and the log of its acceptance ratio.

    The metric is the inverse of root @ root.T. A path that meets a failure is refused, as its reverse would be.
    """
    point, energy, log_ratio = start, 0.5 * momentum @ momentum - power * start.log_density, -math.inf
    if start.gradient is None:
        return start, -math.inf
    kick = 0.5 * size * power * (start.gradient @ root)
    for _ in range(count):
        momentum = momentum + kick
        point = evaluate(point.u + size * (root @ momentum))
        if point.gradient is None:
            return start, -math.inf
        momentum += (kick := 0.5 * size * power * (point.gradient @ root))
        if not (log_ratio := float(energy + power * point.log_density - 0.5 * momentum @ momentum)) > -_DIVERGENCE:
            return start, -math.inf
    return point, log_ratio
