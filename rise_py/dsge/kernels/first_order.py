"""The first-order solution of A E[f(+1)] + B x + C s(-1) + D e = 0, with a proof of determinacy.

s are the variables that appear lagged and f those that appear led. With f = X s(-1) and U = B + A X,

    x = -inv(U) (C s(-1) + D e),

and the model's roots are the eigenvalues of T = -inv(U) C on s and the reciprocals of those of
S = -inv(U) A on f. The solution is the only stable one exactly when both T and S contract.
"""

import math

import numpy as np

from rise_py.common.jit import inner_kernel, kernel
from rise_py.common.types import Array, Indices
from rise_py.dsge.kernels.matrices import assign, multiply, norm, solve

SOLVED, INDETERMINATE, EXPLOSIVE, UNDECIDED, NOT_FINITE, BADLY_SCALED = range(6)

SMALLEST_PIVOT = 1e-13
SMALLEST_SLOPE = 1e-6  # beside its equation's largest; a smaller one may be a matter of units
_MAX_DOUBLINGS = 48
_MAX_PASSES = 6
_CONVERGED = 1e-15


@inner_kernel("f8(i8)")
def patternless(k: int) -> float:
    """An entry of a first guess. From a guess of 0, a solver breaks down on some patterns of zeros."""
    return (1.0 + k) ** 2 * 0.6180339887498949 % 1.0 - 0.5


@inner_kernel("b1(f8[:,:], f8, f8[:,:])")
def contracts(matrix: Array, factor: float, scratch: Array) -> bool:
    """Whether every eigenvalue of factor * matrix is inside the unit circle: some power has norm below 1."""
    n = len(matrix)
    power, square = scratch[:n, :n], scratch[:n, n : 2 * n]
    assign(power, factor, matrix)
    for _ in range(_MAX_DOUBLINGS):
        size = norm(power)
        if not 0.5 <= size < 1e100:
            return size < 0.5
        multiply(square, power, power, False)
        power, square = square, power
    return False


@inner_kernel("f8(f8[:,:], i8, f8[:,:])")
def _double(span: Array, ns: int, scratch: Array) -> float:
    """Join the span of periods [[E, Y], [X, F]] to a copy of itself until its far end no longer matters.

    A span maps (s before it, f after it) to (its last s, its first f); X tends to the solution. Returns how much the
    far end still matters, or NaN at a breakdown.
    """
    n = len(span)
    top, bottom = span[:ns], span[ns:]
    E, Y, X, F = top[:, :ns], top[:, ns:], bottom[:, :ns], bottom[:, ns:]
    system, middle_f, joined = scratch[:ns, : ns + n], scratch[ns:n, :n], scratch[n : 2 * n, :n]
    coupling, middle_s = system[:, :ns], system[:, ns:]
    for _ in range(_MAX_DOUBLINGS):
        size_E, size_F = norm(E), norm(F)
        if not _CONVERGED < size_E * size_F < 1e200:
            return size_E * size_F
        # Only the product of E and F matters. Balancing them avoids overflow when one grows.
        balance = math.sqrt(size_F / size_E)
        assign(E, balance, E)
        assign(F, 1.0 / balance, F)

        # Where the two spans meet, (I - Y X) s = E s_before + Y F f_after and f = X s + F f_after.
        multiply(coupling, Y, X, False)
        for i in range(ns):
            coupling[i, i] -= 1.0
        assign(coupling, -1.0, coupling)
        assign(middle_s[:, :ns], 1.0, E)
        multiply(middle_s[:, ns:], Y, F, False)
        if math.isnan(solve(system, SMALLEST_PIVOT)):
            return math.nan
        multiply(middle_f, X, middle_s, False)
        for i in range(n - ns):
            for j in range(n - ns):
                middle_f[i, ns + j] += F[i, j]
        multiply(joined[:ns], E, middle_s, False)
        multiply(joined[ns:], F, middle_f, False)
        for i in range(n):
            for j in range(n):
                span[i, j] = joined[i, j] + (span[i, j] if (i < ns) != (j < ns) else 0.0)
    return norm(E) * norm(F)


@inner_kernel("b1(f8[:,:], f8[:,:], i8[::1], i8[::1], f8[:,:], f8[:,:])")
def reduce(jacobian: Array, guess: Array, lagged: Indices, led: Indices, reduced: Array, span: Array) -> bool:
    """With f = guess s(-1) + g, write inv(U) [C A D] to `reduced` and one period in (s, g) to `span`."""
    n, ns, nf = len(jacobian), len(lagged), len(led)
    multiply(reduced[:, :ns], jacobian[:, n + ns : n + ns + nf], guess, False)
    for i in range(n):
        for j in range(ns):
            reduced[i, n + j] = reduced[i, j]
    assign(reduced[:, :n], 1.0, jacobian[:, :n])
    for i in range(n):
        for j in range(ns):
            reduced[i, lagged[j]] += reduced[i, n + j]
    assign(reduced[:, n:], 1.0, jacobian[:, n:])
    if math.isnan(solve(reduced, SMALLEST_PIVOT)):
        return False
    for i in range(ns + nf):
        row = lagged[i] if i < ns else led[i - ns]
        for j in range(ns + nf):
            span[i, j] = -reduced[row, n + j] - (guess[i - ns, j] if i >= ns > j else 0.0)
    return True


@inner_kernel("f8(f8[:,:], f8[::1], i8[:,::1], f8[::1])")
def _fill_jacobian(jacobian: Array, values: Array, entries: Indices, units: Array) -> float:
    """Scatter the derivatives, in the variables' own units, with each equation scaled to size 1.

    Returns the smallest of them that is not 0, or NaN if one is not finite.
    """
    start, smallest = 0, 1.0
    while start < len(entries):
        row, stop, largest, least = entries[start, 0], start, 0.0, math.inf
        while stop < len(entries) and entries[stop, 0] == row:
            value = values[stop] * units[entries[stop, 2]]
            if not math.isfinite(value):
                return math.nan
            jacobian[row, entries[stop, 1]] = value
            if entries[stop, 2] < len(jacobian) and value != 0.0:
                largest, least = max(largest, abs(value)), min(least, abs(value))
            stop += 1
        factor = 1.0 / largest if largest > 0.0 else 1.0
        for k in range(start, stop):
            jacobian[row, entries[k, 1]] *= factor
        start, smallest = stop, min(smallest, least * factor)
    return smallest


@kernel("i8(f8[::1], i8[:,::1], i8[::1], i8[::1], f8, f8, f8[:,::1])")
def solve_first_order(
    values: Array, entries: Indices, lagged: Indices, led: Indices, radius: float, smallest: float, policy: Array
) -> int:
    """Write x = policy @ [s(-1), e] and return a status. Roots of modulus below `radius` are stable.

    An EXPLOSIVE solution is written too. A derivative below `smallest` of its equation's size is BADLY_SCALED.
    With a positive `smallest` this is a first try, which also ends as UNDECIDED once doubling does not converge.

    `values` holds the nonzero derivatives, then each variable's unit, then a 1 for the shocks' unit.
    `entries` gives, row by row, each derivative's row and column in [B C A D] and the index of its unit.
    """
    n, ns, nf = len(policy), len(lagged), len(led)
    width, m = n + nf + policy.shape[1], ns + nf
    units = values[len(entries) :]
    memory = np.zeros((2 * n + 3 * m + nf, -(-max(width, 2 * m) // 8) * 8))
    jacobian, reduced = memory[:n, :width], memory[n : 2 * n, :width]
    span, guess = memory[2 * n : 2 * n + m, :m], memory[2 * n + m : 2 * n + m + nf, :ns]
    scratch = memory[2 * n + m + nf :]
    correction = span[ns:, :ns]
    least = _fill_jacobian(jacobian, values, entries, units)
    if math.isnan(least):
        return NOT_FINITE
    if least < smallest:
        return BADLY_SCALED

    for attempt in range(_MAX_PASSES):
        usable = reduce(jacobian, guess, lagged, led, reduced, span)
        # The first guess, 0, is close to any solution in some units, so it must be exact.
        tolerance = (1e-12 if attempt < 3 else 1e-8) * min(attempt, 1)
        if usable and norm(correction) <= tolerance * (1.0 + norm(guess)):
            stable = contracts(span[:ns, :ns], 1.0 / radius, scratch)
            unique = contracts(span[ns:, ns:], radius, scratch)
            if unique:
                for i in range(n):
                    for j in range(policy.shape[1]):
                        entry = reduced[i, n + j] / units[lagged[j]] if j < ns else reduced[i, n + nf + j]
                        policy[i, j] = -entry * units[i]
                return SOLVED if stable else EXPLOSIVE
            if stable:
                return INDETERMINATE
            usable = False  # a solution, but not the one made of the smallest roots
        left = _double(span, ns, scratch) if usable else math.nan
        if smallest > 0.0 and left > _CONVERGED:
            break  # no gap between the roots, most likely
        usable = left <= _CONVERGED and norm(correction) < 1e11
        for i in range(nf):
            for j in range(ns):
                guess[i, j] = guess[i, j] + correction[i, j] if usable else patternless(attempt + i * ns + j)
    return UNDECIDED
