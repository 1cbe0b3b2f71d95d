"""A proposal density built from draws."""

import numpy as np
import scipy
from scipy import special

from rise_py.common.types import Array
from rise_py.engine.samplers.tuning import square_root

_DEGREES = 4


class Cloud:
    """A t distribution on each of `draws`, shaped like its neighbours, and a few wide ones. It follows a ridge."""

    def __init__(self, draws: Array) -> None:
        self._template, self._free = draws[0], np.ptp(draws, axis=0) > 0
        points = np.unique(draws[:, self._free], axis=0)
        n, d = points.shape
        whole = np.atleast_2d(np.cov(points.T))
        white = np.linalg.solve(square_root(whole), points.T).T
        near = points[scipy.spatial.KDTree(white).query(white, min(n, 5 * d + d * d + 4))[1]]
        near -= near.mean(axis=1, keepdims=True)
        shapes = near.transpose(0, 2, 1) @ near / near.shape[1] + 1e-6 * whole
        shapes[::8] = 3 * whole
        self._centres, self._roots = points, np.linalg.cholesky(shapes)
        self._inverses, self._log_sizes = np.linalg.inv(self._roots), np.linalg.slogdet(self._roots)[1]

    def log_density(self, X: Array) -> Array:
        """Up to a constant."""
        gaps = self._inverses @ (X[:, self._free].T - self._centres[..., None])
        tails = 0.5 * (_DEGREES + gaps.shape[1]) * np.log1p(np.sum(gaps**2, axis=1) / _DEGREES)
        return np.asarray(special.logsumexp(-tails - self._log_sizes[:, None], axis=0))

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        chosen, X = rng.integers(len(self._centres), size=n), np.tile(self._template, (n, 1))
        steps = (self._roots[chosen] @ rng.standard_normal((n, self._centres.shape[1], 1)))[..., 0]
        X[:, self._free] = self._centres[chosen] + steps / np.sqrt(rng.chisquare(_DEGREES, (n, 1)) / _DEGREES)
        return X
