"""Polynomial chaos expansions."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from rise_py.common.options import accepts_pairs, whole_number
from rise_py.common.types import Array, Indices
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.least_squares import least_squares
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
        self.qnorm = qnorm
        free = self._inputs.free
        degrees = multi_indices(int(free.sum()), self.order, qnorm)
        self.terms: Indices = np.zeros((len(degrees), len(free)), dtype=np.int64)
        self.terms[:, free] = degrees

    @property
    def coefficients(self) -> Array:
        """One for each row of `terms`, which gives the term's degree in each input."""
        self._fitted()
        return self._coefficients.copy()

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

        self._basis = Basis(self._inputs, self.terms)
        level = y.mean()  # taken out, so that a large constant costs no digits
        self._coefficients, fitted, held_out = least_squares(self._basis.matrix(X), y - level)
        self._coefficients[0] += level
        return fitted + level, held_out + level, len(self.terms)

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
