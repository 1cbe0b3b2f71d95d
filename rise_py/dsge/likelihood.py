"""The likelihood of a DSGE model as a function of its estimated parameters."""

import math
from collections.abc import Sequence

import numpy as np

from rise_py.common.failure import Cause, Failure
from rise_py.common.reports import warn
from rise_py.common.types import Array
from rise_py.dsge.data.sample import Sample
from rise_py.dsge.kernels import kalman
from rise_py.dsge.settings import UNIT_ROOT_MARGIN, Settings
from rise_py.dsge.solution import solve_policy
from rise_py.dsge.steady_state import linearise
from rise_py.dsge.system import System

_NO_INCREMENTS = np.empty(0)
_SINGULAR = Failure(Cause.SINGULAR, "the observables' forecast covariance is singular; is a shock's size 0?")
_UNIT_ROOT = Failure(Cause.UNIT_ROOT, "the filter has no stationary start; set kf_init_variance")
_LAGS = 12
_FAR_FROM_MODEL = 5.0  # standard deviations of the data


class Likelihood:
    """x -> log likelihood, or a `Failure`. x fills the places of `names` in `values`."""

    def __init__(self, system: System, values: Array, names: Sequence[str], sample: Sample, settings: Settings) -> None:
        spec = system.spec
        self._system, self._values, self._sample, self._settings = system, values, sample, settings
        place = {name: i for i, name in enumerate(spec.parameters)}
        self._places = np.array([place[name] for name in names], dtype=np.intp)
        self._rows = np.array([*map(spec.variables.index, spec.observables), *system.lagged], dtype=np.int64)
        self._initial_variance = float(settings.kf_init_variance or math.nan)
        self._stationary = settings.kf_init_variance is None
        self._radius = settings.radius
        if self._stationary and self._radius >= 1:
            self._radius = 1 - UNIT_ROOT_MARGIN

        m, k = len(spec.observables), len(spec.shocks)
        kinds = [("shocks", spec.shock_covariances, m, k), ("errors", spec.error_covariances, m + k * k, m)]
        self._correlated = [(what, start, n) for what, pairs, start, n in kinds if any(a != b for a, b in pairs)]

    def __call__(self, x: Array, increments: Array = _NO_INCREMENTS) -> float:
        system, settings = self._system, self._settings
        steady = self._linearise(x)
        if isinstance(steady, Failure):
            return steady
        linearisation = steady[1]
        policy = solve_policy(system, linearisation, self._radius)
        if isinstance(policy, Failure):
            if self._stationary and not isinstance(solve_policy(system, linearisation, settings.radius), Failure):
                return _UNIT_ROOT
            return policy
        moments = linearisation[system.moments_start :]
        for what, start, n in self._correlated:
            if not _is_covariance(moments[start : start + n * n].reshape(n, n)):
                return Failure(Cause.INVALID_COVARIANCE, f"no distribution has the {what}' correlations")
        value = kalman.log_likelihood(
            policy,
            moments,
            self._rows,
            self._sample.values,
            self._sample.stretch_ends,
            settings.kf_presample,
            self._initial_variance,
            increments,
        )
        return value if math.isfinite(value) else _SINGULAR

    def _linearise(self, x: Array) -> tuple[Array, Array] | Failure:
        values = self._values.copy()
        values[self._places] = x
        return linearise(self._system, values, self._settings.sstate_imposed)

    def increments(self, x: Array) -> Array:
        """Each period's term, after the presample; NaN if the model fails."""
        terms = np.empty(self._sample.values.shape[1] - self._settings.kf_presample)
        return np.full_like(terms, np.nan) if isinstance(self(x, terms), Failure) else terms

    def implied_moments(self, x: Array, horizon: int = 40) -> Array | None:
        """All that the likelihood knows of `x`: the observables' means and autocovariances, or None on failure.

        The sums stop at `horizon`, so they exist with unit roots too.
        """
        steady, system = self._linearise(x), self._system
        policy = steady if isinstance(steady, Failure) else solve_policy(system, steady[1], self._settings.radius)
        if isinstance(steady, Failure) or isinstance(policy, Failure):
            return None
        m, k, n = len(system.spec.observables), len(system.spec.shocks), len(system.lagged)
        means, shocks, errors = np.split(steady[1][system.moments_start : -1], [m, m + k * k])
        responses = [policy[self._rows, n:]]
        while len(responses) < horizon + _LAGS:
            responses.append(policy[self._rows, :n] @ responses[-1][m:])
        seen = np.array(responses)[:, :m]
        weighted = seen[:horizon] @ shocks.reshape(k, k)
        covariances = np.array(
            [np.tensordot(seen[lag : lag + horizon], weighted, ([0, 2], [0, 2])) for lag in range(_LAGS)]
        )
        covariances[0] += errors.reshape(m, m)
        sizes = np.sqrt(covariances[0].diagonal()) + 1e-150
        return np.concatenate([means / sizes, np.log(sizes), (covariances / sizes / sizes[:, None]).ravel()])

    def warn_if_data_are_far(self, x: Array) -> None:
        """Data in levels for a model in deviations give a finite likelihood, and nonsense."""
        steady = self._linearise(x)
        if isinstance(steady, Failure):
            return
        constants = steady[1][self._system.moments_start :]
        for name, row, constant in zip(self._system.spec.observables, self._sample.values, constants):
            series = row[~np.isnan(row)]
            limit = _FAR_FROM_MODEL * (1 + 10 / len(series))  # a short series can be calm by chance
            if self._settings.data_demean and abs(constant) > 1e-9:
                warn(f"the data are demeaned, but the model gives {name} a mean of {constant:.4g}; drop one of the two")
            elif len(series) >= 3 and abs(series.mean() - constant) > limit * series.std(ddof=1) > 0:
                warn(
                    f"the data for {name} have mean {series.mean():.4g} and sd {series.std(ddof=1):.2g}, but at the "
                    f"starting values the model's mean is {constant:.4g}; check their units, or set data_demean"
                )


def _is_covariance(matrix: Array) -> bool:
    sizes = np.sqrt(np.abs(matrix.diagonal())) + 1e-150
    return bool(np.isfinite(matrix).all() and np.linalg.eigvalsh(matrix / sizes / sizes[:, None])[0] > -1e-12)
