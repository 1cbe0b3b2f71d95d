"""The prior of one parameter: a distribution, cut to bounds, and a starting value."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from rise_py.common.types import Array
from rise_py.priors.distributions import Distribution, Uniform

PRIOR_TRUNC = 1e-10
# The normal score of the smallest probability that 1 - p can tell from 0.
LARGEST_SCORE = 8.2


@dataclass(frozen=True)
class Marginal:
    """`distribution` between `lb` and `ub`: the user's `limits`, less tails of probability `trunc`.

    `cdf`, `ppf` and the normal scores describe the cut distribution, which is the one that designs sample.
    `a` and `b` are the family's hyperparameters; `given` and `read_as` are for printing.
    """

    distribution: Distribution
    limits: tuple[float, float] = (-math.inf, math.inf)
    trunc: float = PRIOR_TRUNC
    given_start: float = field(default=math.nan, compare=False)
    given: str = field(default="", compare=False)
    read_as: str = field(default="", compare=False)
    a: float = field(default=math.nan, compare=False)
    b: float = field(default=math.nan, compare=False)

    def __post_init__(self) -> None:
        low, high = self.limits
        if not low <= high:
            raise ValueError(f"the lower bound {low:g} is not below the upper bound {high:g}; check their order")
        if not (math.isnan(self.given_start) or self.lb <= self.given_start <= self.ub):
            raise ValueError(
                f"the start {self.given_start:g} is outside [{self.lb:.6g}, {self.ub:.6g}], the range of "
                f"{self.read_as or 'the prior'} within its bounds; move the start or widen the prior"
            )

    @classmethod
    def uniform(cls, lb: float, ub: float, start: float = math.nan) -> "Marginal":
        if not (math.isfinite(lb) and math.isfinite(ub)):
            raise ValueError(f"a uniform prior needs finite bounds; got [{lb:g}, {ub:g}]")
        read_as = f"uniform({lb:.6g}, {ub:.6g})"
        return cls(Uniform((lb, ub)), (lb, ub), given_start=start, given="bounds", read_as=read_as, a=lb, b=ub)

    def within(self, lb: float, ub: float) -> "Marginal":
        """This prior, cut further to [lb, ub]."""
        if lb <= self.lb and self.ub <= ub:
            return self
        start = self.given_start if lb <= self.given_start <= ub else math.nan
        return replace(self, limits=(max(lb, self.limits[0]), min(ub, self.limits[1])), given_start=start)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        (start, end), (low, high) = self.distribution.support, self.limits
        lb, ub = max(start, low), min(end, high)
        if (low == high and lb == ub) or (isinstance(self.distribution, Uniform) and lb < ub):
            return lb, ub
        mass = self._tails(lb, ub)[2] if lb < ub else 0.0
        if not mass > 0:
            raise ValueError(f"{self.read_as or 'the prior'} has no mass between the bounds {low:g} and {high:g}")
        # Bounds far out in a tail come first: the cut is then a share of what they leave.
        tail = self.trunc * (1.0 if mass > 0.1 else mass)
        lb, ub = max(lb, float(self.distribution.ppf(tail))), min(ub, float(self.distribution.isf(tail)))
        # A quantile can round onto the end of the support, where the density may be infinite.
        return max(lb, math.nextafter(start, end)), min(ub, math.nextafter(end, start))

    @property
    def lb(self) -> float:
        return self.bounds[0]

    @property
    def ub(self) -> float:
        return self.bounds[1]

    @property
    def is_fixed(self) -> bool:
        return self.lb == self.ub

    @property
    def is_flat(self) -> bool:
        """Whether this stands for no prior at all, as in maximum likelihood."""
        return isinstance(self.distribution, Uniform) and not self.distribution.normalised

    @property
    def start(self) -> float:
        return float(self.ppf(0.5)) if math.isnan(self.given_start) else self.given_start

    def _tails(self, lb: float, ub: float) -> tuple[float, float, float]:
        """The probabilities below `lb`, above `ub` and between them."""
        below, up_to_ub = self.distribution.cdf(np.array([lb, ub]))
        from_lb, above = self.distribution.sf(np.array([lb, ub]))
        return below, above, up_to_ub - below if below < 0.5 else from_lb - above

    @cached_property
    def _cut(self) -> tuple[float, float, float]:
        return self._tails(self.lb, self.ub)

    @property
    def mass(self) -> float:
        """The share of `distribution` that the bounds leave; 1 for no prior at all."""
        return 1.0 if self.is_flat else float(self._cut[2])

    def _shares(self, x: Any) -> tuple[Array, Array]:
        """The cut distribution's probability below and above `x`, each accurate when it is small."""
        x = np.clip(x, self.lb, self.ub)
        if self.is_fixed:
            return 0 * x + 0.5, 0 * x + 0.5
        if self.is_flat and math.isfinite(width := self.ub - self.lb):
            return (x - self.lb) / width, (self.ub - x) / width
        below, above, mass = self._cut
        cdf = np.asarray(self.distribution.cdf(x))
        # Only the far tail needs `sf` itself, which can take ten times as long.
        sf, far = np.asarray(1.0 - cdf), cdf > 0.99
        if far.any():
            sf[far] = self.distribution.sf(np.asarray(x)[far])
        lower = cdf - below if below < 0.5 else above + mass - sf
        upper = sf - above if above < 0.5 else below + mass - cdf
        return np.clip(lower / mass, 0, 1), np.clip(upper / mass, 0, 1)

    def _quantile(self, lower: Array, upper: Array) -> Array:
        if isinstance(self.distribution, Uniform) or self.is_fixed:
            if math.isinf(self.ub - self.lb):
                raise ValueError("an estimated parameter has no prior and no finite bounds; give it either")
            return np.minimum(self.lb + lower * (self.ub - self.lb), self.ub)
        below, above, mass = self._cut
        p, q = below + lower * mass, above + upper * mass
        x = np.empty(np.shape(p))
        for side, inverse, level in ((p < q, self.distribution.ppf, p), (~(p < q), self.distribution.isf, q)):
            if side.any():
                x[side] = inverse(np.asarray(level)[side])
        return np.clip(x, self.lb, self.ub)

    def cdf(self, x: Any) -> Array:
        return self._shares(x)[0]

    def ppf(self, p: Any) -> Array:
        p = np.asarray(p, dtype=float)
        if not np.all((p >= 0) & (p <= 1)):
            raise ValueError("probabilities must lie in [0, 1]")
        return self._quantile(p, 1 - p)

    def to_normal(self, x: Any) -> Array:
        lower, upper = self._shares(x)
        size = np.minimum(-special.ndtri(np.minimum(lower, upper)), LARGEST_SCORE)
        return np.where(lower < upper, -size, size)

    def from_normal(self, z: Any) -> Array:
        return self._quantile(special.ndtr(z), special.ndtr(np.negative(z)))

    def score_slope(self, x: Array, score: Array) -> Array:
        """The derivative of `to_normal` at `x`, where that is `score`: the ratio of the two densities."""
        if self.is_fixed:
            return 0 * x
        return np.exp(self.distribution.logpdf(x) + score**2 / 2) * math.sqrt(2 * math.pi) / self._cut[2]

    def logpdf_slope(self, x: Array) -> Array:
        """By central differences, for a distribution with no formula. Steps shrink near a bound, and stay inside."""
        room = np.minimum(x - self.lb, self.ub - x)
        step = 1e-5 * np.clip(room, 1e-3 * self.sd, self.sd)
        ends = np.clip([x + step, x - step], self.lb, self.ub)
        ahead, behind = self.distribution.logpdf(ends.ravel()).reshape(ends.shape)
        return (ahead - behind) / (ends[0] - ends[1])

    @cached_property
    def quadrature(self) -> tuple[Array, Array]:
        """Nodes and weights for expectations under the cut distribution."""
        return self._quantile(_LEVELS, _LEVELS[::-1]), _WEIGHTS

    @property
    def mean(self) -> float:
        nodes, weights = self.quadrature
        return float(weights @ nodes)

    @property
    def sd(self) -> float:
        nodes, weights = self.quadrature
        return math.sqrt(weights @ (nodes - self.mean) ** 2)


# In normal scores every smooth integrand dies off at both ends, so the trapezoid rule converges geometrically.
SCORES = np.linspace(-LARGEST_SCORE, LARGEST_SCORE, 329)
_LEVELS = special.ndtr(SCORES)
_WEIGHTS = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()
