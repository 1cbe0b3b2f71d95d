"""Whether a Gaussian process's errors on held-out runs fit its own covariance (Bastos and O'Hagan 2009)."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
from scipy import linalg

from rise_py.common.options import accepts_pairs, whole_number
from rise_py.common.reports import Report, warn
from rise_py.common.types import Array, Indices, Seed
from rise_py.engine.evaluation import PENALTIES, Design
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.curves import Curves

if TYPE_CHECKING:
    import pandas as pd

MAX_RUNS = 3000
_DRAWS = 4000
_LEVELS = (0.025, 0.975)
# A conditional variance below this share of the largest variance is rounding.
_SINGULAR = 1e-13


def pivoted_cholesky(V: Array) -> tuple[Array, Indices]:
    """(C, order), with V[order][:, order] = C C' on its leading block. C is as large as the rank of V."""
    factor, pivots, rank, _ = linalg.lapack.dpstrf(V, tol=_SINGULAR * V.diagonal().max(), lower=True)
    return np.tril(factor[:rank, :rank]), pivots.astype(np.int64) - 1


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Report):
    """`rows` are the held-out runs that were judged, and `pivots` the same rows in pivoting order.

    `reference` is the distribution that the Mahalanobis distance has if the emulator is right.
    """

    rows: Indices
    y: Array
    mean: Array
    sd: Array
    pivots: Indices
    pivoted_errors: Array
    reference: Any
    against: dict[str, Array]

    @property
    def rmse(self) -> float:
        """The root mean squared error."""
        return math.sqrt(np.mean((self.y - self.mean) ** 2))

    @property
    def standardised_errors(self) -> Array:
        """Each error over its predicted sd."""
        return (self.y - self.mean) / self.sd

    @property
    def coverage(self) -> float:
        """The share of runs within 1.96 sd."""
        return float(np.mean(np.abs(self.standardised_errors) <= 1.96))

    @property
    def mahalanobis(self) -> float:
        """d' inv(V) d, for errors d with predicted covariance V."""
        return float(self.pivoted_errors @ self.pivoted_errors)

    @property
    def p_value(self) -> float:
        """Two-sided, of the Mahalanobis distance."""
        return float(2 * min(self.reference.cdf(self.mahalanobis), self.reference.sf(self.mahalanobis)))

    @property
    def verdict(self) -> str:
        """At the 5% level: "overconfident", "underconfident" or "sound"."""
        low, high = self.reference.ppf(_LEVELS)
        return "overconfident" if self.mahalanobis > high else "underconfident" if self.mahalanobis < low else "sound"

    @property
    def table(self) -> "pd.DataFrame":
        """Each check, with the range that a sound emulator keeps 19 times in 20."""
        import pandas as pd

        n, rank = len(self.y), len(self.pivots)
        outliers = int(np.sum(np.abs(self.pivoted_errors) > 1.96))
        rows = [
            ["Mahalanobis distance", self.mahalanobis, float(rank), *self.reference.ppf(_LEVELS)],
            ["share within 1.96 sd", self.coverage, 0.95, *scipy.stats.binom.ppf(_LEVELS, n, 0.95) / n],
            [
                "share of pivoted errors within 1.96",
                1 - outliers / rank,
                0.95,
                *scipy.stats.binom.ppf(_LEVELS, rank, 0.95) / rank,
            ],
        ]
        return pd.DataFrame(rows, columns=["check", "found", "expected", "low", "high"])

    def _title(self) -> str:
        return f"Validation on {len(self.y)} held-out runs: rmse {self.rmse:.4g}"

    def _format(self, number: float) -> str:
        return f"{number:.4g}"

    def _notes(self) -> list[str]:
        if self.verdict == "sound":
            return ["Taken together, the errors are as large as the emulator's covariance says."]
        first, last = np.array_split(self.pivoted_errors**2, 2)
        early = not len(last) or (first.mean() > last.mean()) == (self.verdict == "overconfident")
        cause = "early, which points to the variance" if early else "late, which points to the length scales or kernel"
        return [
            f"Taken together, the errors show that the emulator is {self.verdict}. Pivoted errors stray most {cause}."
        ]

    def plot(self) -> Any:
        """The standardised errors, the pivoted ones, their quantiles, and the distance against its reference."""
        from rise_py.plots.validation import plot_validation

        against = {"Prediction": self.mean, **self.against}
        return plot_validation(against, self.standardised_errors, self.pivoted_errors, self.mahalanobis, self.reference)


@accepts_pairs
def validate(
    s: Surrogate, X: Any, y: Any = None, *, mode: int | None = None, penalty: Any = PENALTIES, rng: Seed = 0
) -> Validation:
    """Judge a `gp` or a `hierarchical` emulator on held-out runs `X` and `y`, or on a `Design`.

    For curves, `mode` says which principal component's GP to judge, from 0.
    """
    if not (isinstance(s, Surrogate) and hasattr(s.family if isinstance(s, Curves) else s, "error_terms")):
        raise TypeError("validate takes a gp or a hierarchical emulator; judge others with holdout_r2")
    runs = Design.given(X, y, s.priors, penalty)
    if len(runs) > MAX_RUNS:
        raise ValueError(f"validate takes at most {MAX_RUNS:,} runs, not {len(runs):,}; some tens tell most")
    if runs.y.shape[1:] != s.design.y.shape[1:]:
        raise ValueError(f"each run needs {s.design.y[0].size} values, as in the design; y has shape {runs.y.shape}")
    runs.check_held_out(s.design)
    if runs.failures:
        warn(f"{runs.failures}. They are left out of the validation")
    rows = np.flatnonzero(runs.valid)
    one, truth = _one_output(s, runs.y[rows], mode)
    terms = one.error_terms(runs.X[rows])
    V = np.sum([covariance for covariance, _ in terms], axis=0)
    kept = np.flatnonzero(V.diagonal() > 0)  # a difference is known at the off values
    if not len(kept):
        raise ValueError("no held-out run has an uncertain prediction, so there is nothing to judge")
    rows, truth, V = rows[kept], truth[kept], V[np.ix_(kept, kept)]
    mean = np.atleast_1d(one.predict(runs.X[rows]))
    C, order = pivoted_cholesky(V)
    order = order[: len(C)]
    pivoted = linalg.solve_triangular(C, (truth - mean)[order], lower=True)
    blocks = [(covariance[np.ix_(kept[order], kept[order])], dof) for covariance, dof in terms]
    reference = _reference(C, [(block, dof) for block, dof in blocks if block.any()], np.random.default_rng(rng))
    against = one.gates(runs.X[rows]) if hasattr(one, "gates") else {}
    return Validation(rows, truth, mean, np.sqrt(V.diagonal()), rows[order], pivoted, reference, against)


def _one_output(s: Surrogate, y: Array, mode: int | None) -> tuple[Any, Array]:
    if not isinstance(s, Curves):
        if mode is not None:
            raise TypeError("mode is for an emulator of curves; this one has one output")
        return s, y
    if (k := whole_number("mode", mode or 0)) >= s.modes:
        raise ValueError(f"mode runs from 0 to {s.modes - 1}; got {k}")
    return s._parts[k], (y - s.centre) @ (s.shapes[k] / s._units**2)


def _reference(C: Array, terms: list[tuple[Array, float]], rng: np.random.Generator) -> Any:
    """The distribution of |inv(C) d|^2, where d is a sum of Student-t terms. For one term it is a scaled F."""
    rank = len(C)
    if len(terms) == 1:
        dof = terms[0][1]
        return scipy.stats.f(rank, dof, scale=rank * (dof - 2) / dof)
    white = np.zeros((rank, _DRAWS))
    for covariance, dof in terms:
        half = linalg.solve_triangular(C, covariance, lower=True)
        sizes, axes = np.linalg.eigh(linalg.solve_triangular(C, half.T, lower=True))
        normals = axes * np.sqrt(sizes.clip(0, 1)) @ rng.standard_normal(white.shape)
        white += normals * np.sqrt((dof - 2) / rng.chisquare(dof, _DRAWS))
    distances = np.sum(white**2, axis=0)
    edges = np.quantile(distances, np.linspace(0, 1, 401))
    return scipy.stats.rv_histogram((np.ones(400), edges), density=False)
