"""Polynomial chaos expansions."""

import contextlib
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from rise_py.common.options import accepts_pairs, whole_number
from rise_py.common.types import Array, Indices
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.diagnostics import choose_by_validation
from rise_py.engine.surrogates.least_squares import LeastSquares, Undetermined, least_squares
from rise_py.engine.surrogates.terms import multi_indices
from rise_py.priors import as_prior

MAX_ORDER = 30
MAX_MATRIX_CELLS = 400_000_000


class pce(Surrogate):
    """A sum of products of polynomials, orthonormal under the prior, fitted by least squares.

    The inputs are uniform on [lb, ub], or follow `priors` within those bounds. `order` is the largest total
    degree. A `qnorm` below 1 drops high-order interactions and keeps each input's own terms.
    """

    @accepts_pairs
    def __init__(
        self,
        lb: Any = None,
        ub: Any = None,
        *,
        order: int = 2,
        qnorm: float = 1.0,
        priors: Any = None,
        names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(as_prior(lb, ub, priors, names))
        self.order = whole_number("order", order, minimum=1)
        if self.order > MAX_ORDER:
            raise ValueError(f"order is limited to {MAX_ORDER}; got {order}")
        if not (isinstance(qnorm, numbers.Real) and 0 < qnorm <= 1):
            raise ValueError(f"qnorm must be above 0 and at most 1; got {qnorm!r}")
        self.qnorm: float = float(qnorm)
        free = self._inputs.free
        degrees = multi_indices(int(free.sum()), self.order, self.qnorm)
        self.terms: Indices = np.zeros((len(degrees), len(free)), dtype=np.int64)
        self.terms[:, free] = degrees

    @property
    def coefficients(self) -> Array:
        """One for each row of `terms`, which gives the term's degree in each input."""
        self._fitted()
        return self._coefficients.copy()

    @property
    def coordinates(self) -> list[str]:
        """What the expansion is a polynomial in: a parameter, or a function of one with a heavy-tailed prior."""
        self._fitted()
        return self._basis.inputs.labels

    def design_size(self, oversampling: float) -> int:
        return math.ceil(oversampling * len(self.terms))

    def check_size(self, n: int) -> None:
        p = len(self.terms)
        if n < p:
            raise ValueError(f"{n} points cannot fit {p} terms; use about {3 * p} points, or lower order or qnorm")
        if n * p > MAX_MATRIX_CELLS:
            raise ValueError(f"{n:,} points times {p:,} terms pass the limit of {MAX_MATRIX_CELLS:,}; use fewer")

    def _train(self, X: Array, y: Array) -> tuple[Array, Array, int]:
        from rise_py.engine.surrogates.basis import Basis

        level = y.mean()  # taken out, so that a large constant costs no digits
        centred = y - level
        first, *others = (Basis(inputs, self.terms) for inputs in self._inputs.alternatives())
        candidates = [(first, least_squares(first.matrix(X), centred))]
        for basis in others:
            with contextlib.suppress(Undetermined):
                fit = least_squares(basis.matrix(X), centred)
                if _keeps_to_the_data(fit, centred):
                    candidates.append((basis, fit))
        best, held_out = choose_by_validation(centred, [fit.held_out for _, fit in candidates])
        self._basis, fit = candidates[best]
        self._coefficients = fit.coefficients
        self._coefficients[0] += level
        return fit.fitted + level, held_out + level, len(self.terms)

    def _mean(self, points: Array) -> Any:
        return self._basis.combine(points, self._coefficients)

    def _sd(self, points: Array) -> Any:
        """One figure for all points: the leave-one-out error."""
        return self.diagnostics.rmse if points.ndim == 1 else np.full(len(points), self.diagnostics.rmse)

    def _variances(self) -> tuple[Array, Array, float]:
        starts = [columns[0] for columns in self.priors.groups.values()]
        involved = np.add.reduceat(self.terms[1:], starts, axis=1) > 0
        squares = self._coefficients[1:] ** 2
        return (squares * (involved.sum(axis=1) == 1)) @ involved, squares @ involved, float(squares.sum())

    def _describe(self) -> str:
        truncation = "" if self.qnorm == 1 else f", qnorm {self.qnorm:g}"
        return f"Polynomial chaos of order {self.order}{truncation} in {len(self._names)} parameters"


def _keeps_to_the_data(fit: LeastSquares, centred: Array) -> bool:
    """False where an inexact fit puts most of its variance in tails that the design has not seen."""
    seen = np.mean(centred**2)
    return bool(np.sum(fit.coefficients[1:] ** 2) < 3 * seen or np.mean((centred - fit.held_out) ** 2) < 1e-16 * seen)
