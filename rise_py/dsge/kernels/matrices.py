"""Small dense linear algebra, in place. Rows must be contiguous, except where a docstring says otherwise."""

import math

from rise_py.common.jit import inner_kernel
from rise_py.common.types import Array
from rise_py.dsge.kernels.lanes import WIDTH, add_scaled, load, scaled, store


@inner_kernel("void(f8[:,:], f8[:,:], f8[:,:], b1)")
def multiply(out: Array, a: Array, b: Array, add: bool) -> None:
    """out = a @ b, or out += a @ b with `add`. `a` may have any strides; `out` overlaps neither factor."""
    m, n = out.shape
    kept = n if add else 0
    for i0 in range(0, m, 4):
        # Four rows at a time hide the latency of each sum. The last row stands in for missing ones.
        i1, i2, i3 = min(i0 + 1, m - 1), min(i0 + 2, m - 1), min(i0 + 3, m - 1)
        for j in range(0, n, WIDTH):
            sum0, sum1 = load(out, i0, j, kept), load(out, i1, j, kept)
            sum2, sum3 = load(out, i2, j, kept), load(out, i3, j, kept)
            for k in range(a.shape[1]):
                row = load(b, k, j, n)
                sum0, sum1 = add_scaled(sum0, a[i0, k], row), add_scaled(sum1, a[i1, k], row)
                sum2, sum3 = add_scaled(sum2, a[i2, k], row), add_scaled(sum3, a[i3, k], row)
            store(out, i0, j, n, sum0)
            store(out, i1, j, n, sum1)
            store(out, i2, j, n, sum2)
            store(out, i3, j, n, sum3)


@inner_kernel("void(f8[:,:], f8, f8[:,:])")
def assign(out: Array, factor: float, source: Array) -> None:
    """out = factor * source; a factor of 0 clears `out` whatever `source` holds."""
    m, n = out.shape
    read = n if factor != 0.0 else 0
    for i in range(m):
        for j in range(0, n, WIDTH):
            store(out, i, j, n, scaled(factor, load(source, i, j, read)))


@inner_kernel("void(f8[:,:], f8, f8[:,:])")
def accumulate(out: Array, factor: float, source: Array) -> None:
    """out += factor * source."""
    m, n = out.shape
    for i in range(m):
        for j in range(0, n, WIDTH):
            store(out, i, j, n, add_scaled(load(out, i, j, n), factor, load(source, i, j, n)))


@inner_kernel("void(f8[:,:], f8[:,:])")
def transpose(out: Array, source: Array) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = source[j, i]


@inner_kernel("f8(f8[:,:])", fastmath={"reassoc"})
def norm(a: Array) -> float:
    """The Frobenius norm, which bounds the spectral radius."""
    total = 0.0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            total += a[i, j] * a[i, j]
    return math.sqrt(total)


@inner_kernel("void(f8[:,:], i8, i8)")
def clear_column(a: Array, pivot: int, first_row: int) -> None:
    """Subtract multiples of row `pivot` from the other rows from `first_row` on, to cancel column `pivot`.

    Only the columns to its right are meaningful afterwards.
    """
    m, n = a.shape
    reciprocal = -1.0 / a[pivot, pivot]
    # Starting on a fixed grid lets each load reuse the previous pass's store.
    start = (pivot + 1) // WIDTH * WIDTH
    for i in range(first_row, m):
        factor = a[i, pivot] * reciprocal
        if factor != 0.0 and i != pivot:
            for j in range(start, n, WIDTH):
                store(a, i, j, n, add_scaled(load(a, i, j, n), factor, load(a, pivot, j, n)))


@inner_kernel("f8(f8[:,:], f8)")
def solve(system: Array, smallest_pivot: float) -> float:
    """Turn [A | B] into [junk | inv(A) B] by Gauss-Jordan elimination with row pivoting.

    Returns log |det A|, or NaN if a pivot is not above `smallest_pivot`.
    """
    m, n = system.shape
    log_det, det = 0.0, 1.0
    for k in range(m):
        best, size = k, abs(system[k, k])
        for i in range(k + 1, m):
            if abs(system[i, k]) > size:
                best, size = i, abs(system[i, k])
        if not size > smallest_pivot:
            return math.nan
        reciprocal = 1.0 / system[best, k]
        for j in range(k // WIDTH * WIDTH, n, WIDTH):
            pivot_row = load(system, best, j, n)
            store(system, best, j, n, load(system, k, j, n))
            store(system, k, j, n, scaled(reciprocal, pivot_row))
        clear_column(system, k, 0)
        det *= size
        if not 1e-100 < det < 1e100:
            log_det, det = log_det + math.log(det), 1.0
    return log_det + math.log(det)
