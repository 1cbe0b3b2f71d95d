"""Delayed acceptance behind a posterior that is cheap for many points at once."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import spatial, special

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density
from rise_py.engine.samplers.contract import Sampler, Walker, in_blocks, log_uniforms
from rise_py.engine.samplers.tuning import square_root

_SCREENED_STEPS = 12
_DEGREES = 4


class Cloud:
    """A t distribution on each of `draws`, shaped like its neighbours, and a few wide ones. It follows a ridge."""

    def __init__(self, draws: Array, free: Any) -> None:
        self._template, self._free = draws[0], free
        points = np.unique(draws[:, free], axis=0)
        n, d = points.shape
        whole = np.atleast_2d(np.cov(points.T))
        white = np.linalg.solve(square_root(whole), points.T).T
        near = points[spatial.KDTree(white).query(white, min(n, 5 * d + d * d + 4))[1]]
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


class _Guided(Walker):
    """Several independence steps on the screen make one reversible proposal (Liu 2001), which the target judges."""

    def __init__(self, density: Density, f: float, offers: Iterator[Any], start: Any, rng: np.random.Generator) -> None:
        self.density, self.f, self._offers, self._drops = density, f, offers, log_uniforms(rng)
        self.x, self._height, self._odds = start

    def step(self) -> bool:
        y, height, odds = self.x, self._height, self._odds
        for _ in range(_SCREENED_STEPS):
            offer = next(self._offers)
            if offer[2] - odds > next(self._drops):
                y, height, odds = offer
        if y is self.x:
            return False
        self.screened += 1
        value = self.density(y)
        if not value - self.f - (height - self._height) > next(self._drops):
            return False
        self.confirmed += 1
        self.x, self.f, self._height, self._odds = y, value, height, odds
        return True


class guided(Sampler):
    """`screen` is a log density that takes rows. `x0` holds many draws from it; the first few start the chains."""

    def __init__(self, *args: Any, screen: Callable[[Array], Array], **options: Any) -> None:
        super().__init__(*args, **options)
        self._screen, self._cloud = screen, Cloud(self.starts, np.ptp(self.starts, axis=0) > 0)

    def _default_burnin(self, tuning: bool) -> int:
        return 25

    def _assess(self, X: Array) -> Iterator[Any]:
        heights = self._screen(X)
        return zip(X, heights, heights - self._cloud.log_density(X))

    def _walker(self, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> Walker:
        density, offers = self.density.fresh(), in_blocks(lambda n: self._assess(self._cloud.draw(n, rng)))
        return _Guided(density, density.at_start(x0, self.names), offers, next(self._assess(x0[None])), rng)
