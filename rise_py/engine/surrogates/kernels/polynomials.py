"""Products of orthonormal polynomials, for a block of points at a time so that the work stays in cache."""

import numpy as np
from numpy.typing import NDArray

from rise_py.common.jit import inner_kernel, kernel
from rise_py.common.types import Array
from rise_py.engine.surrogates.kernels.coordinates import coordinate

Factors = NDArray[np.uint32]

_BLOCK = 128
_BASIS = "f8[:,::1], f8[:,:,::1], u4[:,::1]"


@inner_kernel("void(f8[:,::1], f8[:,::1], f8[:,::1], f8[:,:,::1])", fastmath={"contract"})
def _tabulate(table: Array, X: Array, maps: Array, recurrence: Array) -> None:
    """Row 0 is 1 and row j * order + k is input j's polynomial of degree k. The last row is scratch."""
    n, d = X.shape
    order, t = recurrence.shape[1], len(table) - 1
    for i in range(n):
        table[0, i] = 1.0
    for j in range(d):
        for i in range(n):
            table[t, i] = coordinate(X[i, j], maps, j)
        previous = current = 0
        for k in range(order):
            a, b, c, row = recurrence[j, k, 0], recurrence[j, k, 1], recurrence[j, k, 2], j * order + k + 1
            for i in range(n):
                table[row, i] = (a * table[t, i] - b) * table[current, i] - c * table[previous, i]
            previous, current = current, row


@inner_kernel("void(f8[::1], f8, f8[:,::1], u4[:,::1], i8)", forceinline=True, fastmath={"contract"})
def _add_term(out: Array, weight: float, table: Array, factors: Factors, term: int) -> None:
    n, first, second = len(out), factors[term, 0], factors[term, 1]
    for k in range(2, factors.shape[1]):
        if factors[term, k] == 0:
            break
        for i in range(n):
            table[len(table) - 1, i] = table[second, i] * table[factors[term, k], i]
        second = np.uint32(len(table) - 1)
    for i in range(n):
        out[i] += weight * table[first, i] * table[second, i]


@kernel(f"f8[:,::1](f8[:,::1], {_BASIS})")
def each_term(X: Array, maps: Array, recurrence: Array, factors: Factors) -> Array:
    """A row for each term and a column for each point."""
    table = np.empty((X.shape[1] * recurrence.shape[1] + 2, len(X)))
    _tabulate(table, X, maps, recurrence)
    out = np.zeros((len(factors), len(X)))
    for term in range(len(factors)):
        _add_term(out[term], 1.0, table, factors, term)
    return out


@kernel(f"f8[::1](f8[:,::1], {_BASIS}, f8[::1])")
def sum_of_terms(X: Array, maps: Array, recurrence: Array, factors: Factors, coefficients: Array) -> Array:
    table = np.empty((X.shape[1] * recurrence.shape[1] + 2, min(len(X), _BLOCK)))
    out = np.zeros(len(X))
    for start in range(0, len(X), _BLOCK):
        _tabulate(table, X[start : start + _BLOCK], maps, recurrence)
        block = out[start : start + _BLOCK]
        for term in range(len(factors)):
            _add_term(block, coefficients[term], table, factors, term)
    return out


@kernel(f"f8(f8[::1], {_BASIS}, f8[::1])")
def sum_at_point(x: Array, maps: Array, recurrence: Array, factors: Factors, coefficients: Array) -> float:
    """Spares a chain, which asks for one point at a time, the making of two arrays in Python."""
    return sum_of_terms(x.reshape(1, len(x)), maps, recurrence, factors, coefficients)[0]
