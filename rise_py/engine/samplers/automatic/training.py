"""Fitting the screen to true values and gradients."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rise_py.common.types import Array, Mask
from rise_py.engine.neural import Perceptron, train_classifier, train_regressor
from rise_py.engine.optimization.transform import Point, TransformedDensity
from rise_py.engine.samplers.automatic.mixture import Mixture
from rise_py.engine.samplers.automatic.screen import Screen

FAILING_SHARE = 0.03  # fewer failures cost less than a second network would
_BETWEEN = 0.1  # the weight of the gaps between components in the networks' inputs: more would blur a thin component
_ABOVE_FAILURES = 3.0  # log units over the bulk that the screen may reach beyond an edge, before `support` cuts it
_SUPPORT_WIDTHS, _STEEPNESS = (16, 16), 10.0  # an edge is a step, far steeper than a network's weights start
_BENEFIT_OF_DOUBT = 2.0  # in log odds: a failure costs one call, but a good point that is ruled out holds a chain
_BISECTIONS = 10


class Evaluations(NamedTuple):
    """Coordinates, their log densities, which are -inf at failures, and any gradients, which are NaN there."""

    U: Array
    values: Array
    gradients: Array | None

    @classmethod
    def of(cls, points: Sequence[Point]) -> "Evaluations":
        U, unknown = np.array([point.u for point in points]), np.full(len(points[0].u), np.nan)
        gradients = np.array([unknown if point.gradient is None else point.gradient for point in points])
        return cls(
            U, np.array([point.log_density for point in points]), None if np.isnan(gradients).all() else gradients
        )


def hidden_widths(d: int) -> list[int]:
    """About three units for each parameter, in multiples of the processor's vectors."""
    first = 8 * math.ceil(3 * d / 8 + 2)
    return [first, 3 * first // 32 * 8]


def depth(d: int) -> float:
    """Log units below the top, past which the screen need only be low: a normal's d / 2, and many of its sds."""
    return d / 2 + 6 * math.sqrt(d) + 8


def _frame(mixture: Mixture, columns: Mask) -> tuple[Array, Array]:
    """A centre, and the factor of the components' pooled covariance in these `columns`."""
    shares = np.sqrt(mixture.weights) / np.sqrt(mixture.weights).sum()
    gaps = mixture.means - (centre := shares @ mixture.means)
    pooled = np.tensordot(shares, mixture.covariances, 1) + _BETWEEN * gaps.T * shares @ gaps
    return centre, np.asarray(np.linalg.cholesky(pooled[columns][:, columns]))


def with_residual(screen: Screen, data: Evaluations, steps: int, rng: np.random.Generator) -> Screen:
    """The screen with its first network trained further, on what its mixture leaves of the log density."""
    d, works = data.U.shape[1], data.values > -math.inf
    centre, root = _frame(screen.mixture, np.ones(d, bool))
    whitening, unit = np.asarray(np.linalg.inv(root).T), math.sqrt(d)
    Z, (base, base_gradients) = (data.U - centre) @ whitening, screen.mixture.with_gradient(data.U)
    top = float(np.quantile(data.values[works], 0.9))
    floor = top - depth(d)  # the gradients below would swamp the rest
    is_exact = data.values > floor
    residuals = np.where(is_exact, data.values, np.where(works, floor, top + _ABOVE_FAILURES)) - base
    level, slopes = float(np.median(residuals[is_exact])), None
    if data.gradients is not None:
        slopes = np.where(is_exact[:, None], (data.gradients - base_gradients) @ root / unit, np.nan)
    start: Perceptron | list[int] = hidden_widths(d)
    if len(screen.residual.layers) > 1:
        start = screen.residual.after(root.T, centre).scaled(1 / unit)
        start = start.scaled(1.0, -float(np.median(start(Z[is_exact]))))
    network = train_regressor(Z, (residuals - level) / unit, slopes, start, steps, rng, is_ceiling=~is_exact)
    residual = network.after(whitening, -centre @ whitening).scaled(unit, level)
    return replace(screen, residual=residual, cap=float(residuals[is_exact].max()) + 1)


def with_support(screen: Screen, data: Evaluations, columns: Mask, steps: int, rng: np.random.Generator) -> Screen:
    """The screen with a new second network, for whether the target works, on these `columns`."""
    centre, root = _frame(screen.mixture, columns)
    whitening = np.eye(len(centre))[:, columns] @ np.linalg.inv(root).T
    Z, works = (data.U - centre) @ whitening, data.values > -math.inf
    network = train_classifier(Z, works, _SUPPORT_WIDTHS, steps, rng, _STEEPNESS)
    return replace(screen, support=network.after(whitening, -centre @ whitening).scaled(1.0, _BENEFIT_OF_DOUBT))


def edge_columns(f: TransformedDensity, inside: Array, outside: Array, known: Mask, sds: Array) -> Mask:
    """The `known` columns, and the others on which the edge between the two points depends.

    An edge, such as that of determinacy, depends on few parameters, and is learnt ten times as finely from those alone.
    """
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if f(middle) > -math.inf else (inside, middle)

    def crosses(step: Array) -> bool:
        return not min(f(inside + step), f(inside - step)) > -math.inf

    if known.all() or not crosses(0.2 * sds * ~known):
        return known
    return np.array([is_known or crosses(step) for is_known, step in zip(known, np.diag(0.2 * sds))])
