"""One local mode: the search for it, and the normal approximation around it."""

import math
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from rise_py.common.types import Array
from rise_py.engine.optimization.bfgs import Maximum, Stop, maximise
from rise_py.engine.optimization.derivatives import Function, derivatives, widths
from rise_py.engine.optimization.edge import OnEdge, follow_edge, outward

LEVEL = 0.01  # log units between the ends of searches along one ridge or edge, or towards one bound
_MOST_EDGES, _MOST_RESTARTS = 2, 40  # of one search; to follow an edge costs as much as fifty restarts


class LocalMode(NamedTuple):
    u: Array
    value: float
    covariance: Array  # the inverse of minus the Hessian, made positive definite; at an edge, that of the cut normal
    log_mass: float  # Laplace's approximation of the integral around the mode
    is_regular: bool  # whether the Hessian was definite as it stood
    outward: Array | None = None  # across the edge of the support, if the mode is there

    def distance(self, u: Array) -> float:
        return math.sqrt((u - self.u) @ np.linalg.solve(self.covariance, u - self.u))

    def is_on_hill(self, f: Function, end: Maximum, longest: Array) -> bool:
        """Whether `f` nowhere dips below `end` on the way to this mode (Ursem 1999), along its edge if it has one."""
        if end.value > self.value + LEVEL:
            return False
        path = f if self.outward is None else OnEdge(f, self.outward, longest)
        return all(path(end.u + share * (self.u - end.u)) > end.value - LEVEL for share in (0.25, 0.5, 0.75))


def past_edges(f: Function, found: Maximum | None, longest: Array, stop: Stop) -> Maximum | None:
    """Go on with a search that a failure has blocked: along the edge, and away from it if the function then rises."""
    edges = 0
    for _ in range(_MOST_RESTARTS):
        if found is None or not found.is_blocked or edges == _MOST_EDGES:
            break
        if (along := follow_edge(f, found, longest, stop)) is None:
            return None
        # With no edge at hand, the steps were only too long, and the search keeps what it has learnt.
        edges, inverse = edges + (along is not found), found.inverse if along is found else None
        found = maximise(f, along.u, longest, stop, inverse)
        if found and found.value < along.value + LEVEL:
            return max(found, along, key=lambda each: each.value)._replace(is_blocked=True)
    return found


def rough_mode(found: Maximum, longest: Array) -> LocalMode:
    """With the search's own idea of the curvature, where the limits leave no calls for a Hessian."""
    covariance = np.diag(np.minimum(longest, 1 + 0.1 * np.abs(found.u)) ** 2 / 100)
    if found.inverse is not None and np.linalg.eigvalsh(found.inverse)[0] > 1e-12 * found.inverse.max():
        covariance = found.inverse
    log_mass = found.value + np.linalg.slogdet(2 * math.pi * covariance)[1] / 2
    return LocalMode(found.u, found.value, covariance, float(log_mass), is_regular=False)


def local_mode(f: Function, found: Maximum, longest: Array) -> LocalMode:
    """A direction that is flat or fails gets the width of its coordinates."""
    u, value = found.u, found.value
    sizes = widths(f, u, value, longest)
    # At an edge, the normal is fitted just inside.
    across = outward(f, u, value, sizes) if found.is_blocked else 0 * u
    inside = u - 0.2 * across
    is_at_edge = bool(across.any()) and (inner_value := f(inside)) > -math.inf
    gradient, curvature = derivatives(f, *((inside, inner_value) if is_at_edge else (u, value)), sizes)
    values, axes = np.linalg.eigh(np.where(np.isfinite(curvature), curvature, np.eye(len(u))))
    # No direction is wider than a few of the longest steps, whatever its curvature.
    least = np.maximum(1 / ((axes**2).T @ (5 * longest / sizes) ** 2), 1e-7)
    is_regular = not (is_at_edge or np.isnan(curvature).any()) and bool(np.all(values > least))
    root = sizes[:, None] * axes / np.sqrt(np.maximum(np.abs(values), least))
    log_mass = value + float(np.linalg.slogdet(math.sqrt(2 * math.pi) * root)[1])
    if is_at_edge:
        # The normal is cut by the plane through the mode that is normal to its gradient there.
        slope = root.T @ gradient + np.linalg.solve(root, inside - u)
        cut = float(np.linalg.norm(slope))  # in sds from the normal's own centre
        kept = scipy.stats.truncnorm.var(cut, math.inf) if cut < 100 else cut**-2
        root -= (1 - math.sqrt(kept)) * np.outer(root @ slope, slope) / cut**2
        log_mass += math.log(special.erfcx(cut / math.sqrt(2)) / 2)
    return LocalMode(u, value, root @ root.T, log_mass, is_regular, across if is_at_edge else None)
