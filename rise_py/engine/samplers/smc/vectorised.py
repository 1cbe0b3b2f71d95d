"""Sequential Monte Carlo on a likelihood that takes many points at once, as an emulator's does."""

from collections.abc import Callable

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.samplers.smc.mutation import PopulationMoves
from rise_py.engine.samplers.smc.tempering import Population, temper
from rise_py.priors import JointPrior

Rows = Callable[[Array], Array]
_PARTICLES = 400
_ROUGH_SWEEPS = 8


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
) -> Population:
    """One group of posterior draws, by way of a wider likelihood `via` if given.

    A `rough` search has few moves and no jumps, and stops at the power that this function of the particles gives.
    """

    def evaluate(X: Array) -> Array:
        values = assess(log_likelihood, priors, X)
        if via is not None:
            inside = np.isfinite(values[1])
            values[:, inside] += np.outer([-1, 1], via(X[inside]))
        return values

    X, _, earlier, _ = (priors.sample(_PARTICLES, rng), 0, 0, 0) if via is None else particles(via, priors, rng)
    sweeps = _ROUGH_SWEEPS if rough else int(2 + np.sum(priors.lb < priors.ub))
    found = temper(X, evaluate(X), PopulationMoves(evaluate, sweeps, sweeps, not rough), rng, rough or (lambda X: 1.0))
    return found._replace(log_evidences=found.log_evidences + earlier)
