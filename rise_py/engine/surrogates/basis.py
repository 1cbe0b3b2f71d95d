"""Polynomials that are orthonormal under the prior as it is sampled, bounds included."""

import numpy as np

from rise_py.common.types import Array, Indices
from rise_py.engine.surrogates.inputs import Inputs
from rise_py.engine.surrogates.kernels import polynomials


def recurrence(nodes: Array, weights: Array, order: int) -> Array:
    """Stieltjes' procedure for each column of `nodes`: (a, b, c) in p[k+1] = (a t - b) p[k] - c p[k-1].

    The result has shape (inputs, order, 3). An input that never varies has p = 0 beyond the constant.
    """
    coefficients = np.empty((nodes.shape[1], order, 3))
    previous, current, size = np.zeros_like(nodes), np.ones_like(nodes), np.zeros(nodes.shape[1])
    for k in range(order):
        centre = weights @ (nodes * current**2)
        following = (nodes - centre) * current - size * previous
        next_size = np.sqrt(weights @ following**2)
        scale = 1 / np.where(next_size > 0, next_size, np.inf)
        coefficients[:, k] = np.array([scale, centre * scale, size * scale]).T
        previous, current, size = current, following * scale, next_size
    return coefficients


class Basis:
    """Products of univariate polynomials, one for each row of `terms`, which gives the degrees."""

    def __init__(self, inputs: Inputs, terms: Indices) -> None:
        self.inputs, self.terms = inputs, terms
        order = max(int(terms.max()), 1)
        self.recurrence = recurrence(*inputs.quadrature, order)
        # Each term as its few factors: rows of a table of the univariate polynomials, whose row 0 is 1.
        rows = np.where(terms > 0, np.arange(terms.shape[1]) * order + terms, 0)
        width = max(int(np.count_nonzero(terms, axis=1).max()), 2)
        padded = np.concatenate([rows, np.zeros_like(rows[:, :1])], axis=1)
        self._factors = np.ascontiguousarray(np.sort(padded, axis=1)[:, : -width - 1 : -1], dtype=np.uint32)

    def matrix(self, X: Array) -> Array:
        """Every term at every row of `X`, in Fortran order."""
        values = self.inputs.priors.to_factors(X)
        return polynomials.each_term(values, self.inputs.maps, self.recurrence, self._factors).T

    def combine(self, points: Array, coefficients: Array) -> Array | float:
        """The expansion at one point or at each row."""
        values = self.inputs.priors.to_factors(points)
        if points.ndim == 1:
            return polynomials.sum_at_point(values, self.inputs.maps, self.recurrence, self._factors, coefficients)
        return polynomials.sum_of_terms(values, self.inputs.maps, self.recurrence, self._factors, coefficients)
