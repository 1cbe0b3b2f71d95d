"""The named families, each built from hyperparameters (a, b), from moments or from two quantiles."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy import special

from rise_py.common.options import suggest
from rise_py.priors.distributions import Distribution, Standard, Uniform

Pair = tuple[float, float]


@dataclass(frozen=True)
class Family(ABC):
    """`formula` describes a member in terms of {a} and {b}."""

    name: str
    formula: str

    @abstractmethod
    def build(self, a: float, b: float) -> Distribution: ...

    @abstractmethod
    def match_moments(self, mean: float, sd: float) -> Pair: ...

    @abstractmethod
    def match_quantiles(self, low: float, high: float, tail: float) -> Pair:
        """The member with probability `tail` below `low` and `tail` above `high`."""

    def with_extras(self, c: float, d: float) -> "Family":
        raise ValueError(f"{self.name} takes no extra numbers before its name; put bounds after the name")

    def describe(self, a: float, b: float) -> str:
        return self.formula.format(a=f"{a:.6g}", b=f"{b:.6g}")


def _positive_root(function: Callable[[float], float], what: str) -> float:
    """The root of a monotone function of a positive number, searched outwards from 1."""

    def of_log(u: float) -> float:
        return function(math.exp(u))

    with np.errstate(all="ignore"):
        last = {1: (0.0, of_log(0.0)), -1: (0.0, of_log(0.0))}
        for step in range(1, 41):
            for direction, (previous, before) in last.items():
                value = of_log(direction * step)
                if before * value <= 0:
                    return math.exp(scipy.optimize.brentq(of_log, previous, direction * step, xtol=1e-14))
                last[direction] = (direction * step, value)
    raise ValueError(f"no member of the family has these {what}")


@dataclass(frozen=True)
class LocationScale(Family):
    """a + b * z."""

    form: str
    shapes: tuple[float, ...] = ()

    def build(self, a: float, b: float) -> Distribution:
        return Standard(self.form, self.shapes, a, b)

    def match_moments(self, mean: float, sd: float) -> Pair:
        standard_mean, standard_sd = Standard(self.form, self.shapes).moments()
        if not math.isfinite(standard_sd):
            raise ValueError(f"this {self.name} has no sd; use '{self.name}(0.9)' or '{self.name}(hpp)'")
        return mean - standard_mean * sd / standard_sd, sd / standard_sd

    def match_quantiles(self, low: float, high: float, tail: float) -> Pair:
        z_low, z_high = Standard(self.form, self.shapes).ppf([tail, 1 - tail])
        scale = (high - low) / (z_high - z_low)
        return low - scale * z_low, scale


class StudentT(LocationScale):
    def with_extras(self, c: float, d: float) -> Family:
        if not c > 0:
            raise ValueError(f"the degrees of freedom must be positive; got {c:g}")
        return replace(self, shapes=(c,), formula=f"t({c:g} degrees of freedom, centre {{a}}, scale {{b}})")


class Interval(LocationScale):
    """A shape on [0, 1], stretched to [a, b]."""

    def build(self, a: float, b: float) -> Distribution:
        if not -math.inf < a < b < math.inf:
            raise ValueError(f"the ends must be finite, the lower below the upper; got [{a:g}, {b:g}]")
        return Uniform((a, b)) if self.shapes == (1, 1) else super().build(a, b - a)

    def match_moments(self, mean: float, sd: float) -> Pair:
        start, width = super().match_moments(mean, sd)
        return start, start + width

    def match_quantiles(self, low: float, high: float, tail: float) -> Pair:
        start, width = super().match_quantiles(low, high, tail)
        return start, start + width


@dataclass(frozen=True)
class ShapeScale(Family):
    """scale * z(shape), on positive numbers.

    `shape_for` gives the shape from (sd / mean)^2, and `mean_for` the mean of z from the shape.
    """

    form: str
    shape_for: Callable[[float], float]
    mean_for: Callable[[float], float]
    to_hyper: Callable[[float, float], Pair] = lambda shape, scale: (shape, scale)
    from_hyper: Callable[[float, float], Pair] = lambda a, b: (a, b)
    more_shapes: tuple[float, ...] = ()
    allows_infinite_sd: bool = False

    def build(self, a: float, b: float) -> Distribution:
        if not (b > 0 and (a > 0 or self.form == "lognorm")):
            raise ValueError(f"the hyperparameters must be positive; got {a:g} and {b:g}")
        shape, scale = self.from_hyper(a, b)
        return Standard(self.form, (shape, *self.more_shapes), 0.0, scale)

    def match_moments(self, mean: float, sd: float) -> Pair:
        if not mean > 0:
            raise ValueError(f"the mean of a {self.name} must be above the start of its support; got {mean:g}")
        if math.isinf(sd) and not self.allows_infinite_sd:
            raise ValueError(f"a {self.name} needs a finite sd")
        shape = self.shape_for((sd / mean) ** 2)
        return self.to_hyper(shape, mean / self.mean_for(shape))

    def match_quantiles(self, low: float, high: float, tail: float) -> Pair:
        if not low > 0:
            raise ValueError(f"the quantiles of a {self.name} must be positive; got {low:g}")

        def quantiles(shape: float) -> Pair:
            return Standard(self.form, (shape, *self.more_shapes)).ppf([tail, 1 - tail])

        shape = _positive_root(lambda k: np.diff(np.log(quantiles(k)))[0] - math.log(high / low), "quantiles")
        return self.to_hyper(shape, low / quantiles(shape)[0])


@dataclass(frozen=True)
class OnSupport(Family):
    """A family whose two extra numbers are the ends of its support."""

    support: Pair = (0.0, 1.0)

    def with_extras(self, c: float, d: float) -> Family:
        low, high = (default if math.isnan(end) else end for end, default in zip((c, d), self.support))
        if not low < high:
            raise ValueError(f"the support [{low:g}, {high:g}] is empty")
        return replace(self, support=(low, high))

    def describe(self, a: float, b: float) -> str:
        return super().describe(a, b) + " on [{:.6g}, {:.6g}]".format(*self.support)

    def _check_inside(self, what: str, *values: float) -> None:
        low, high = self.support
        if not all(low < value < high for value in values):
            raise ValueError(f"the {what} of this {self.name} must lie inside ({low:g}, {high:g})")


class Beta(OnSupport):
    def build(self, a: float, b: float) -> Distribution:
        low, high = self.support
        return Standard(self.name, (a, b), low, high - low)

    def match_moments(self, mean: float, sd: float) -> Pair:
        self._check_inside("mean", mean)
        low, high = self.support
        largest = math.sqrt((mean - low) * (high - mean))
        if not sd < largest:
            raise ValueError(f"a {self.name} with mean {mean:g} needs an sd below {largest:.6g}; got {sd:g}")
        return self._shapes((mean - low) / (high - low), sd / (high - low))

    def match_quantiles(self, low: float, high: float, tail: float) -> Pair:
        self._check_inside("quantiles", low, high)
        z_low, z_high = ((end - self.support[0]) / (self.support[1] - self.support[0]) for end in (low, high))
        a = _positive_root(lambda a: self._sf(a, self._second(a, z_low, tail), z_high) - tail, "quantiles")
        return a, self._second(a, z_low, tail)

    def _shapes(self, mean: float, sd: float) -> Pair:
        concentration = mean * (1 - mean) / sd**2 - 1
        return mean * concentration, (1 - mean) * concentration

    def _second(self, a: float, z: float, p: float) -> float:
        """The b for which cdf(z) = p."""
        return special.btdtrib(a, p, z)

    def _sf(self, a: float, b: float, z: float) -> float:
        return special.betaincc(a, b, z)


class Kumaraswamy(Beta):
    def _shapes(self, mean: float, sd: float) -> Pair:
        def moment(order: int, a: float, b: float) -> float:
            return np.exp(np.log(b) + special.betaln(1 + order / a, b))

        def second(a: float) -> float:
            # b grows like mean ** -a, so search for its root.
            return _positive_root(lambda r: moment(1, a, np.float64(r) ** max(a, 1)) - mean, "moments") ** max(a, 1)

        a = _positive_root(lambda a: moment(2, a, second(a)) - mean**2 - sd**2, "moments")
        return a, second(a)

    def _second(self, a: float, z: float, p: float) -> float:
        return math.log1p(-p) / np.log1p(-(z**a))

    def _sf(self, a: float, b: float, z: float) -> float:
        return np.exp(b * np.log1p(-(z**a)))


class TruncatedNormal(OnSupport):
    """N(a, b^2) cut to the support. Moments and quantiles describe what is left after the cut."""

    def build(self, a: float, b: float) -> Standard:
        if not b > 0:
            raise ValueError(f"the scale must be positive; got {b:g}")
        return Standard("truncnorm", tuple((end - a) / b for end in self.support), a, b)

    def match_moments(self, mean: float, sd: float) -> Pair:
        self._check_inside("mean", mean)
        return self._match(Standard.moments, (mean, sd), mean, sd, "moments")

    def match_quantiles(self, low: float, high: float, tail: float) -> Pair:
        self._check_inside("quantiles", low, high)
        centre, spread = (low + high) / 2, (low - high) / (2 * special.ndtri(tail))
        return self._match(lambda member: member.ppf([tail, 1 - tail]), (low, high), centre, spread, "quantiles")

    def _match(self, measure: Callable[[Standard], Pair], goal: Pair, a: float, b: float, what: str) -> Pair:
        def hyper(u: Pair) -> Pair:
            return a + b * u[0], b * math.exp(u[1])

        def miss(u: Pair) -> np.ndarray:
            return np.subtract(measure(self.build(*hyper(u))), goal) / b

        found = scipy.optimize.least_squares(miss, [0.0, 0.0], bounds=([-200, -5], [200, 5]), gtol=1e-14, xtol=1e-14)
        if not np.abs(found.fun).max() < 1e-7:
            raise ValueError(f"no normal cut to this support has these {what}; give 'truncated_normal(hpp)'")
        return hyper(found.x)


def _root_inverse_gamma_shape(spread: float) -> float:
    if math.isinf(spread):
        return 1.0
    return 1 + _positive_root(lambda k: k / special.poch(k, 0.5) ** 2 - 1 - spread, "moments")


def _weibull_shape(spread: float) -> float:
    return _positive_root(
        lambda k: special.gammaln(1 + 2 / k) - 2 * special.gammaln(1 + 1 / k) - math.log1p(spread), "moments"
    )


_INVERSE_GAMMA = ShapeScale(
    "inv_gamma",
    "inverse gamma(shape {a}, scale {b}) on the value",
    "invgamma",
    shape_for=lambda spread: 2 + 1 / spread,
    mean_for=lambda shape: 1 / (shape - 1),
    allows_infinite_sd=True,
)

_FAMILIES = {
    family.name: family
    for family in [
        LocationScale("normal", "normal(mean {a}, sd {b})", "norm"),
        LocationScale("exponential", "exponential(start {a}, scale {b})", "expon"),
        LocationScale("laplace", "laplace(centre {a}, scale {b})", "laplace"),
        LocationScale("cauchy", "cauchy(centre {a}, scale {b})", "cauchy"),
        LocationScale("logistic", "logistic(centre {a}, scale {b})", "logistic"),
        LocationScale("gumbel", "gumbel(mode {a}, scale {b})", "gumbel_r"),
        LocationScale("half_normal", "half normal(start {a}, scale {b})", "halfnorm"),
        StudentT("t", "", "t"),
        Interval("uniform", "uniform({a}, {b})", "beta", (1, 1)),
        Interval("left_triang", "triangle(peak {a}, end {b})", "beta", (1, 2)),
        Interval("right_triang", "triangle(start {a}, peak {b})", "beta", (2, 1)),
        Beta("beta", "beta({a}, {b})"),
        Kumaraswamy("kumaraswamy", "kumaraswamy({a}, {b})"),
        TruncatedNormal("truncated_normal", "normal(centre {a}, scale {b})", (-math.inf, math.inf)),
        ShapeScale("gamma", "gamma(shape {a}, scale {b})", "gamma", lambda spread: 1 / spread, lambda k: k),
        ShapeScale(
            "weibull",
            "weibull(shape {a}, scale {b})",
            "weibull_min",
            _weibull_shape,
            lambda k: math.gamma(1 + 1 / k),
        ),
        ShapeScale(
            "lognormal",
            "lognormal(log mean {a}, log sd {b})",
            "lognorm",
            shape_for=lambda spread: math.sqrt(math.log1p(spread)),
            mean_for=lambda s: math.exp(s**2 / 2),
            to_hyper=lambda s, scale: (math.log(scale), s),
            from_hyper=lambda a, b: (b, math.exp(a)),
        ),
        _INVERSE_GAMMA,
        replace(
            _INVERSE_GAMMA,
            name="sichisq",
            formula="scaled inverse chi-squared({a} degrees of freedom, scale {b})",
            to_hyper=lambda shape, scale: (2 * shape, scale / shape),
            from_hyper=lambda a, b: (a / 2, a * b / 2),
        ),
        ShapeScale(
            "igamma1",
            "inverse gamma(shape {a}, scale {b}) on the square",
            "gengamma",
            shape_for=_root_inverse_gamma_shape,
            mean_for=lambda shape: 1 / special.poch(shape - 0.5, 0.5),
            to_hyper=lambda shape, scale: (shape, scale**2),
            from_hyper=lambda a, b: (a, math.sqrt(b)),
            more_shapes=(-2,),
            allows_infinite_sd=True,
        ),
        ShapeScale(
            "pareto",
            "pareto(shape {a}, start {b})",
            "pareto",
            shape_for=lambda spread: 1 + math.sqrt(1 + 1 / spread),
            mean_for=lambda shape: shape / (shape - 1),
            allows_infinite_sd=True,
        ),
        ShapeScale(
            "inverse_gaussian",
            "inverse gaussian(mean {a}, shape {b})",
            "invgauss",
            shape_for=lambda spread: spread,
            mean_for=lambda mu: mu,
            to_hyper=lambda mu, scale: (mu * scale, scale),
            from_hyper=lambda a, b: (a / b, b),
        ),
    ]
}
_OTHER_NAMES = {
    "gam": "gamma",
    "igamma": "inv_gamma",
    "igamma2": "inv_gamma",
    "inv_gamma2": "inv_gamma",
    "inv_gamma1": "igamma1",
    "student_t": "t",
}


def find_family(name: str) -> Family:
    plain = name.lower().removesuffix("_pdf")
    family = _FAMILIES.get(_OTHER_NAMES.get(plain, plain))
    if family is None:
        raise ValueError(f"unknown distribution {name!r}; {suggest(plain, [*_FAMILIES, *_OTHER_NAMES])}")
    return family


def moments_to_hyper(family: Family, mean: float, sd: float) -> Pair:
    if not (math.isfinite(mean) and sd > 0):
        raise ValueError(f"the mean must be finite and the sd positive; got {mean:g} and {sd:g}")
    return family.match_moments(mean, sd)
