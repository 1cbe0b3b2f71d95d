"""The likelihood of data that are a simulator's outputs plus normal noise."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rise_py.common.options import check_choice
from rise_py.common.points import as_numbers
from rise_py.common.types import Array
from rise_py.engine.evaluation import admitted
from rise_py.engine.surrogates import Curves
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.curves import ERROR_SCALES, scores_and_factors
from rise_py.engine.surrogates.noise import Noise

ERRORS = ("local", "global", "none")


class Data:
    """Observed outputs and their noise. NaN is a missing one."""

    def __init__(self, data: Any, noise: Any) -> None:
        values = as_numbers(data, "data").ravel()
        self.size, self.seen = len(values), ~np.isnan(values)
        if not self.seen.any() or np.isinf(values).any():
            raise ValueError("data must hold finite numbers, with NaN for any that are missing")
        self.values, self.noise = values[self.seen], Noise(noise, len(values), self.seen)
        self.constant = -0.5 * (len(self.values) * math.log(2 * math.pi) + self.noise.log_det)

    def log_likelihood(self, outputs: Any) -> float:
        """Given the simulator's true `outputs`."""
        return self.constant - 0.5 * float(np.sum(self.noise.whiten(np.ravel(outputs)[self.seen] - self.values) ** 2))


def _as_curves(surrogate: Surrogate) -> Curves:
    """A surrogate of one number is fitted again, as a curve of one point."""
    if not (isinstance(surrogate, Surrogate) and surrogate.is_fitted):
        raise TypeError("this needs a fitted surrogate of the simulator, as from fit(gp(lb, ub), X, Y)")
    if isinstance(surrogate, Curves):
        return surrogate
    design = replace(surrogate.design, y=surrogate.design.y[:, None])
    return Curves(family=surrogate, priors=surrogate.priors).fit_quietly(design)


class SurrogateLikelihood:
    """The data are normal around the prediction, with the noise's covariance plus the surrogate error's.

    The local error is a mixture over scales, as heavy-tailed as the held-out errors were. The prediction and its
    error lie in a few directions, so after one projection of the data nothing grows with the number of outputs.
    """

    def __init__(self, surrogate: Surrogate, data: Any, noise: Any, error: str = "local") -> None:
        check_choice("error", error, ERRORS)
        surrogate = _as_curves(surrogate)
        self._surrogate, self._error, observed = surrogate, error, Data(data, noise)
        if observed.size != len(surrogate.centre):
            raise ValueError(f"the surrogate has {len(surrogate.centre)} outputs, but the data have {observed.size}")
        if error != "none":
            given = as_numbers(noise, "noise")
            widened = given + np.diag(surrogate.scatter) if given.ndim == 2 else np.sqrt(given**2 + surrogate.scatter)
            observed = Data(data, widened)
        basis, spans = np.linalg.qr(observed.noise.whiten(surrogate.directions[:, observed.seen]).T)
        shapes, rest = np.vsplit(spans.T, [surrogate.modes])
        root = np.linalg.cholesky(np.eye(len(spans)) + (error != "none") * rest.T @ rest)
        gap = observed.noise.whiten(observed.values - surrogate.centre[observed.seen])
        self._shapes, self._data = np.linalg.solve(root, shapes.T).T, np.linalg.solve(root, gap @ basis)
        unexplained = float(np.sum((gap - basis @ (gap @ basis)) ** 2))
        self._constant = observed.constant - 0.5 * unexplained - np.log(root.diagonal()).sum()
        local = error == "local"
        self._scales = ERROR_SCALES if local else np.ones(1)
        self._log_weights = np.log(surrogate.scale_weights) if local else np.zeros(1)

    def at_rows(self, X: Array) -> Array:
        """The log likelihood at each row."""
        scores, factors = scores_and_factors(self._surrogate, X, local=self._error == "local")
        gaps = self._data - scores @ self._shapes
        if self._error == "none":
            return self._constant - 0.5 * np.sum(gaps**2, axis=1)
        spread = factors @ self._shapes
        variances, axes = np.linalg.eigh(spread @ spread.transpose(0, 2, 1))
        pulls = (gaps[:, None] @ spread.transpose(0, 2, 1) @ axes) ** 2
        squared = self._scales[:, None] ** 2
        growth = 1 + squared * np.maximum(variances[:, None], 0)
        costs = np.sum(gaps**2, axis=1)[:, None] + np.sum(np.log(growth) - squared * pulls / growth, axis=2)
        return self._constant + np.logaddexp.reduce(self._log_weights - 0.5 * costs, axis=1)

    def __call__(self, x: Array) -> float:
        return float(self.at_rows(x[None])[0]) if admitted(self._surrogate.priors, x[None])[0] else -math.inf
