"""The map from a parameter to its standardised coordinate; `Inputs` describes the rows of `maps`."""

import math

import numpy as np

from rise_py.common.jit import inner_kernel, kernel
from rise_py.common.types import Array

PLAIN, LOG, ASINH = 0.0, 1.0, 2.0


@inner_kernel("f8(f8, f8[:,::1], i8)", forceinline=True)
def coordinate(x: float, maps: Array, j: int) -> float:
    u = (x - maps[j, 1]) * maps[j, 2]
    if maps[j, 0] != PLAIN:
        u = math.log(u) if maps[j, 0] == LOG else math.asinh(u)
    return (u - maps[j, 3]) * maps[j, 4]


@kernel("f8[:,::1](f8[:,::1], f8[:,::1])")
def to_coordinates(X: Array, maps: Array) -> Array:
    t = np.empty(X.shape)
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            t[i, j] = coordinate(X[i, j], maps, j)
    return t
