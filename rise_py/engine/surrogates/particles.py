"""A posterior by sequential Monte Carlo, for likelihoods that take many rows at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from rise_py.common.types import Array
from rise_py.engine.surrogates.cloud import Cloud
from rise_py.priors import JointPrior

Rows = Callable[[Array], Array]
_PARTICLES = 400
_ROUGH_SWEEPS = 8


class Particles(NamedTuple):
    """Equally weighted draws, their log likelihood plus log prior, and the log of that kernel's integral."""

    X: Array
    heights: Array
    log_evidence: float


def _next_step(values: Array, most: float) -> float:
    """The rise in the likelihood's power that leaves the particles half their effective size."""

    def spare(log_step: float) -> float:
        return 1 / np.sum(special.softmax(np.exp(log_step) * values) ** 2) - len(values) / 2

    return (
        most if spare(np.log(most)) >= 0 else float(np.exp(scipy.optimize.brentq(spare, -700, np.log(most), xtol=0.01)))
    )


def _propose(X: Array, others: Array, jump: bool, rng: np.random.Generator) -> tuple[Array, Array | float]:
    """New rows, and the log of the Hastings ratio."""
    if jump:
        cloud = Cloud(others)
        moved = cloud.draw(len(X), rng)
        return moved, cloud.log_density(X) - cloud.log_density(moved)
    return X + 10 ** rng.uniform(-1.5, 0, (len(X), 1)) * (rng.permutation(others) - rng.permutation(others)), 0.0


def assess(log_likelihood: Rows, priors: JointPrior, X: Array) -> Array:
    """Two rows: the log likelihood and the log prior. The first is not asked where the prior rules `X` out."""
    values = np.tile(priors.logpdf(X), (2, 1))
    inside = np.isfinite(values[1])
    values[0, inside] = log_likelihood(X[inside])
    return values


def particles(
    log_likelihood: Rows,
    priors: JointPrior,
    rng: np.random.Generator,
    via: Rows | None = None,
    rough: Callable[[Array], float] | None = None,
) -> Particles:
    """Temper from the prior to the posterior (Del Moral et al. 2006), by way of a wider likelihood `via` if given.

    Inversions have thin curved ridges. Moves take turns to jump along them, and to follow differences of particles.
    A `rough` search has few moves and no jumps, and stops at the power that this function of the particles gives.
    """

    def tempered_and_fixed(X: Array) -> Array:
        values = assess(log_likelihood, priors, X)
        if via is not None:
            inside = np.isfinite(values[1])
            values[:, inside] += np.outer([-1, 1], via(X[inside]))
        return values

    n = _PARTICLES
    X, _, log_evidence = (priors.sample(n, rng), None, 0.0) if via is None else particles(via, priors, rng)
    values, power = tempered_and_fixed(X), 0.0
    while power < (goal := rough(X) if rough else 1.0):
        step = _next_step(values[0], goal - power)
        power = goal if step == goal - power else power + step
        log_evidence += special.logsumexp(step * values[0]) - np.log(n)
        kept = np.cumsum(special.softmax(step * values[0]))[:-1].searchsorted((np.arange(n) + rng.random()) / n)
        X, values = X[kept], values[:, kept]
        sweeps = _ROUGH_SWEEPS if rough else int(2 + np.sum(priors.lb < priors.ub)) * (1 + 2 * (power == 1))
        for sweep in range(sweeps):
            # Each half moves by the other, so that no proposal depends on the point that it would replace.
            for own, other in (np.s_[: n // 2, n // 2 :], np.s_[n // 2 :, : n // 2]):
                moved, bias = _propose(X[own], X[other], sweep % 2 == 1 and not rough, rng)
                proposed = tempered_and_fixed(moved)
                gains = proposed - values[:, own]
                accepted = power * gains[0] + gains[1] + bias > -rng.exponential(size=len(moved))
                X[own][accepted], values[:, own][:, accepted] = moved[accepted], proposed[:, accepted]
            shuffled = rng.permutation(n)
            X, values = X[shuffled], values[:, shuffled]
    return Particles(X, values.sum(axis=0), log_evidence)
