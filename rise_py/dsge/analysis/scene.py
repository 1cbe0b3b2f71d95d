"""What every method reads: a solution, the options, and the units in which variables are shown."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rise_py.common.types import Array
from rise_py.dsge.economy import Economy
from rise_py.dsge.settings import Reporting
from rise_py.dsge.solution import Solution
from rise_py.dsge.specification import Specification


@dataclass(frozen=True)
class Scene:
    economy: Economy
    solution: Solution
    rng: np.random.Generator

    @property
    def spec(self) -> Specification:
        return self.economy.spec

    @property
    def options(self) -> Reporting:
        return self.economy.reporting

    @property
    def regimes(self) -> list[str]:
        return self.economy.system.regimes.labels

    @property
    def has_moving_chances(self) -> bool:
        return bool(len(self.economy.system.watched))

    def baseline(self, shifts: Array) -> Array:
        """What deviations are measured from, by period: the steady state, with the observables' `shifts`."""
        baseline = np.tile(self.solution.centres[0, : len(self.spec.variables)], (len(shifts), 1))
        baseline[:, self.economy.system.rows_of(self.spec.observables)] += shifts
        return baseline

    @property
    def shown_in_levels(self) -> Any:
        """Which variables are solved in logs and shown in levels, as their data are."""
        logged = () if self.economy.settings.logdata else self.spec.log_variables
        return np.array([name in logged for name in self.spec.variables])

    def levels(self, deviations: Array, baseline: Array) -> Array:
        """The variables in the data's units, from an array that ends with the axes (period, row of the policy)."""
        values = deviations[..., : baseline.shape[1]] + baseline
        return np.exp(values, out=values, where=self.shown_in_levels)
