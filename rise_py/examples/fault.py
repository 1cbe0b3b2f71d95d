"""Afterslip: the slow slip of a fault patch after an earthquake, as seen at the surface over a year.

The stress tau relaxes as d tau/dt = -k * 2 v0 sinh(tau / a) from the earthquake's `step`.
"""

import math
from typing import Any

import numpy as np

from rise_py.common.types import Array

STIFFNESS = 3.0  # k, MPa/m
MM_PER_MPA = 200.0


class _Afterslip:
    """(log a, log v0, step) -> the displacement in mm at each of `times`, in years. A matrix gives a row each."""

    names = ("log_a", "log_v0", "step")
    lb = np.array([math.log(0.2), math.log(0.001), 1.0])
    ub = np.array([math.log(2.0), 0.0, 5.0])
    noise = 2.0  # mm
    times = np.geomspace(1 / 365.25, 1, 40)

    def __call__(self, x: Any, times: Array | None = None) -> Array:
        log_a, log_v0, step = np.moveaxis(np.asarray(x, dtype=float), -1, 0)[..., None]
        a = np.exp(log_a)
        elapsed = 2 * STIFFNESS * np.exp(log_v0) * (self.times if times is None else times) / a
        # tanh(tau / 2a) = tanh(step / 2a) exp(-elapsed), arranged to keep its digits when the tanh is nearly 1.
        gap = 2 / (1 + np.exp(step / a))
        shortfall = gap - (1 - gap) * np.expm1(-elapsed)
        return MM_PER_MPA * (step - a * np.log(2 / shortfall - 1))

    @property
    def priors(self) -> dict[str, tuple[None, float, float]]:
        """Uniform on the box."""
        return {name: (None, low, high) for name, low, high in zip(self.names, self.lb, self.ub)}


afterslip = _Afterslip()
