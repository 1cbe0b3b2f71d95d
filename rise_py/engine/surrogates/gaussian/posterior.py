"""A trained Gaussian process on its target's own scale, with an sd that held-out points have set."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.surrogates.diagnostics import Diagnostics
from rise_py.engine.surrogates.gaussian.process import Process
from rise_py.engine.surrogates.gaussian.training import Form, train

_PATHS = 200


@dataclass(frozen=True, eq=False)
class Posterior:
    """Points are rows of standardised coordinates. `widening` multiplies every sd."""

    process: Process
    widening: float
    is_flat: bool
    diagnostics: Diagnostics

    @classmethod
    def fitted(
        cls, T: Array, y: Array, form: Form, weights: Array | None = None, noisiness: Array | None = None
    ) -> "Posterior":
        process, held_out, sd, is_flat = train(T, y, form, noisiness)
        widening = _widening(np.abs(y - held_out) / sd, weights)
        fitted, count = process.hyper.warp.inverse(process.mean(T)), int(np.isfinite(process.hyper.values).sum()) + 2
        return cls(process, widening, is_flat, Diagnostics(y, fitted, held_out, count, widening * sd, weights))

    @property
    def dof(self) -> int:
        """Of the Student-t errors. Only the constant takes one, as the trend is part of the covariance."""
        return len(self.process.y) - 1

    def mean(self, T: Array) -> Array:
        return self.process.hyper.warp.inverse(self.process.mean(T))

    def sd(self, T: Array) -> Array:
        return self.widening * self.process.hyper.warp.spread(self.process.mean(T), self.process.sd(T))

    def linearised_covariance(self, T: Array) -> Array:
        """Of what further runs could reveal: without the noise, and through the warp's slope at the mean."""
        stretch = self.widening * self.process.hyper.warp.stretch(self.process.mean(T))
        return self.process.covariance(T) * stretch * stretch[:, None]

    def covariance(self, T: Array) -> Array:
        """Of the errors. Its diagonal is the square of `sd`."""
        process = self.process
        covariance = process.covariance(T)
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0) + process.variance * process.noise)
        stretch = self.sd(T) / np.sqrt(covariance.diagonal())
        return covariance * stretch * stretch[:, None]

    def gradient(self, T: Array) -> Array:
        return self.process.hyper.warp.stretch(self.process.mean(T))[:, None] * self.process.gradient(T)

    def paths(self, nodes: Array, rng: np.random.Generator) -> Callable[[Array], Array]:
        """A function giving posterior draws, a column each."""
        drawn, warp = self.process.paths(nodes, _PATHS, rng), self.process.hyper.warp

        def on_own_scale(T: Array) -> Array:
            centre = self.process.mean(T)[:, None]
            return warp.inverse(centre) + self.widening * warp.stretch(centre) * (drawn(T) - centre)

        return on_own_scale


def _widening(errors: Array, weights: Array | None) -> float:
    """The factor on the sd that makes 95% intervals hold 95% of new points, from standardised held-out errors."""
    n = len(errors) if weights is None else 1 / np.sum(weights**2)
    level = min(0.95 * (n + 1) / n, 1.0)
    return max(float(np.quantile(errors, level, weights=weights, method="inverted_cdf")) / 1.96, 0.5)
