"""The Gaussian-process surrogate."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from rise_py.common.options import accepts_pairs, check_choice, flag, whole_number
from rise_py.common.points import as_rows
from rise_py.common.types import Array, Mask, Seed
from rise_py.engine.evaluation import Design
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.designs import points_for_adaptive_fit
from rise_py.engine.surrogates.diagnostics import Diagnostics, is_constant
from rise_py.engine.surrogates.indices import Variances
from rise_py.engine.surrogates.pick_freeze import pick_freeze
from rise_py.priors import as_prior

MAX_POINTS = 10_000
_FEWEST_POINTS = 4
_KERNELS = {"matern52": 2.5, "squared_exponential": math.inf, "matern32": 1.5}
_PATHS = 200
_POINTS_PER_INPUT_TO_WARP_MODES = 25


class gp(Surrogate):
    """A Gaussian process, whose sd varies from point to point.

    The inputs are uniform on [lb, ub], or follow `priors` within those bounds. `kernel` is
    "squared_exponential", "matern52", "matern32", or "auto" to let the evidence choose between the first two.
    `trend` is "constant", "linear" or "quadratic"; the evidence shrinks it. With `warp`, a skewed target is
    fitted on a log-like scale. The marginal likelihood is maximised from 1 + `restarts` starts.
    """

    @accepts_pairs
    def __init__(
        self,
        lb: Any = None,
        ub: Any = None,
        *,
        kernel: str = "auto",
        trend: str = "quadratic",
        warp: bool = True,
        restarts: int = 2,
        priors: Any = None,
        names: Sequence[str] | None = None,
    ) -> None:
        check_choice("kernel", kernel, ["auto", *_KERNELS])
        check_choice("trend", trend, ["constant", "linear", "quadratic"])
        settings = {"warp": flag("warp", warp), "restarts": whole_number("restarts", restarts)}
        super().__init__(as_prior(lb, ub, priors, names), kernel=kernel, trend=trend, **settings)

    @property
    def kernel(self) -> str:
        """The kernel asked for or, once fitted, the one in use."""
        if not self.is_fitted:
            return self.settings["kernel"]
        return next(name for name, smoothness in _KERNELS.items() if smoothness == self._process.hyper.smoothness)

    @property
    def length_scales(self) -> dict[str, float]:
        """In prior standard deviations of each coordinate. A short one marks a parameter that matters."""
        self._fitted()
        return dict(zip(self.inputs.labels, self._metric[0].tolist()))

    @property
    def nugget(self) -> float:
        """The fitted noise variance: in the target's units at the design's median value."""
        warp = self._process.hyper.warp
        return float(self._process.variance * self._process.noise * warp.stretch(np.median(self._process.w)) ** 2)

    def design_size(self, oversampling: float) -> int:
        return points_for_adaptive_fit(int(self.inputs.free.sum()), oversampling)

    def check_size(self, n: int) -> None:
        if not _FEWEST_POINTS <= n <= MAX_POINTS:
            remedy = "use more" if n < _FEWEST_POINTS else "use fewer, or a pce"
            raise ValueError(f"a gp takes {_FEWEST_POINTS} to {MAX_POINTS:,} points, not {n:,}; {remedy}")

    def fit_columns(self, designs: list[Design]) -> list[Self]:
        # On few points a warp fits one end of a mode's scores closely, and loses more at the other.
        few = len(designs[0]) < _POINTS_PER_INPUT_TO_WARP_MODES * self.inputs.free.sum()
        settings: dict[str, Any] = self.settings | {"warp": self.settings["warp"] and not few}
        blank = type(self)(priors=self.priors, **settings)
        return [blank.fit_quietly(design) for design in designs]

    def _train(self, X: Array, y: Array, weights: Array | None) -> Diagnostics:
        from rise_py.engine.surrogates.gaussian.training import Form, train
        from rise_py.engine.surrogates.kernels.covariance import sum_at_point

        kernel, trend, warp, restarts = (self.settings[key] for key in ("kernel", "trend", "warp", "restarts"))
        smoothnesses = [2.5, math.inf] if kernel == "auto" else [_KERNELS[kernel]]
        process, held_out, sd, self._is_flat = train(self.inputs(X), y, Form(smoothnesses, trend, warp, restarts))
        self._process, self._metric, self._warp = process, process.hyper.metric, process.hyper.warp
        self._sum_at_point = sum_at_point
        self._widening = _widening(np.abs(y - held_out) / sd, weights)
        count = int(np.isfinite(process.hyper.values).sum()) + 2
        return Diagnostics(y, self._mean(X), held_out, count, self._widening * sd, weights)

    def _cautions(self) -> list[str]:
        flat = "the gp found no pattern that predicts held-out points, so its fit is flat; add points"
        return super()._cautions() + [flat] * (self._is_flat and not is_constant(self.diagnostics.y))

    def _mean(self, points: Array) -> Any:
        process = self._process
        if points.ndim == 2:
            return self._warp.inverse(process.mean(self.inputs(points)))
        factors, shape = self.priors.to_factors(points), process.hyper.shape
        total = self._sum_at_point(factors, self.inputs.maps, self._metric, process.anchors, shape, process.weights)
        return self._warp.inverse(process.level + total)

    def _sd(self, X: Array) -> Array:
        T = self.inputs(X)
        return self._widening * self._warp.spread(self._process.mean(T), self._process.sd(T))

    def error_covariance(self, X: Array) -> Array:
        T = self.inputs(X)
        stretch = self._widening * self._warp.stretch(self._process.mean(T))
        return self._process.covariance(T) * stretch * stretch[:, None]

    def gradient(self, X: Any) -> Array:
        self._fitted()
        X = as_rows(X, self._names)
        T = self.inputs(X)
        stretch = self._warp.stretch(self._process.mean(T))
        return stretch[:, None] * self._process.gradient(T) * self.inputs.slopes(X)

    def variances(self, subsets: Mask, rng: Seed) -> Variances:
        process, generator = self._process, np.random.default_rng(rng)
        if self._is_flat:
            return Variances(np.zeros(2 * len(subsets) + 1), lambda: np.zeros((1, 2 * len(subsets) + 1)))
        warp = self._warp

        def paths() -> Callable[[Array], Array]:
            drawn = process.paths(self.inputs(self.priors.sample(400, generator)), _PATHS, generator)

            def on_own_scale(T: Array) -> Array:
                centre = process.mean(T)[:, None]
                return warp.inverse(centre) + self._widening * warp.stretch(centre) * (drawn(T) - centre)

            return on_own_scale

        return pick_freeze(lambda T: warp.inverse(process.mean(T)), paths, self.inputs, subsets, generator)

    def describe(self) -> str:
        warped = ", warped output" if self.is_fitted and self._warp.bend > 0.1 else ""
        return (
            f"Gaussian process ({self.kernel} kernel, {self.settings['trend']} trend{warped}) "
            f"in {len(self._names)} parameters"
        )


def _widening(errors: Array, weights: Array | None) -> float:
    """The factor on the sd that makes 95% intervals hold 95% of new points, from standardised held-out errors."""
    n = len(errors) if weights is None else 1 / np.sum(weights**2)
    level = min(0.95 * (n + 1) / n, 1.0)
    return max(float(np.quantile(errors, level, weights=weights, method="inverted_cdf")) / 1.96, 0.5)
