"""Laplace's approximation around a mode, also where that lies on a bound or at the edge of a region of failure."""

import math
from typing import NamedTuple

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.optimization.local import LocalMode
from rise_py.engine.optimization.search import add_modes
from rise_py.engine.optimization.transform import TransformedDensity


class Laplace(NamedTuple):
    """The log of the integral of the density, and the covariance of the free parameters."""

    log_mass: float
    covariance: Array
    is_at_edge: bool


def laplace(f: TransformedDensity, mode: LocalMode, inner: LocalMode | None = None) -> Laplace:
    """`mode` is that of `f`, which has no Jacobian. `inner` is the mode beside it with one, if that is known."""
    transform, is_inside = f.transform, not np.any(f.transform.is_bounded & (mode.covariance.diagonal() > 0.5))
    if mode.is_regular and is_inside:
        slopes = transform.slopes(transform.point(mode.u)[0])
        return Laplace(mode.log_mass + np.log(np.abs(slopes)).sum(), mode.covariance * np.outer(slopes, slopes), False)
    # Beside a bound the curvature at the mode says little. The coordinates' own density peaks inside.
    if inner is None:
        own, start = TransformedDensity(f.density, with_jacobian=True), transform.off_the_bounds(mode.u)
        inner = (add_modes(own, [], [start if own(start) > -math.inf else mode.u]) or [mode])[0]
    slopes = transform.slopes(transform.point(inner.u)[0])
    return Laplace(inner.log_mass, inner.covariance * np.outer(slopes, slopes), inner.outward is not None)
