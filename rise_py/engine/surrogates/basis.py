"""Polynomials that are orthonormal under the prior as it is sampled, bounds included."""

import math
from typing import Any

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

    def gradient(self, X: Array, coefficients: Array) -> Array:
        """Of the expansion by each coordinate, at the rows of `X`."""
        t = self.inputs(X).T
        d, order, _ = self.recurrence.shape
        values, slopes = np.zeros((2, order + 2, d, len(X)))
        values[1] = 1.0
        for k, (a, b, c) in enumerate(self.recurrence.transpose(1, 2, 0)[..., None], start=1):
            values[k + 1] = (a * t - b) * values[k] - c * values[k - 1]
            slopes[k + 1] = a * values[k] + (a * t - b) * slopes[k] - c * slopes[k - 1]
        gradient = np.zeros((d, len(X)))
        for term, coefficient in zip(self.terms, coefficients):
            (involved,) = term.nonzero()
            for j in involved:
                others = involved[involved != j]
                gradient[j] += coefficient * slopes[term[j] + 1, j] * values[term[others] + 1, others].prod(axis=0)
        return gradient.T

    def to_chaospy(self, coefficients: Array) -> Any:
        """The expansion as a polynomial in the variables that `inputs.labels` names."""
        try:
            import chaospy
        except ImportError:
            raise ImportError("this needs chaospy; install it with: pip install chaospy") from None
        variables = chaospy.variable(len(self.recurrence), asarray=True)
        univariate = []
        for q, (_, slope, offset), steps in zip(variables, self.inputs.formulas(), self.recurrence):
            family = [0 * q, 0 * q + 1.0]
            for a, b, c in steps:
                family.append((a * (slope * q + offset) - b) * family[-1] - c * family[-2])
            univariate.append(family[1:])
        products = (math.prod(univariate[j][term[j]] for j in np.flatnonzero(term)) for term in self.terms)
        return sum((float(weight) * product for weight, product in zip(coefficients, products)), 0 * variables[0])

    def combine(self, points: Array, coefficients: Array) -> Array | float:
        """The expansion at one point or at each row."""
        values = self.inputs.priors.to_factors(points)
        if points.ndim == 1:
            return polynomials.sum_at_point(values, self.inputs.maps, self.recurrence, self._factors, coefficients)
        return polynomials.sum_of_terms(values, self.inputs.maps, self.recurrence, self._factors, coefficients)
