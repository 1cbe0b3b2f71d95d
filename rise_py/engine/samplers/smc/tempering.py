"""From the prior to the posterior by a rising power of the likelihood (Del Moral, Doucet and Jasra 2006)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from rise_py.common.types import Array, Indices

# (points, their two rows of values, the power, a generator) -> the points and values after a Markov move
Mutation = Callable[[Array, Array, float, np.random.Generator], tuple[Array, Array]]


class Population(NamedTuple):
    """Points in groups of equal size, which are equally weighted within each.

    `values` has two rows: the term that is tempered, and the one that is not. `log_evidences` has each group's
    estimate of the log of the mean of exp(power * the first term) over the first population.
    """

    X: Array
    values: Array
    log_evidences: Array
    powers: list[float]

    @property
    def log_densities(self) -> Array:
        return self.values.sum(axis=0)


def _next_rise(values: Array, most: float, ess_share: float) -> float:
    """The rise in the power that leaves the particles this share of their effective size (Jasra et al. 2011)."""
    values = values[values > -np.inf]

    def spare(log_rise: float) -> float:
        return 1 / np.sum(special.softmax(np.exp(log_rise) * values) ** 2) - ess_share * len(values)

    if spare(np.log(most)) >= 0:
        return most
    return float(np.exp(scipy.optimize.brentq(spare, -700, np.log(most), xtol=0.01)))


def systematic_resample(weights: Array, n: int, offset: float) -> Indices:
    """`n` rows, each about n times its weight (Kitagawa 1996). `offset` is uniform on [0, 1)."""
    ends = np.cumsum(weights)
    return ends.searchsorted((np.arange(n) + offset) / n * ends[-1], side="right")


def temper(
    X: Array,
    values: Array,
    mutate: Mutation,
    rng: np.random.Generator,
    goal: Callable[[Array], float] = lambda X: 1.0,
    groups: int = 1,
    ess_share: float = 0.5,
) -> Population:
    """Correction, selection and mutation in turn, until the power reaches the `goal` for the present points.

    The groups share their powers and proposals, but each resamples itself alone. So their spread gives the Monte Carlo
    error (Durham and Geweke 2014).
    """
    powers, log_evidences, size = [0.0], np.zeros(groups), len(X) // groups
    while powers[-1] < (last := goal(X)):
        rise = _next_rise(values[0], last - powers[-1], ess_share)
        powers.append(last if rise == last - powers[-1] else powers[-1] + rise)
        log_weights = rise * values[0].reshape(groups, size)
        log_evidences += special.logsumexp(log_weights, axis=1) - np.log(size)
        picks = (systematic_resample(row, size, rng.random()) for row in special.softmax(log_weights, axis=1))
        kept = np.concatenate([k * size + rows for k, rows in enumerate(picks)])
        X, values = mutate(X[kept], values[:, kept], powers[-1], rng)
    return Population(X, values, log_evidences, powers)
