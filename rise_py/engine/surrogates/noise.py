"""The covariance of measurement noise, as users give it."""

from typing import Any

import numpy as np

from rise_py.common.points import as_numbers
from rise_py.common.types import Array, Mask


class Noise:
    """From one sd, an sd for each of `outputs`, or a covariance matrix. Only the outputs `seen` count."""

    def __init__(self, noise: Any, outputs: int, seen: Mask | slice = slice(None)) -> None:
        given = as_numbers(noise, "noise")
        if given.shape not in ((), (outputs,), (outputs, outputs)):
            raise ValueError(f"noise must be an sd, {outputs} of them, or a covariance matrix; got shape {given.shape}")
        sizes = given.diagonal() if given.ndim == 2 else np.resize(given, outputs)
        if not np.all((sizes > 0) & np.isfinite(sizes)):
            raise ValueError("the noise of every output must be positive and finite")
        self.sd = (np.sqrt(sizes) if given.ndim == 2 else sizes)[seen]
        self._root = self._inverse = None
        if given.ndim == 2:
            try:
                self._root = np.linalg.cholesky(given[seen][:, seen])
            except np.linalg.LinAlgError:
                raise ValueError("the noise covariance is not positive definite") from None
            self._inverse = np.linalg.inv(self._root)
        self.log_det = 2 * float(np.log(self.sd if self._root is None else self._root.diagonal()).sum())

    def whiten(self, rows: Array) -> Array:
        """Rows of outputs in units in which the noise is standard normal."""
        return rows / self.sd if self._inverse is None else rows @ self._inverse.T

    def draw(self, rng: np.random.Generator) -> Array:
        normals = rng.standard_normal(len(self.sd))
        return self.sd * normals if self._root is None else self._root @ normals
