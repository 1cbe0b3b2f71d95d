"""The covariance of a Gaussian process, in coordinates u that are already divided by their length scales:

    k(u, v) = stationary(|u - v|^2) + linear * u.v + quadratic * (u.v)^2

`shape` holds (family, linear, quadratic). `anchors` has a row for each coordinate and a last row of squared
norms, with a column for each training point, so that the inner loops run over contiguous memory.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from rise_py.common.jit import inner_kernel, kernel
from rise_py.common.types import Array
from rise_py.engine.surrogates.kernels.coordinates import coordinate

_TAYLOR = tuple(1 / math.factorial(k) for k in range(13, -1, -1))


@intrinsic
def _power_of_two(typing: Any, exponent: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.shl(builder.add(args[0], args[0].type(1023)), args[0].type(52))
        return builder.bitcast(bits, context.get_value_type(types.float64))

    return types.float64(types.int64), generate


@inner_kernel("f8(f8)", forceinline=True, fastmath={"contract"})
def _decay(x: float) -> float:
    """exp(-x) for x >= 0, to rounding. LLVM can vectorise this, which it cannot do with a call to libm."""
    x = 300.0 if x > 300.0 else x
    halvings = np.floor(x * 1.4426950408889634 + 0.5)
    rest = (halvings * 0.6931471803691238 - x) + halvings * 1.9082149292705877e-10
    total = 0.0
    for coefficient in _TAYLOR:
        total = total * rest + coefficient
    return total * _power_of_two(-np.int32(halvings))


@inner_kernel("void(f8[::1], f8[::1], f8[::1], f8[:,::1], f8[::1])", fastmath={"contract"})
def _row(out: Array, slopes: Array, u: Array, anchors: Array, shape: Array) -> None:
    """k(u, v) for each anchor v, and -2 times the stationary part's derivative by |u - v|^2."""
    d, n, own = len(u), len(out), 0.0
    family, linear, quadratic = shape[0], shape[1], shape[2]
    for b in range(n):
        out[b] = 0.0
    for j in range(d):
        factor = u[j]
        own += factor * factor
        for b in range(n):
            out[b] += factor * anchors[j, b]
    for b in range(n):
        dot = out[b]
        squared = own + anchors[d, b] - 2.0 * dot
        slopes[b] = 0.0 if squared < 0.0 else squared
        out[b] = dot * (linear + quadratic * dot)
    if family == math.inf:
        for b in range(n):
            slopes[b] = _decay(0.5 * slopes[b])
            out[b] += slopes[b]
    elif family == 2.5:
        for b in range(n):
            r = math.sqrt(5.0 * slopes[b])
            decay = _decay(r)
            out[b] += (1.0 + r + r * r * (1 / 3)) * decay
            slopes[b] = (5 / 3) * (1.0 + r) * decay
    else:
        for b in range(n):
            r = math.sqrt(3.0 * slopes[b])
            decay = _decay(r)
            out[b] += (1.0 + r) * decay
            slopes[b] = 3.0 * decay


@kernel("UniTuple(f8[:,::1], 2)(f8[:,::1], f8[:,::1], f8[::1])")
def covariances(U: Array, anchors: Array, shape: Array) -> tuple[Array, Array]:
    """`_row` for each row of `U`."""
    out, slopes = np.empty((len(U), anchors.shape[1])), np.empty((len(U), anchors.shape[1]))
    for i in range(len(U)):
        _row(out[i], slopes[i], U[i], anchors, shape)
    return out, slopes


@kernel("f8[::1](f8[:,::1], f8[:,::1], f8[::1], f8[::1])", fastmath={"contract", "reassoc"})
def weighted_sums(U: Array, anchors: Array, shape: Array, weights: Array) -> Array:
    """The sum of weights * k(u, anchor) for each row of `U`, in constant memory."""
    sums, row, slopes = np.empty(len(U)), np.empty(len(weights)), np.empty(len(weights))
    for i in range(len(U)):
        _row(row, slopes, U[i], anchors, shape)
        total = 0.0
        for b in range(len(weights)):
            total += weights[b] * row[b]
        sums[i] = total
    return sums


@inner_kernel("f8(f8, f8[:,::1], i8)", forceinline=True)
def _embedded(t: float, metric: Array, j: int) -> float:
    skew = metric[1, j]
    return (math.expm1(min(skew * t, 50.0)) / skew if skew else t) / metric[0, j]


@kernel("f8[:,::1](f8[:,::1], f8[:,::1])")
def embed(T: Array, metric: Array) -> Array:
    """u from standardised coordinates; `Hyperparameters` describes `metric`."""
    U = np.empty(T.shape)
    for i in range(T.shape[0]):
        for j in range(T.shape[1]):
            U[i, j] = _embedded(T[i, j], metric, j)
    return U


@kernel("f8(f8[::1], f8[:,::1], f8[:,::1], f8[:,::1], f8[::1], f8[::1])")
def sum_at_point(x: Array, maps: Array, metric: Array, anchors: Array, shape: Array, weights: Array) -> float:
    """Spares a chain, which asks for one point at a time, several calls from Python."""
    u = np.empty((1, len(x)))
    for j in range(len(x)):
        u[0, j] = _embedded(coordinate(x[j], maps, j), metric, j)
    return weighted_sums(u, anchors, shape, weights)[0]
