"""How well a surrogate predicts points that it was not fitted to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from rise_py.common.types import Array, Mask


def is_constant(y: Array) -> bool:
    """Whether `y` varies by no more than rounding does."""
    return bool(np.ptp(y, axis=0).max() <= 8 * np.finfo(float).eps * np.abs(y).max())


def r_squared(y: Array, predicted: Array, weights: Array | None = None) -> float:
    """1 less the mean squared error over the variance, summed over outputs. NaN for a constant `y`."""
    if is_constant(y):
        return math.nan
    scale = np.ptp(y)  # keeps the squares of very large or small values in range
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights
    with np.errstate(all="ignore"):
        return float(
            1 - np.sum(shares @ ((y - predicted) / scale) ** 2) / np.sum(shares @ ((y - shares @ y) / scale) ** 2)
        )


def folds(n: int, count: int = 5) -> list[Mask]:
    """The rows that each fold holds out. They are shuffled, in case the user's rows are sorted."""
    labels = np.random.default_rng(0).permutation(n) % count
    return [labels == fold for fold in range(min(count, n))]


def rank_correlation(y: Array, predicted: Array) -> float:
    """Spearman's; NaN where it is undefined."""
    if not np.isfinite(predicted).all() or is_constant(y) or is_constant(predicted):
        return math.nan
    if y.ndim == 2:  # within each output, and averaged over them
        ranks, guessed = (scipy.stats.rankdata(values, axis=0) - (len(y) + 1) / 2 for values in (y, predicted))
        return float(np.vdot(ranks, guessed) / np.linalg.norm(ranks) / np.linalg.norm(guessed))
    return float(scipy.stats.spearmanr(y, predicted).statistic)


def choose_by_validation(y: Array, held_out: Sequence[Array], weights: Array | None = None) -> tuple[int, Array]:
    """The candidate whose held-out predictions are best, and held-out predictions that allow for the choice.

    Each row is predicted by the candidate that is best on the other rows.
    """
    if len(held_out) == 1:
        return 0, held_out[0]
    predictions = np.array(held_out)
    squares = np.nan_to_num((predictions - y) ** 2, nan=np.finfo(float).max / (2 * len(y)))
    squares *= 1.0 if weights is None else weights
    totals = squares.sum(axis=1, keepdims=True)
    return int(totals.argmin()), predictions[(totals - squares).argmin(axis=0), np.arange(len(y))]


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """`fitted` and `held_out` predict each of the values `y`, with and without its own row in the fit.

    `P` counts the fitted terms or hyperparameters. `note` says why a figure is undefined (NaN), if one is.
    `weights`, for an adaptive design, are the shares of the prior that the rows stand for.

    Where rare extreme values decide the error, a design seldom holds one. A family that models its error adds
    them in `modelled_rmse`, and in the target's `modelled_variance`. They can make Q2 worse, and never better.
    """

    y: Array
    fitted: Array
    held_out: Array
    P: int
    pointwise_sd: Array | None = None
    weights: Array | None = None
    failed: int = 0
    modelled_rmse: float = 0.0
    modelled_variance: float = 0.0

    @property
    def N(self) -> int:
        """The number of points fitted."""
        return len(self.y)

    @cached_property
    def R2(self) -> float:
        """The share of variance that the fit reproduces on its own points. It always flatters."""
        return r_squared(self.y, self.fitted)

    @cached_property
    def Q2(self) -> float:
        """The share of variance that the fit is expected to explain on new points."""
        held_out = r_squared(self.y, self.held_out, self.weights)
        if self.modelled_variance > 0:
            return min(held_out, 1 - self.modelled_rmse**2 / self.modelled_variance)
        return held_out

    @cached_property
    def rmse(self) -> float:
        """The root mean squared error to expect on new points."""
        return max(self._held_out_rmse, self.modelled_rmse)

    @property
    def _held_out_rmse(self) -> float:
        return float(np.sqrt(np.average((self.y - self.held_out) ** 2, axis=0, weights=self.weights).mean()))

    def with_extremes(self, mean: Array, sd: Array, shares: Array) -> "Diagnostics":
        """Given predictions beyond the range of `y`, and the share of the prior that each stands for."""
        centre = np.average(self.y, weights=self.weights)
        seen, missed = np.average((self.y - centre) ** 2, weights=self.weights), float(shares @ sd**2)
        variance = float(seen + shares @ (mean - centre) ** 2) + missed
        return replace(self, modelled_rmse=math.sqrt(self.rmse**2 + missed), modelled_variance=variance)

    @cached_property
    def spearman(self) -> float:
        """The rank correlation of held-out predictions with the truth, which a few extreme values cannot sway."""
        if self.weights is None:
            return rank_correlation(self.y, self.held_out)
        rows = np.repeat(np.arange(self.N), np.rint(20 * self.N * self.weights).astype(int))
        return rank_correlation(self.y[rows], self.held_out[rows])

    @property
    def standardised_errors(self) -> Array:
        """Each held-out error over its predicted sd."""
        sd = self.rmse if self.pointwise_sd is None else self.pointwise_sd
        return (self.y - self.held_out) / np.maximum(sd, np.finfo(float).tiny)

    @property
    def note(self) -> str:
        """Why Q2 is undefined, or nothing."""
        if is_constant(self.y):
            return "the target is constant, so it has no variance to explain"
        if np.isnan(self.held_out).any():
            return f"some of the {self.N} points cannot be left out without leaving a term undetermined; add points"
        return ""

    def __repr__(self) -> str:
        return (
            f"Q2 {self.Q2:.4f}, Spearman {self.spearman:.4f} and rmse {self.rmse:.4g} on held-out points; "
            f"R2 {self.R2:.4f}; N {self.N}, P {self.P}"
            + (f"; {self.failed} failed" if self.failed else "")
            + "\nQ2 and rmse allow for extreme values that the design missed" * (self.rmse > 1.1 * self._held_out_rmse)
            + (f"\nQ2 is undefined: {self.note}" if self.note else "")
        )
