"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry 2024)."""

import math

import numpy as np
from scipy import special

from rise_py.common.types import Array

_FEWEST_IN_TAIL = 5


def _fit_pareto(excesses: Array) -> tuple[float, float]:
    """The shape and the scale of a generalised Pareto, from sorted values (Zhang and Stephens 2009)."""
    n, count = len(excesses), 30 + int(math.sqrt(len(excesses)))
    quartile = excesses[int(n / 4 + 0.5) - 1]
    grid = 1 / excesses[-1] + (1 - np.sqrt(count / (np.arange(count) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-grid[:, None] * excesses).mean(axis=1)
    theta = special.softmax(n * (np.log(-grid / shapes) - shapes - 1)) @ grid
    shape = float(np.log1p(-theta * excesses).mean())
    return (n * shape + 10 * 0.5) / (n + 10), -shape / theta  # the paper's weak prior, of ten points at 0.5


def smoothed_weights(log_ratios: Array, efficiency: float = 1.0) -> tuple[Array, float]:
    """Weights that sum to 1, and the shape k of their tail. `efficiency` is the draws' ESS over their number.

    The largest ratios are replaced by the fitted tail's quantiles. If those tie, so that they are bounded, k is -inf.
    """
    ratios, n = np.exp(log_ratios - log_ratios.max()), len(log_ratios)
    order = np.argsort(ratios)
    cut = ratios[order[-math.ceil(min(n / 5, 3 * math.sqrt(n / efficiency))) - 1]]
    tail = order[ratios[order] > cut + 1e-9 * cut]
    if len(tail) < _FEWEST_IN_TAIL:
        return ratios / ratios.sum(), -math.inf if cut > 0.5 and n > 5 * _FEWEST_IN_TAIL else math.inf
    with np.errstate(all="ignore"):
        shape, scale = _fit_pareto(ratios[tail] - cut)
        quantiles = scale * np.expm1(-shape * np.log1p(-(np.arange(len(tail)) + 0.5) / len(tail))) / shape
    if not np.isfinite(quantiles).all():
        return ratios / ratios.sum(), math.inf
    ratios[tail] = np.minimum(cut + quantiles, 1.0)
    return ratios / ratios.sum(), shape


def largest_reliable_shape(n: int) -> float:
    return min(1 - 1 / math.log10(max(n, 11)), 0.7)
