"""The likelihood of a DSGE model as a function of its estimated parameters."""

import copy
import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rise_py.common.failure import Cause, Failure
from rise_py.common.reports import warn
from rise_py.common.types import Array
from rise_py.dsge.data.sample import Sample
from rise_py.dsge.filling import Filling
from rise_py.dsge.kernels import kalman
from rise_py.dsge.settings import UNIT_ROOT_MARGIN
from rise_py.dsge.solution import CLEAR_RADIUS, CLEARLY_EXPLOSIVE, Solution
from rise_py.dsge.solver import Solver
from rise_py.dsge.steady_state import linearise

if TYPE_CHECKING:
    from rise_py.dsge.filtering import Filter

SINGULAR = Failure(Cause.SINGULAR, "the observables' forecast covariance is singular; is a shock's size 0?")
_UNIT_ROOT = Failure(Cause.UNIT_ROOT, "the filter has no stationary start; set kf_diffuse or kf_init_variance")
_FAR_FROM_MODEL = 5.0  # standard deviations of the data
_NEGLIGIBLE_MEAN = 1e-6  # likewise


class Likelihood:
    """x -> log likelihood, or a `Failure`."""

    def __init__(self, solver: Solver, at: Filling, sample: Sample) -> None:
        system, settings, spec = solver.system, solver.settings, solver.system.spec
        self._solver, self._system, self._settings = solver, system, settings
        self._at, self._sample = at, sample
        self._rows = np.append(system.rows_of(spec.observables), system.lagged)
        self._initial_variance = float(settings.kf_init_variance or math.nan)
        self._is_plain = solver.is_plain and not settings.kf_diffuse and settings.kf_user_init is None
        self._is_steady = not (spec.forcing or spec.trends)
        self._stationary = settings.kf_init_variance is None if self._is_plain else self._filter.needs_stationarity
        self._radius = settings.radius
        self._means_unchecked = False  # with demeaned data, until some point solves
        if self._stationary and self._radius >= 1:
            self._radius = 1 - UNIT_ROOT_MARGIN

    @cached_property
    def _filter(self) -> "Filter":
        from rise_py.dsge.filtering import Filter

        return Filter(self._system, self._settings)

    def __call__(self, x: Array) -> float:
        system, settings, sample = self._system, self._settings, self._sample
        if not self._is_plain:
            solution = self.solution(x)
            if isinstance(solution, Failure):
                return solution
            value = self._filter.log_likelihood(solution, self._filter_data(solution), sample.forcing)
            return value if math.isfinite(value) else SINGULAR

        if isinstance(solved := self._solve_plain(x), Failure):
            return solved
        policy, moments, data = solved[2], solved[1][system.moments_start :], sample.values
        if not self._is_steady:
            data = self._without_known_paths(Solution.of_one_regime(system, *solved))
        value = kalman.log_likelihood(
            policy, moments, self._rows, data, sample.stretch_ends, settings.kf_presample, self._initial_variance
        )
        return value if math.isfinite(value) else SINGULAR

    def _solve_plain(self, x: Array) -> tuple[Array, Array, Array] | Failure:
        solved = self._solver.solve_plain(self._at(x), self._radius)
        if isinstance(solved, Failure):
            return self._explained(solved, x)
        if self._means_unchecked:
            self._refuse_second_mean(solved[1][None, self._system.moments_start :])
        return solved

    @cached_property
    def value_and_gradient(self) -> Callable[[Array], tuple[float, Array]]:
        """x -> the log likelihood and its exact gradient, which is NaN beside a `Failure`."""
        from rise_py.dsge.adjoint.likelihood import LikelihoodAdjoint

        return LikelihoodAdjoint(self._solver, self._at, self._sample).with_gradient

    def __getstate__(self) -> dict[str, Any]:
        """The gradient's kernels do not travel: a worker loads its own."""
        return {name: value for name, value in vars(self).items() if name != "value_and_gradient"}

    def on(self, sample: Sample) -> Self:
        """This likelihood for other data."""
        other = copy.copy(self)
        other._sample = sample
        return other

    def solution(self, x: Array) -> Solution | Failure:
        """The solution at `x`, if the filter can start from it."""
        solution = self._solver(self._at(x), self._radius)
        if isinstance(solution, Failure):
            return self._explained(solution, x)
        if self._means_unchecked:
            self._refuse_second_mean(solution.moments)
        return solution

    def _filter_data(self, solution: Solution) -> Array:
        return self._filter.padded(detrended(self._sample, solution))

    def _explained(self, failure: Failure, x: Array) -> Failure:
        if failure is CLEARLY_EXPLOSIVE and self._settings.radius <= CLEAR_RADIUS:
            return failure
        suspects = (Cause.EXPLOSIVE,) if self._system.spec.chains else (Cause.EXPLOSIVE, Cause.SINGULAR)
        narrowed = self._radius != self._settings.radius and failure.cause in suspects
        return _UNIT_ROOT if narrowed and not isinstance(self._solver(self._at(x)), Failure) else failure

    def _without_known_paths(self, solution: Solution) -> Array:
        data, forcing = detrended(self._sample, solution), self._sample.forcing
        if len(forcing):
            from rise_py.dsge.paths import follow_regimes

            data = data - follow_regimes(solution, forcing[:, :, None])[:, self._rows[: len(data)], 0].T
        return np.ascontiguousarray(data)

    def increments(self, x: Array) -> Array:
        """Each period's term, after the presample; NaN if the model fails."""
        solution, sample = self.solution(x), self._sample
        record = None
        if not isinstance(solution, Failure):
            record = self._filter.record(solution, self._filter_data(solution), sample.forcing)
        return (np.full(len(sample.periods), np.nan) if record is None else record.terms)[self._settings.kf_presample :]

    def check_means(self, x: Array) -> None:
        """Compare the data's means with the model's at the starting values `x`."""
        demeaned = self._settings.data_demean
        if not (demeaned or (self._is_plain and self._is_steady)):
            return  # regimes, trends and diffuse starts all let the data wander
        self._means_unchecked = demeaned
        if not self._solver.is_plain:
            self.solution(x)
        elif not isinstance(steady := linearise(self._system, self._at(x), self._settings), Failure):
            moments = steady[1][None, self._system.moments_start :]
            (self._refuse_second_mean if demeaned else self._warn_if_data_are_far)(moments)

    def _refuse_second_mean(self, moments: Array) -> None:
        """Demeaned data need a model of mean 0. Regimes may have their means on either side of it."""
        spec, sample = self._system.spec, self._sample
        means = [*zip(spec.observables, sample.values, moments.T)]
        for name in spec.forcing:
            series = sample.forcing[:, spec.shocks.index(name)]
            means.append((name, series, series.mean(keepdims=True)))
        for name, series, by_regime in means:
            nearest = np.clip(0, by_regime.min(), by_regime.max())
            if abs(nearest) > _NEGLIGIBLE_MEAN * (np.nanstd(series) or 1):
                raise ValueError(
                    f"the data are demeaned, but the model gives {name} a mean of {nearest:.4g}, which would count "
                    f"twice; drop prefilter or set data_demean=False, or else give {name} a mean of 0"
                )
        self._means_unchecked = False

    def _warn_if_data_are_far(self, moments: Array) -> None:
        """Data in levels for a model in deviations give a finite likelihood, and nonsense."""
        for name, row, constant in zip(self._system.spec.observables, self._sample.values, moments[0]):
            series = row[~np.isnan(row)]
            limit = _FAR_FROM_MODEL * (1 + 10 / len(series))  # a short series can be calm by chance
            if len(series) >= 3 and abs(series.mean() - constant) > limit * series.std(ddof=1) > 0:
                warn(
                    f"the data for {name} have mean {series.mean():.4g} and sd {series.std(ddof=1):.2g}, but at the "
                    f"starting values the model's mean is {constant:.4g}; check their units"
                    + ("" if constant else ", or set data_demean")
                )


def times(sample: Sample, further: int = 0) -> Array:
    """What trends multiply in each period and in `further` ones: the data's row."""
    return sample.first_time + np.arange(len(sample.periods) + further, dtype=float)


def trends(sample: Sample, solution: Solution, further: int = 0) -> Array:
    """The observables' trends, in a row for each period and for `further` ones."""
    return np.outer(times(sample, further), solution.trends)


def detrended(sample: Sample, solution: Solution) -> Array:
    return sample.values - trends(sample, solution).T.copy() if solution.system.spec.trends else sample.values
