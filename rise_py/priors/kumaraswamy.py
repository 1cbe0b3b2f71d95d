"""The one standard form that scipy lacks."""

import numpy as np
from scipy import stats

from rise_py.common.types import Array


class _Kumaraswamy(stats.rv_continuous):
    def _logpdf(self, z: Array, a: float, b: float) -> Array:
        return np.log(a * b) + (a - 1) * np.log(z) + (b - 1) * np.log1p(-(z**a))

    def _sf(self, z: Array, a: float, b: float) -> Array:
        return np.exp(b * np.log1p(-(z**a)))

    def _cdf(self, z: Array, a: float, b: float) -> Array:
        return -np.expm1(b * np.log1p(-(z**a)))

    def _ppf(self, p: Array, a: float, b: float) -> Array:
        return (-np.expm1(np.log1p(-p) / b)) ** (1 / a)

    def _isf(self, q: Array, a: float, b: float) -> Array:
        return (-np.expm1(np.log(q) / b)) ** (1 / a)


kumaraswamy = _Kumaraswamy(a=0.0, b=1.0, name="kumaraswamy", shapes="a, b")
