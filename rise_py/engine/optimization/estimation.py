"""The posterior mode, with its covariance and a table of results."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rise_py.common.options import chosen_names, whole_number
from rise_py.common.reports import Report, warn
from rise_py.common.types import Array, Mask, Seed
from rise_py.engine.evaluation import Density, Target, Workers
from rise_py.engine.optimization.laplace import laplace
from rise_py.engine.optimization.local import LEVEL, LocalMode
from rise_py.engine.optimization.search import add_modes, check_gradient, choose_starts, default_starts, find_modes
from rise_py.engine.optimization.transform import TransformedDensity
from rise_py.engine.saving import Saveable
from rise_py.priors import JointPrior

if TYPE_CHECKING:
    import pandas as pd

_ON_BOUND = 0.02  # standard deviations
_SLICE_POINTS = 40
_POLE = 1e-4  # of the prior's mass, nearest a bound
_SEARCH_SHARE = 0.75  # of MaxFunEvals and MaxTime; the rest refines what was found


@dataclass(frozen=True, eq=False, repr=False)
class Estimation(Report, Saveable):
    """`vcov` is positive definite. `modes` has a row for each distinct peak that was found, best first."""

    priors: JointPrior
    modes: Array
    vcov: Array
    log_post: float
    log_marginal_data_density_laplace: float
    funevals: int
    notes: tuple[str, ...]

    @property
    def posterior_maximization(self) -> "Estimation":
        """RISE keeps these results one level down."""
        return self

    @property
    def mode(self) -> Array:
        return self.modes[0].copy()

    @property
    def mode_stdev(self) -> Array:
        return np.sqrt(self.vcov.diagonal())

    @property
    def hessian(self) -> Array:
        """Of minus the log posterior."""
        sizes = np.outer(*[np.where(self.mode_stdev > 0, self.mode_stdev, 1.0)] * 2)
        return np.linalg.pinv(self.vcov / sizes) / sizes

    @property
    def log_prior(self) -> float:
        return self.priors.assess(self.mode)[0]

    @property
    def log_lik(self) -> float:
        return self.log_post - self.log_prior

    def confirmed(self, target: Target, priors: JointPrior) -> "Estimation":
        """These results, once one evaluation shows that they are those of the log posterior `target`."""
        if priors.names != self.priors.names:
            raise ValueError(f"the saved mode has other parameter names: {', '.join(self.priors.names)}")
        if not math.isclose(value := target(self.mode), self.log_post, rel_tol=1e-8, abs_tol=1e-6):
            is_same = math.isclose(priors.assess(self.mode)[0], self.log_prior, abs_tol=1e-4)
            raise ValueError(
                f"the saved mode was found with {'another model or data set' if is_same else 'other priors'}: its "
                f"log posterior was {self.log_post:.6f}, and is now {value:.6f}; estimate again"
            )
        return replace(self, priors=priors)

    def slices(self, log_posterior: Target, pname: Any) -> dict[str, tuple[float, Array, Array, Array]]:
        """By name: the mode, a grid around it, and the log posterior and log likelihood less those at the mode."""
        priors, found = self.priors, {}
        density, precisions = Density(log_posterior, priors.lb, priors.ub), self.hessian.diagonal()
        for name in (name for name in chosen_names(pname, priors.names) if not priors[name].is_fixed):
            j = priors.names.index(name)
            low, high = np.clip(self.mode[j] + np.array([-3, 3]) / math.sqrt(precisions[j]), *priors[name].bounds)
            X = np.tile(self.mode, (_SLICE_POINTS + 1, 1))
            X[:, j] = np.sort([*np.linspace(low, high, _SLICE_POINTS), self.mode[j]])
            values = np.array([density(x) for x in X])
            with np.errstate(invalid="ignore"):
                found[name] = self.mode[j], X[:, j], values - self.log_post, values - priors.logpdf(X) - self.log_lik
        return found

    @property
    def table(self) -> "pd.DataFrame":
        priors = self.priors.table
        return (
            priors[["param", "given", "start"]]
            .rename(columns={"given": "prior"})
            .assign(mode=self.mode, sd=self.mode_stdev)
        )

    def _title(self) -> str:
        return f"Posterior mode, from {self.funevals:,} evaluations"

    def _notes(self) -> list[str]:
        return [
            f"Log posterior {self.log_post:.4f}, log likelihood {self.log_lik:.4f}, log prior {self.log_prior:.4f}",
            f"Log marginal data density (Laplace) {self.log_marginal_data_density_laplace:.4f}"
            if self.priors.is_proper
            else "Without proper priors, as in maximum likelihood, there is no marginal data density",
            *self.notes,
        ]


def _in_pole(priors: JointPrior, x: Array) -> Mask:
    """Which parameters lie at a bound towards which their prior's density grows without limit."""
    found = np.zeros(len(priors), dtype=bool)
    for j, prior in enumerate(priors.values()):
        if not prior.is_fixed and np.isfinite(prior.bounds).all():
            nearest, near = (np.abs(prior.ppf([share, 1 - share]) - prior.bounds) / share for share in (_POLE, 1e-2))
            found[j] = np.any((nearest < near / 2) & (np.abs(x[j] - np.array(prior.bounds)) < _POLE * nearest))
    return found


def _modes_beside(
    masses: list[LocalMode], f: TransformedDensity, priors: JointPrior
) -> list[tuple[LocalMode, LocalMode | None]]:
    """The mode next to each peak of the posterior's mass, with that peak, best first.

    A search by mass stays off the bounds, where searches are slow. At a prior's pole the density is as high as the
    prior's cut allows, whatever the data say, so a search that ends there is ranked by where it began.
    """
    ranked: list[tuple[float, LocalMode, LocalMode]] = []
    for mass in masses:
        start = mass.value - f.transform.point(mass.u)[1]
        mode = (add_modes(f, [], [mass.u], [mass.covariance]) or [mass._replace(value=start, is_regular=False)])[0]
        if all(abs(mode.value - other.value) > LEVEL for _, other, _ in ranked):
            ranked.append((start if _in_pole(priors, f.transform.point(mode.u)[0]).any() else mode.value, mode, mass))
    return [(mode, mass) for _, mode, mass in sorted(ranked, key=lambda each: -each[0])]


def estimate_mode(
    density: Density,
    workers: Workers,
    priors: JointPrior,
    starts: int | None,
    max_trials: int,
    checks_gradient: bool,
    progress: bool,
    rng: Seed,
) -> Estimation:
    """Maximise the log posterior `density`, from the priors' start and from draws of them."""
    count = default_starts(len(priors)) if starts is None else whole_number("estim_parallel", starts, 1)
    generator, trials = np.random.default_rng(rng), whole_number("estim_max_trials", max_trials, 1)
    f, own = TransformedDensity(density, with_jacobian=False), TransformedDensity(density, with_jacobian=True)
    draw = partial(priors.scatter, rng=generator)
    chosen = choose_starts(f, priors.start[None], draw, count, trials)
    if checks_gradient:
        check_gradient(f, chosen[0], priors.names)
    if count > 1 and np.isfinite(priors.ub - priors.lb).all():
        with density.held_to(_SEARCH_SHARE):
            masses = find_modes(own, chosen, draw, generator, progress, workers)
        found = _modes_beside(masses, f, priors)
    else:  # one search, or priors without bounds, whose mass need have no peak
        found = [
            (mode, None) for mode in find_modes(f, chosen, draw if count > 1 else None, generator, progress, workers)
        ]
    if not found:
        raise ValueError("MaxFunEvals or MaxTime ran out before the search had begun; raise it")
    (best, inner), modes = found[0], np.array([f.transform.point(mode.u)[0] for mode, _ in found])
    log_mass, covariance, is_at_edge = laplace(f, best, inner)

    mode, free = modes[0], f.transform.free
    room = np.minimum(mode - density.lb, density.ub - mode)[free]
    touching = [priors.names[j] for j in free[room < _ON_BOUND * np.sqrt(covariance.diagonal())]]
    notes = [f"On a bound: {', '.join(touching)}. The sds describe the mass beside it."] * bool(touching)
    cautions = []
    if poles := list(itertools.compress(priors.names, _in_pole(priors, mode))):
        cautions.append(
            f"The mode is at a pole of the prior of {', '.join(poles)}, where its density is infinite. So prior_trunc "
            "decides the log posterior there; sample the posterior, or narrow the prior."
        )
    if density.was_cut:
        cautions.append("MaxFunEvals or MaxTime ended the search. This is its best point, and the sds may be rough.")
    elif is_at_edge:
        cautions.append("The posterior ends at the mode, where the model fails. The sds describe the mass beside it.")
    elif not (best.is_regular or touching):
        cautions.append("The posterior is flat or ends at the mode in some direction, so the sds are rough.")
    for caution in cautions:
        warn(caution)
    notes += cautions
    if len(found) > 1:
        notes.append("Other peaks have log posterior " + ", ".join(f"{other.value:.2f}" for other, _ in found[1:]))
    vcov = np.zeros((len(mode), len(mode)))
    vcov[np.ix_(free, free)] = (covariance + covariance.T) / 2
    return Estimation(
        priors, modes, vcov, best.value, float(log_mass) if priors.is_proper else math.nan, density.calls, tuple(notes)
    )
