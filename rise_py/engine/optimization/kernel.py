"""The map from unbounded coordinates to a point within bounds."""

import math

from rise_py.common.jit import kernel
from rise_py.common.types import Array, Indices


@kernel("f8(f8[::1], i8[::1], f8[:,::1], f8[::1])")
def place(u: Array, free: Indices, ends: Array, x: Array) -> float:
    """Write the entries `free` of x, which lie between the rows of `ends`. Returns log |dx/du|."""
    log_slope = 0.0
    for j in range(len(u)):
        low, high = ends[0, j], ends[1, j]
        if math.isinf(low) and math.isinf(high):
            x[free[j]] = u[j]
        elif math.isinf(low) or math.isinf(high):
            x[free[j]] = high - math.exp(u[j]) if math.isinf(low) else low + math.exp(u[j])
            log_slope += u[j]
        else:
            gap = 0.5 * (high - low) * math.erfc(abs(u[j]) / math.sqrt(2.0))
            x[free[j]] = high - gap if u[j] > 0.0 else low + gap
            log_slope += math.log((high - low) / math.sqrt(2.0 * math.pi)) - 0.5 * u[j] ** 2
    return log_slope


@kernel("void(f8[::1], i8[::1], f8[:,::1], f8[::1], f8, f8[::1])")
def pull_back(u: Array, free: Indices, ends: Array, by_x: Array, jacobian: float, by_u: Array) -> None:
    """Write the gradient by u of a function with the gradient `by_x`, plus `jacobian` times log |dx/du|."""
    for j in range(len(u)):
        low, high, slope = ends[0, j], ends[1, j], by_x[free[j]]
        if math.isinf(low) and math.isinf(high):
            by_u[j] = slope
        elif math.isinf(low) or math.isinf(high):
            by_u[j] = (-slope if math.isinf(low) else slope) * math.exp(u[j]) + jacobian
        else:
            by_u[j] = slope * (high - low) * math.exp(-0.5 * u[j] ** 2) / math.sqrt(2.0 * math.pi) - jacobian * u[j]
