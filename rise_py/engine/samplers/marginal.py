"""The log marginal data density, from posterior draws."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from scipy import special

from rise_py.common.options import accepts_pairs, flag, whole_number
from rise_py.common.reports import Report
from rise_py.common.types import Array, Seed
from rise_py.engine.evaluation import Density, Target
from rise_py.engine.evaluation.density import read_bounds
from rise_py.engine.optimization.laplace import laplace
from rise_py.engine.optimization.search import add_modes
from rise_py.engine.optimization.transform import BoundsTransform, TransformedDensity
from rise_py.engine.samplers.convergence import effective_size
from rise_py.engine.samplers.results import no_target
from rise_py.engine.samplers.summary import mcmc


class Estimate(float):
    """A log marginal data density with its Monte Carlo `error`, which is NaN for an approximation."""

    error: float

    def __new__(cls, value: float, error: float = math.nan) -> "Estimate":
        estimate = super().__new__(cls, value)
        estimate.error = float(error)
        return estimate

    def __repr__(self) -> str:
        return f"{float(self):.4f}" + ("" if math.isnan(self.error) else f" +/- {self.error:.4f}")


def _log_mean(logs: Array) -> Estimate:
    """Of exp(logs), which has a row for each chain."""
    terms = np.exp(logs - logs.max())
    return Estimate(logs.max() + math.log(terms.mean()), terms.std() / terms.mean() / math.sqrt(effective_size(terms)))


def _ratio(top: Estimate, bottom: Estimate, shift: float = 0.0) -> Estimate:
    return Estimate(shift + top - bottom, math.hypot(top.error, bottom.error))


class mdd(Report):
    """Estimators of the log of the integral of exp(target), for a sampler's `results`.

    The target and its bounds default to the run's. As in RISE, a `target` given here is minus the log posterior
    unless `maximization` is true. `H` is minus the Hessian at the mode, for `laplace`. `mhm`, `bridge`,
    `importance` and `cj` share `L` further evaluations. The work is done in unbounded coordinates, where a posterior is
    closer to normal.
    """

    @accepts_pairs
    def __init__(
        self,
        results: Any,
        target: Target | None = None,
        lb: Any = None,
        ub: Any = None,
        subset: Any = None,
        H: Any = None,
        maximization: bool = False,
        *,
        L: int = 2000,
        rng: Seed = None,
    ) -> None:
        self._run = run = mcmc(results, None, subset)
        own = run.run.density if run.run else None
        if target is None and run.run and run.run.priors and not run.run.priors.is_proper:
            raise ValueError("a marginal data density needs proper priors, and maximum likelihood has none; give some")
        if target is None and (own is None or own.target is no_target):
            raise ValueError("these chains do not know their target; pass it" + (", with lb and ub" * (own is None)))
        bounds = (own.lb, own.ub) if own and lb is None and ub is None else read_bounds(lb, ub, run.nparams)
        sign = 1.0 if target is None or flag("maximization", maximization) else -1.0
        function = own.target if own and target is None else target
        with_gradient = own.with_gradient if own and target is None else None
        self._density = Density(lambda x: sign * function(x), *bounds, None, with_gradient)  # type: ignore[misc]
        self._transform, self._hessian = BoundsTransform(*bounds), H
        self._count, self._rng = whole_number("L", L, 10), np.random.default_rng(rng)
        if run.npop < 8 or len(np.unique(run.draws[:, : run.npop // 2, self._transform.free[0]])) <= 2 * run.nparams:
            raise ValueError("there are too few distinct draws for a marginal data density; sample for longer")

        U = self._transform.coordinates(run.draws)
        heights = run.log_post + np.log(np.abs(self._transform.slopes(run.draws))).sum(axis=-1)
        # The first half of each chain shapes the reference density and the second is averaged: using the same
        # draws for both would bias every estimate down.
        first = U[:, : run.npop // 2].reshape(-1, U.shape[-1])
        self._centre, self._root = first.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(first.T)))
        self._log_det = float(np.log(self._root.diagonal()).sum())
        self._Z = (U[:, run.npop // 2 :] - self._centre) @ np.linalg.inv(self._root).T
        self._heights = heights[:, run.npop // 2 :] + self._log_det
        self._floor = float(np.quantile(heights[:, : run.npop // 2], 0.01)) + self._log_det
        self._reference = scipy.stats.multivariate_t(np.zeros(len(self._centre)), df=4 + len(self._centre))

    def _check_target(self) -> None:
        best = self._run.best
        if not math.isclose(self._density(best.x), best.f, rel_tol=1e-6, abs_tol=1e-6):
            raise ValueError(
                "the target does not give the values in these chains; if it is the log posterior and not its "
                "negative, pass maximization=True"
            )

    @cached_property
    def _new(self) -> tuple[Array, Array]:
        """Draws of the reference, and the log posterior kernel there."""
        self._check_target()
        f = TransformedDensity(self._density, with_jacobian=True)
        Z = self._reference.rvs(self._count, random_state=self._rng).reshape(self._count, -1)
        return Z, np.array([f(self._centre + self._root @ z) for z in Z]) + self._log_det

    @cached_property
    def _log_weights(self) -> tuple[Array, Array]:
        """log(posterior kernel / reference), at new draws of the reference and at the posterior's."""
        Z, heights = self._new
        old = self._heights - self._reference.logpdf(self._Z).reshape(self._heights.shape)
        return (heights - self._reference.logpdf(Z))[None], old

    def laplace(self) -> Estimate:
        """The normal approximation at the mode, as `estimate` gives it."""
        self._check_target()
        f = TransformedDensity(self._density, with_jacobian=False)
        peak = add_modes(f, [], [self._transform.coordinates(self._run.best.x)])[0]
        if self._hessian is not None:
            return Estimate(peak.value - 0.5 * np.linalg.slogdet(np.atleast_2d(self._hessian) / (2 * math.pi))[1])
        return Estimate(laplace(f, peak).log_mass)

    def laplace_mcmc(self) -> Estimate:
        """The normal approximation with the draws' covariance."""
        return Estimate(self._heights.mean() + 0.5 * len(self._centre) * (1 + math.log(2 * math.pi)))

    def mhm(self) -> Estimate:
        """Geweke's modified harmonic mean, averaged over truncations 0.1 to 0.9.

        Its weight must lie where the posterior does. So it is cut to the points that are as high as the draws, and
        rescaled by the share that is left (Sims, Waggoner and Zha 2008).
        """
        Z, heights = self._new
        with np.errstate(divide="ignore"):
            mean = _log_mean(np.log(self._weight(self._Z) * (self._heights >= self._floor)) - self._heights)
        weights, is_kept = self._weight(Z) / self._reference.pdf(Z), heights >= self._floor
        share = weights @ is_kept / weights.sum()
        error = np.linalg.norm(weights * (is_kept - share)) / weights.sum() / share
        return _ratio(Estimate(np.log(share), error), mean)

    def _weight(self, Z: Array) -> Array:
        d, squares, shares = len(self._centre), np.sum(Z**2, axis=-1), np.linspace(0.1, 0.9, 9)
        inside = np.mean((squares[..., None] <= scipy.stats.chi2.ppf(shares, d)) / shares, axis=-1)
        return inside * np.exp(-0.5 * (squares + d * math.log(2 * math.pi)))

    def importance(self) -> Estimate:
        """Importance sampling from a t distribution fitted to the draws."""
        return _log_mean(self._log_weights[0])

    is_ = importance  # RISE's name, `is`, is a Python keyword

    def bridge(self) -> Estimate:
        """Meng and Wong's optimal bridge."""
        new, old = self._log_weights
        odds = math.log(effective_size(old) / new.size)

        def update(guess: float) -> Estimate:
            top = _log_mean(special.log_expit(new - guess + odds) - odds)
            return _ratio(top, _log_mean(special.log_expit(guess - old - odds)), guess)

        middle = float(np.median(old))
        return update(scipy.optimize.brentq(lambda guess: update(guess) - guess, middle - 200, middle + 200))

    def cj(self) -> Estimate:
        """Chib and Jeliazkov's estimator for an independence proposal, at a typical draw."""
        new, old = self._log_weights
        there = float(np.median(old))
        return _ratio(_log_mean(np.minimum(new - there, 0)), _log_mean(np.minimum(there - old, 0)), there)

    @property
    def table(self) -> Any:
        import pandas as pd

        found = {
            name: getattr(self, name)() for name in ("laplace", "laplace_mcmc", "mhm", "importance", "bridge", "cj")
        }
        return pd.DataFrame(
            [(name, float(value), value.error) for name, value in found.items()], columns=["method", "log_mdd", "error"]
        )

    def _title(self) -> str:
        return "Log marginal data density"

    def _format(self, number: float) -> str:
        return f"{number:.4f}"
