"""The scale on which a Gaussian process sees its target."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rise_py.common.types import Array

_LARGEST_EXPONENT = 200.0


@dataclass(frozen=True)
class Warp:
    """w = side * log(1 + bend * z) / bend, where z = side * (y - edge) / unit is the distance into the long tail.

    It is linear at bend 0 and a log when bend is large, and always increases with y.
    """

    edge: float
    unit: float
    side: float
    bend: float = 0.0

    @classmethod
    def straight(cls, y: Array, side: float | None = None) -> "Warp":
        """Unbent, with its edge at the end of `y` that is away from the long tail."""
        if side is None:
            side = 1.0 if np.mean(y) >= np.median(y) else -1.0
        edge = float(y.min() if side > 0 else y.max())
        distances = np.abs(y - edge)
        return cls(edge, float(np.median(distances) or distances.max() or 1.0), side)

    def distance(self, y: Array) -> Array:
        return self.side * (y - self.edge) / self.unit

    def __call__(self, y: Array) -> Array:
        z = self.distance(y)
        return self.side * (np.log1p(self.bend * z) / self.bend if self.bend else z)

    def inverse(self, w: Any) -> Any:
        if not self.bend:
            return self.edge + self.unit * w
        exponent = self.side * self.bend * w
        if isinstance(w, float):  # numpy would take longer than the prediction itself
            grown = math.expm1(min(exponent, _LARGEST_EXPONENT))
        else:
            grown = np.expm1(np.minimum(exponent, _LARGEST_EXPONENT))
        return self.edge + self.side * self.unit / self.bend * grown

    def stretch(self, w: Any) -> Any:
        """dy/dw."""
        return self.unit * np.exp(np.minimum(self.side * self.bend * w, _LARGEST_EXPONENT))

    def spread(self, w: Array, sd: Array) -> Array:
        """An sd for y whose 95% interval is as wide as the image of that of w."""
        return (self.inverse(w + 1.96 * sd) - self.inverse(w - 1.96 * sd)) / 3.92 if self.bend else self.unit * sd
