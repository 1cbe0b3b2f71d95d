"""RISE's cell forms of a prior, and the forms that Python adds."""

import math
import numbers
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rise_py.priors.distributions import UserDensity, adopt, is_distribution
from rise_py.priors.families import Family, find_family, moments_to_hyper
from rise_py.priors.marginal import Marginal

_FORMS = (
    "write (start, lb, ub), (start, mean, sd, 'dist'), (start, low, high, 'dist(0.9)') or "
    "(start, a, b, 'dist(hpp)'), with optional bounds after the name, or give a frozen scipy distribution"
)
_LABEL = re.compile(r"\s*(\w+)\s*(?:\(\s*(hpp|\d*\.?\d+)\s*\))?\s*", re.IGNORECASE)

# RISE stops an inverse gamma at 10, a size no shock reaches. The cap yields to a bound of the user's,
# and to a prior that has real mass beyond it.
_INVERSE_GAMMA_CAP = 10.0
_MOST_MASS_CAPPED = 0.05


def read_cell(cell: Any, trunc: float) -> Marginal:
    """One parameter's prior, from any of the forms in docs/priors.md."""
    if isinstance(cell, Marginal):
        return cell if cell.trunc == trunc else replace(cell, trunc=trunc)
    if is_distribution(cell):
        cell = (None, cell)
    if isinstance(cell, str) or not isinstance(cell, Sequence | np.ndarray):
        raise ValueError(f"{cell!r} is not a prior; {_FORMS}")
    items = [math.nan if item is None else item for item in cell]
    named = [i for i, item in enumerate(items) if not isinstance(item, numbers.Real)]
    if not named and len(items) == 3:
        return Marginal.uniform(float(items[1]), float(items[2]), start=float(items[0]))
    if len(named) != 1 or named[0] == 0 or len(items) - named[0] > 3:
        raise ValueError(f"cannot read {tuple(cell)!r}; {_FORMS}")

    kind = items[named[0]]
    start, *values = map(float, items[: named[0]])
    lb, ub, *_ = [*map(float, items[named[0] + 1 :]), math.nan, math.nan]
    limits = (-math.inf if math.isnan(lb) else lb, math.inf if math.isnan(ub) else ub)
    if isinstance(kind, str) and len(values) in (2, 4):
        return _named(kind, start, values, limits, trunc)
    if is_distribution(kind) and not values:
        distribution, description = adopt(kind)
        return Marginal(distribution, limits, trunc, start, "distribution", description)
    if callable(kind) and len(values) == 2:
        return Marginal(UserDensity(kind, *values), limits, 0.0, start, "function", "the given density")
    raise ValueError(f"cannot read {tuple(cell)!r}; {_FORMS}")


def _named(label: str, start: float, values: list[float], limits: tuple[float, float], trunc: float) -> Marginal:
    parts = _LABEL.fullmatch(label)
    if parts is None:
        raise ValueError(f"cannot read the distribution {label!r}; {_FORMS}")
    family = find_family(parts[1])
    first, second, *extras = values
    if not np.isnan(extras).all():
        family = family.with_extras(*extras)
    elif family.name == "t":
        raise ValueError("a t prior needs its degrees of freedom: (start, mean, sd, degrees, None, 't')")
    (a, b), given = _hyperparameters(family, parts[2], first, second)
    distribution = family.build(a, b)
    if (
        family.name == "inv_gamma"
        and limits[1] == math.inf
        and not max(start, limits[0]) >= _INVERSE_GAMMA_CAP
        and distribution.sf(_INVERSE_GAMMA_CAP) < _MOST_MASS_CAPPED
    ):
        limits = (limits[0], _INVERSE_GAMMA_CAP)
    return Marginal(distribution, limits, trunc, start, given, family.describe(a, b), a, b)


def _hyperparameters(family: Family, form: str | None, u: float, v: float) -> tuple[tuple[float, float], str]:
    if form is None:
        return moments_to_hyper(family, u, v), f"mean {u:.6g}, sd {v:.6g}"
    if form.lower() == "hpp":
        return (u, v), f"hyperparameters {u:.6g}, {v:.6g}"
    probability = float(form)
    if not 0 < probability < 1:
        raise ValueError(f"the probability must lie between 0 and 1, as in '{family.name}(0.9)'; got {form}")
    if not -math.inf < u < v < math.inf:
        raise ValueError(f"the lower quantile {u:g} must be below the upper one {v:g}, and both finite")
    return family.match_quantiles(u, v, (1 - probability) / 2), f"{100 * probability:g}% in [{u:.6g}, {v:.6g}]"
