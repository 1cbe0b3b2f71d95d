"""What the data say about every variable and shock: before each period, after it, and after the whole sample."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rise_py.common.types import Array
from rise_py.dsge.filtering import Filter, Record
from rise_py.dsge.kernels import mixture
from rise_py.dsge.solution import Solution


class Estimates(NamedTuple):
    """By period and regime: the regime's chance, and given it, the policy's rows and the measurement errors."""

    chances: Array
    deviations: Array
    errors: Array

    @property
    def expected(self) -> Array:
        return np.einsum("tj,tjx->tx", self.chances, self.deviations)


class Smoother:
    """Kim's smoother for the probabilities, and Durbin and Koopman's within each regime.

    A *branch* is as in `kernels.mixture`.
    """

    def __init__(self, solution: Solution, filter: Filter, record: Record, data: Array, forcing: Array) -> None:
        self._solution, self._filter, self.record, self._data, self._forcing = solution, filter, record, data, forcing
        h = len(solution.Q)
        self._sources = record.priors.shape[1] // h
        self._regime = np.repeat(np.arange(h), self._sources)

    @classmethod
    def of(cls, solution: Solution, filter: Filter, data: Array, forcing: Array) -> "Smoother | None":
        """None if a forecast covariance is singular."""
        record = filter.record(solution, data, forcing)
        return None if record is None else cls(solution, filter, record, data, forcing)

    @cached_property
    def filtered(self) -> Estimates:
        record = self.record
        pulls = np.zeros((*record.priors.shape[:2], len(self._filter.rows)))
        return self._estimates(record.predicted, record.origins[:, 0], record.effects[:-1], pulls)

    @cached_property
    def updated(self) -> Estimates:
        record = self.record
        periods, h = record.updated.shape
        pulls = self._pulls(record.effects[1:], np.zeros((periods, h, len(self._regime))))
        return self._estimates(record.updated, record.origins[:, 1], record.effects[1:], pulls)

    @cached_property
    def smoothed(self) -> Estimates:
        record = self.record
        origins, chances = record.origins[:, 1], record.updated.copy()
        periods, h = chances.shape
        for t in range(periods - 1, 0, -1) if h > 1 else ():
            chances[t - 1] = chances[t] @ origins[t]
        pairs = origins.mT * chances[:, None, :]
        onward = pairs / np.maximum(pairs.sum(axis=2, keepdims=True), 1e-300)
        if self._sources > 1:
            onward = (onward[:, :, :, None] * np.eye(h)[:, None, :]).reshape(periods, h, h * h)
        effects = np.broadcast_to(record.effects[-1], record.effects[1:].shape)
        return self._estimates(chances, origins, effects, self._pulls(effects, onward))

    def _pulls(self, effects: Array, onward: Array) -> Array:
        pivots, rows = self.record.pivots, self._filter.rows
        errors = np.einsum("tbmc,tc->tbm", pivots[..., len(rows) :], effects, order="C")
        pulls = np.empty((*pivots.shape[:2], len(rows)))
        G = np.ascontiguousarray(self._solution.slopes[:, rows])
        mixture.pull_back(G, self._data, pivots, errors, np.ascontiguousarray(onward), pulls)
        return pulls

    def _estimates(self, chances: Array, origins: Array, effects: Array, pulls: Array) -> Estimates:
        solution, record, rows, regime = self._solution, self.record, self._filter.rows, self._regime
        (periods, h), n, m = chances.shape, record.priors.shape[2], solution.error_covariance.shape[1]
        errors = _each(solution.error_covariance[regime], pulls[:, :, :m])
        if len(record.start.first):
            opening, pulls = self._opening(pulls)
        gains = _each(solution.policy[:, rows][regime].mT, pulls)
        before = np.einsum("tbsc,tc->tbs", record.priors[..., n:], effects)
        before += (record.priors[..., :n] @ gains[:, :, :n, None])[..., 0]
        shocks = _each(solution.shock_covariance[regime], gains[:, :, n:])
        if len(self._forcing):
            shocks += self._forcing[:, None]
        deviations = solution.intercepts[regime] + _each(
            solution.policy[regime], np.concatenate([before, shocks], axis=2)
        )
        if len(record.start.first):
            opening[:, :m] -= errors[0]
            deviations[0][:, rows] = opening
        if self._sources > 1:
            deviations, errors = (
                np.einsum("tji,tjix->tjx", origins, part.reshape(periods, h, h, -1)) for part in (deviations, errors)
            )
        return Estimates(chances, deviations, errors)

    def _opening(self, pulls: Array) -> tuple[Array, Array]:
        """A given first prediction says nothing of the shocks and of the variables outside [y, s].

        Returns the first period's [y, s], and pulls that come as near to it as the model's own dynamics can.
        """
        first, regime, pulls = self.record.start.first[self._regime], self._regime, pulls.copy()
        opening = first[:, :, -1] + (first[:, :, :-1] @ pulls[0, :, :, None])[..., 0]
        own = self._filter.prediction(self._solution, self.record.priors[0, :: self._sources], self._forcing)[regime]
        pulls[0] = (np.linalg.pinv(own[:, :, :-1], hermitian=True, rtol=1e-13) @ (opening - own[:, :, -1])[..., None])[
            ..., 0
        ]
        return opening, pulls


def _each(matrices: Array, vectors: Array) -> Array:
    """Each branch's matrix times its vector in every period."""
    return (vectors.swapaxes(0, 1) @ matrices.mT).swapaxes(0, 1)
