"""The sample as the model reads it: filtered and smoothed series, and what each shock contributed."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rise_py.common.failure import Failure
from rise_py.common.types import Array
from rise_py.dsge.analysis.scene import Scene
from rise_py.dsge.analysis.tables import Parts, Table, lazy
from rise_py.dsge.filtering import Filter, rows_for_shocks
from rise_py.dsge.kernels.chances import ergodic
from rise_py.dsge.likelihood import SINGULAR, detrended, trends
from rise_py.dsge.paths import check_size, follow_regimes
from rise_py.dsge.smoothing import Estimates, Smoother


class History:
    """A model's smoother on its sample."""

    def __init__(self, scene: Scene) -> None:
        economy = scene.economy
        self._scene, self._sample = scene, economy.observed_sample
        solution, self._shock_rows = rows_for_shocks(scene.solution)
        filter = Filter(economy.system, economy.settings)
        data = filter.padded(detrended(self._sample, solution))
        self.smoother = Smoother.of(solution, filter, data, self._sample.forcing)
        self._baseline = scene.baseline(self._sample.means + trends(self._sample, solution))

    def _table(self, values: Array, **levels: list[str]) -> Table:
        return Table(values, self._sample.periods, dict(levels))

    def _series(self, kind: str, estimates: Estimates, expected: bool) -> Table:
        scene, spec = self._scene, self._scene.spec
        by_regime = estimates.errors if kind == "measurement_errors" else estimates.deviations
        if expected:
            by_regime = np.einsum("tj,tjx->tx", estimates.chances, by_regime)[:, None]
        regimes = scene.regimes[: by_regime.shape[1]]
        if kind == "shocks":
            return self._table(by_regime[:, :, self._shock_rows].mT, shock=spec.shocks, regime=regimes)
        if kind == "measurement_errors":
            return self._table(by_regime.mT, variable=spec.observables, regime=regimes)
        levels = scene.levels(by_regime.swapaxes(0, 1), self._baseline)
        return self._table(levels.transpose(1, 2, 0), variable=spec.variables, regime=regimes)

    def parts(self) -> Parts:
        smoother, regimes = self.smoother, self._scene.economy.system.regimes
        assert smoother is not None

        def part(stage: str, kind: str, expected: bool = False) -> Table:
            estimates = getattr(smoother, stage)
            if kind == "regime_probabilities":
                return self._table(estimates.chances, state=regimes.labels)
            if kind == "state_probabilities":
                return self._table(estimates.chances @ regimes.members, state=regimes.state_labels)
            return self._series(kind, estimates, expected)

        series = ["variables", "shocks", *["measurement_errors"] * bool(self._scene.spec.error_covariances)]
        chances = ["regime_probabilities", *["state_probabilities"] * bool(regimes.state_labels)]
        parts: dict[str, Callable[[], Table]] = {}
        for stage in ("filtered", "updated", "smoothed"):
            parts |= {f"{stage}_{kind}": partial(part, stage, kind) for kind in (*series, *chances)}
            parts |= {f"Expected_{stage}_{kind}": partial(part, stage, kind, True) for kind in series}
        skipped = self._scene.economy.settings.kf_presample
        terms = Table(
            smoother.record.terms[skipped:, None], self._sample.periods[skipped:], {"term": ["log_likelihood"]}
        )
        return lazy(**parts, increments=lambda: terms)

    def decomposition(self) -> Table:
        """Each shock's part, and in `init` the rest: the steady state, trends and the start's fading effect."""
        scene, spec, smoother = self._scene, self._scene.spec, self.smoother
        assert smoother is not None
        solution, smoothed, count = scene.solution, smoother.smoothed, len(spec.variables)
        (periods, h), k = smoothed.chances.shape, len(spec.shocks)
        check_size(periods, solution.policy.shape[1], k + 3)
        shocks, names = smoothed.deviations[:, :, self._shock_rows], list(spec.shocks)
        if h == 1:
            parts = follow_regimes(solution, shocks[:, 0, :, None] * np.eye(k))[:, :count]
        else:
            parts = self._parts_across_regimes(smoothed.chances, shocks, smoother.record.origins[:, 1])[:, :count]
            names.append("switching")
        rest = smoothed.expected[:, :count] + self._baseline - parts.sum(axis=2)
        columns, names = [parts, rest[:, :, None]], [*names, "init"]
        if spec.error_covariances:
            errors = np.zeros((periods, count, 1))
            rows = scene.economy.system.rows_of(spec.observables)
            errors[:, rows, 0] = np.einsum("tj,tjm->tm", smoothed.chances, smoothed.errors)
            columns, names = [*columns, errors], [*names, "measurement_error"]
        names = [f"@{name}" if i >= k and name in spec.shocks else name for i, name in enumerate(names)]
        return self._table(np.concatenate(columns, axis=2), variable=spec.variables, source=names)

    def _parts_across_regimes(self, chances: Array, shocks: Array, origins: Array) -> Array:
        """The mean over paths of regimes of each shock's part, and last of the part of the regimes' constants.

        That one is measured from the ergodic mean of their steady states.
        """
        solution, lagged = self._scene.solution, self._scene.economy.system.lagged
        centre = ergodic(solution.Q) @ (solution.centres - solution.centres[0])
        constants = solution.intercepts + solution.slopes @ centre[lagged] - centre
        by_regime, means = np.zeros((*solution.intercepts.shape, shocks.shape[2] + 1)), []
        for chance, shock, origin in zip(chances, shocks, origins):
            fresh = np.concatenate([solution.impacts * shock[:, None], constants[:, :, None]], axis=2)
            by_regime = fresh + solution.slopes @ np.tensordot(origin, by_regime[:, lagged], 1)
            means.append(np.tensordot(chance, by_regime, 1))
        return np.array(means)


def filter(scene: Scene) -> Parts | Failure:
    history = History(scene)
    return SINGULAR if history.smoother is None else history.parts()


def historical_decomposition(scene: Scene) -> Table | Failure:
    history = History(scene)
    return SINGULAR if history.smoother is None else history.decomposition()
