"""Two simulators that extend a simpler one, and reduce to it where their switches are off."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rise_py.common.types import Array


@dataclass(frozen=True)
class Ripple:
    """sin(2 pi x1) + 2 x2^2, plus a term that vanishes as v^`exponent`. w acts only when v is on."""

    exponent: float = 0.5
    names: ClassVar = ("x1", "x2", "v", "w")
    lb: ClassVar = np.zeros(4)
    ub: ClassVar = np.ones(4)
    switches: ClassVar = {"v": 0.0}
    extra: ClassVar = {"v": ["w"]}

    def __call__(self, x: Any) -> Array:
        x1, x2, v, w = np.moveaxis(np.asarray(x, dtype=float), -1, 0)
        return np.sin(2 * np.pi * x1) + 2 * x2**2 + v**self.exponent * (1 + x1 * w + 0.5 * np.cos(3 * x2 + v))


class _LogVariance:
    """The log variance of an AR(1), extended by a moving-average term theta and a measurement error of sd tau."""

    names = ("rho", "sigma", "theta", "tau")
    lb = np.array([0.3, 0.5, 0.0, 0.0])
    ub = np.array([0.8, 1.5, 0.8, 1.0])
    switches: ClassVar = {"theta": 0.0, "tau": 0.0}
    extra: ClassVar[dict[str, list[str]]] = {}

    def __call__(self, x: Any) -> Array:
        rho, sigma, theta, tau = np.moveaxis(np.asarray(x, dtype=float), -1, 0)
        return np.log(sigma**2 * (1 + 2 * rho * theta + theta**2) / (1 - rho**2) + tau**2)


ripple = Ripple()
log_variance = _LogVariance()
