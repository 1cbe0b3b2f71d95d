"""Densities whose exact draws are known, and the comparison of chains with them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rise_py.engine.samplers.convergence import effective_size


class Posterior(NamedTuple):
    log_density: Callable
    draw: Callable  # (rng, n) -> exact draws
    x0: list
    lb: list | None = None
    ub: list | None = None


COVARIANCE = np.array([[1, 9, 0.05], [9, 100, 0.3], [0.05, 0.3, 0.01]])
PRECISION, ROOT = np.linalg.inv(COVARIANCE), np.linalg.cholesky(COVARIANCE)


def _banana(rng, n):
    a, b = rng.normal(size=(2, n))
    return np.column_stack([a, 0.5 * b + a**2])


def _funnel(rng, n):
    v = rng.normal(size=(n, 1))
    return np.hstack([v, np.exp(v / 2) * rng.normal(size=(n, 2))])


def _two_modes(rng, n):
    return np.where(rng.random((n, 1)) < 0.3, -4 + 0.5 * rng.normal(size=(n, 2)), 4 + rng.normal(size=(n, 2)))


POSTERIORS = {
    "normal": Posterior(lambda x: -0.5 * x @ PRECISION @ x, lambda rng, n: rng.normal(size=(n, 3)) @ ROOT.T, [1, 1, 0]),
    "banana": Posterior(lambda x: -0.5 * x[0] ** 2 - 2 * (x[1] - x[0] ** 2) ** 2, _banana, [0.5, 0.5]),
    "funnel": Posterior(
        lambda x: -0.5 * (x[0] ** 2 + float(x[1:] @ x[1:]) * math.exp(-x[0])) - x[0], _funnel, [0, 1, 1]
    ),
    "student": Posterior(
        lambda x: -4.5 * math.log1p(x @ x / 6),
        lambda rng, n: rng.normal(size=(n, 3)) / np.sqrt(rng.chisquare(6, (n, 1)) / 6),
        [1, 1, 1],
    ),
    "skewed": Posterior(
        lambda x: -x[0] + 0.5 * math.log(x[1]) + 5 * math.log1p(-x[1]),
        lambda rng, n: np.column_stack([rng.exponential(size=n), rng.beta(1.5, 6, n)]),
        [1, 0.5],
        [0, 0],
        [math.inf, 1],
    ),
    "two modes": Posterior(
        lambda x: np.logaddexp(math.log(1.2) - 2 * (x + 4) @ (x + 4), math.log(0.7) - 0.5 * (x - 4) @ (x - 4)),
        _two_modes,
        [3, 3],
    ),
}


def discrepancies(chains, reference):
    """Differences of means, spreads, and 5% and 95% quantiles, in Monte Carlo errors.

    Both are arrays of (chain, draw, parameter).
    """
    pooled = reference.reshape(-1, reference.shape[-1])
    middle, (low, high) = pooled.mean(axis=0), np.quantile(pooled, [0.05, 0.95], axis=0)
    scores = []
    for statistic in (lambda x: x, lambda x: (x - middle) ** 2, lambda x: 1.0 * (x < low), lambda x: 1.0 * (x > high)):
        for ours, theirs in zip(np.moveaxis(statistic(chains), -1, 0), np.moveaxis(statistic(reference), -1, 0)):
            error = theirs.std() * math.sqrt(1 / effective_size(ours) + 1 / effective_size(theirs))
            scores.append((ours.mean() - theirs.mean()) / error)
    return np.abs(scores)


def exact_draws(posterior):
    return posterior.draw(np.random.default_rng(0), 200_000)[None]


NEW_KEYNESIAN = """
@endogenous x p r u
@exogenous e_x e_u
@parameters kappa phi rho sig
@observables p x
@model
    x = x{+1} - (r - p{+1}) + 0.5*e_x;
    p = 0.99*p{+1} + kappa*x + u;
    r = phi*p;
    u = rho*u{-1} + sig*e_u;
@parameterization
    kappa, 0.3, 0.3, 0.1, gamma;
    phi, 1.6, 1.6, 0.3, normal, 1.05, 3;
    rho, 0.5, 0.5, 0.2, beta;
    sig, 0.3, 0.3, 0.15, inv_gamma;
"""


def calibration_ranks(repeats, periods=25):
    """Simulation-based calibration: the share of posterior draws below the truth, which must be uniform."""
    from rise_py import rise

    m, rng, ranks = rise(NEW_KEYNESIAN), np.random.default_rng(0), []
    for truth in m.priors.sample(repeats, rng):
        solution = m.set(parameters=dict(zip(m.names, truth))).get("solution")[["u", "p", "x"]].to_numpy()
        rows = [np.array([truth[3] / math.sqrt(1 - truth[2] ** 2) * rng.normal(), 0, 0])]
        for shocks in rng.normal(size=(periods, 2)):
            rows.append(np.array([rows[-1][0], *shocks]) @ solution)
        data = dict(zip("px", np.array(rows[1:])[:, 1:].T))
        draws = m.set(data=data).sample(250, warmup=800, starts=2, rng=rng).draws
        ranks.append(np.mean(draws < truth, axis=0))
    return np.array(ranks)
