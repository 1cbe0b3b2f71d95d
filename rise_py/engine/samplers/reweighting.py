"""Draws of one posterior as draws of another, by importance weights."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from rise_py.common.reports import warn, with_progress
from rise_py.common.types import Array
from rise_py.engine.evaluation import Density, Objective, Workers
from rise_py.engine.evaluation.identity import differences, identify
from rise_py.engine.samplers.convergence import effective_size
from rise_py.engine.samplers.psis import largest_reliable_shape, smoothed_weights
from rise_py.engine.samplers.results import Chains
from rise_py.engine.samplers.smc.tempering import systematic_resample
from rise_py.engine.samplers.weighted import WeightedDraws
from rise_py.priors import JointPrior

_ADVICE = "Sample again, with start= these results."


@dataclass(frozen=True, eq=False, repr=False)
class Reweighted(WeightedDraws):
    """The earlier run's `points`, with axes (chain, draw, parameter), and the new log density less the old at each.

    `cut_off` names the parameters whose draws reach a bound that the new prior has moved outwards.
    """

    names: list[str]
    priors: JointPrior | None
    points: Array
    log_ratios: Array
    cut_off: list[str]
    funevals: int

    @cached_property
    def _smoothed(self) -> tuple[Array, float]:
        ratios = np.exp(self.log_ratios - self.log_ratios.max())
        efficiency = min(effective_size(ratios) / ratios.size, 1.0) if np.ptp(ratios) else 1.0
        return smoothed_weights(self.log_ratios.ravel(), efficiency)

    @property
    def importance_weights(self) -> Array:
        """Of the earlier run's draws, summing to 1."""
        return self._smoothed[0]

    @property
    def pareto_k(self) -> float:
        """The shape of the weights' tail. Above 0.7, the results cannot be trusted."""
        return self._smoothed[1]

    @property
    def log_bayes_factor(self) -> float:
        """The new log marginal data density less the old. After more data, it is their log predictive density."""
        return float(special.logsumexp(self.log_ratios) - math.log(self.log_ratios.size))

    @property
    def _weighted(self) -> tuple[Array, Array]:
        return self.points.reshape(-1, len(self.names)), self.importance_weights

    @cached_property
    def draws(self) -> Array:  # type: ignore[override]
        """Equally weighted: as many as before, resampled."""
        X, weights = self._weighted
        return X[systematic_resample(weights, len(X), 0.5)]

    def _errors(self, centred: Array) -> Array:
        """The delta method, with the chains' autocorrelation."""
        terms = (len(centred) * self.importance_weights * centred.T).reshape(-1, *self.log_ratios.shape)
        return np.array([each.std() / math.sqrt(effective_size(each)) for each in terms])

    def _faults(self) -> list[str]:
        limit, names = largest_reliable_shape(self.log_ratios.size), ", ".join(self.cut_off)
        heavy = f"The weights fail: Pareto k is {self.pareto_k:.2f}, and above {limit:.2f} is bad. {_ADVICE}"
        cut = f"The weights fail: the draws of {names} end at a bound that the new prior has moved. {_ADVICE}"
        return [heavy] * (self.pareto_k > limit) + [cut] * bool(names)

    def _title(self) -> str:
        return f"Posterior from {self.log_ratios.size:,} reweighted draws"

    def _notes(self) -> list[str]:
        figures = f"Pareto k {self.pareto_k:.2f}; log Bayes factor {self.log_bayes_factor:.3f}"
        return [f"{figures}; {self.funevals:,} true evaluations.", *self.problems]


def _by_priors_alone(chains: Chains, objective: Objective, density: Density, X: Array, old: Array) -> Array | None:
    """The new log density, if only the prior has changed: the fingerprints say so, and three evaluations agree."""
    if objective.log_prior is None or chains.priors is None or chains.continuation is None:
        return None
    if differences(chains.continuation.identity, identify(objective.function)) not in ("", "other priors"):
        return None
    new = old - chains.priors.logpdf(X) + objective.log_prior.logpdf(X)
    rows = np.flatnonzero(new > -math.inf)
    checked = rows[[0, len(rows) // 2, -1]] if len(rows) else ()
    return new if all(math.isclose(density(X[row]), new[row], rel_tol=1e-9, abs_tol=1e-6) for row in checked) else None


def reweight(chains: Chains, target: Any, progress: bool, **sharing: Any) -> Reweighted:
    objective, run = Objective.of(target), chains.mcmc
    priors = objective.log_prior
    if priors is not None and priors.names != chains.names:
        raise ValueError(f"reweight needs the same parameters in the same order: {', '.join(chains.names)}")
    workers, old, X = Workers(objective.function, **sharing), chains.density, run.draws.reshape(-1, run.nparams)
    density = Density(workers.target, *((old.lb, old.ub) if priors is None else (priors.lb, priors.ub)))
    if (values := _by_priors_alone(chains, objective, density, X, run.log_post.ravel())) is None:
        distinct, places = np.unique(X, axis=0, return_inverse=True)
        parts = with_progress(np.array_split(distinct, math.ceil(len(distinct) / 1000)), "reweighting", progress)
        values = np.concatenate([density.at_rows(part, workers) for part in parts])[places]
    if not np.any(values > -math.inf):
        reason = "outside its bounds" if density.first_failure is None else density.first_failure.reason
        raise ValueError(f"the new posterior is 0 at every draw ({reason}); sample it afresh")
    # No weight can show mass beyond an old bound. The draws reach one if they come as near as their own spacing there.
    low, near_low, near_high, high = np.quantile(X, [0, 0.02, 0.98, 1], axis=0)
    cut_off = (density.lb < old.lb - (near_low - low)) & (low - old.lb <= (near_low - low) / 4)
    cut_off |= (density.ub > old.ub + (high - near_high)) & (old.ub - high <= (high - near_high) / 4)
    log_ratios = values.reshape(run.log_post.shape) - run.log_post
    names = [name for name, is_cut in zip(chains.names, cut_off) if is_cut]
    results = Reweighted(chains.names, priors, run.draws, log_ratios, names, density.calls)
    for problem in results.problems:
        warn(problem)
    return results
