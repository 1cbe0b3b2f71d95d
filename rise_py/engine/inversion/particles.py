"""A posterior by sequential Monte Carlo, for likelihoods that take many rows at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from rise_py.common.types import Array
from rise_py.priors import JointPrior

_PARTICLES = 400


class Particles(NamedTuple):
    """Equally weighted draws, their log likelihood plus log prior, and the log of that kernel's integral."""

    X: Array
    heights: Array
    log_evidence: float


def _next_step(values: Array, most: float) -> float:
    """The rise in the likelihood's power that leaves the particles half their effective size."""

    def spare(log_step: float) -> float:
        return 1 / np.sum(special.softmax(np.exp(log_step) * values) ** 2) - len(values) / 2

    return most if spare(np.log(most)) >= 0 else float(np.exp(optimize.brentq(spare, -700, np.log(most), xtol=0.01)))


def particles(log_likelihood: Callable[[Array], Array], priors: JointPrior, rng: np.random.Generator) -> Particles:
    """Temper from the prior to the posterior (Del Moral et al. 2006), in the prior's normal scores.

    Moves follow differences between particles, at many scales, which suits the thin curved ridges of inversions.
    """
    free, n = priors.lb < priors.ub, _PARTICLES
    Z = rng.standard_normal((n, len(free))) * free
    values, power, log_evidence = log_likelihood(priors.from_normal(Z)), 0.0, 0.0
    while power < 1:
        step = _next_step(values, 1 - power)
        power = 1.0 if step == 1 - power else power + step
        log_evidence += special.logsumexp(step * values) - np.log(n)
        kept = np.cumsum(special.softmax(step * values))[:-1].searchsorted((np.arange(n) + rng.random()) / n)
        Z, values = Z[kept], values[kept]
        for _ in range(int(2 + free.sum()) * (1 + (power == 1))):
            moved = Z + 10 ** rng.uniform(-1.5, 0, (n, 1)) * (Z[rng.permutation(n)] - Z[rng.permutation(n)])
            proposed = log_likelihood(priors.from_normal(moved))
            gain = power * (proposed - values) - 0.5 * np.sum(moved**2 - Z**2, axis=1)
            accepted = gain > -rng.exponential(size=n)
            Z[accepted], values[accepted] = moved[accepted], proposed[accepted]
    X = priors.from_normal(Z)
    return Particles(X, values + priors.logpdf(X), log_evidence)
