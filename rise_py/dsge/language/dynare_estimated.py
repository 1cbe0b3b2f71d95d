"""Dynare's `estimated_params` block, and the `_init` and `_bounds` blocks that amend it."""

import math
from dataclasses import dataclass, replace

from rise_py.dsge.language.expressions import Scope
from rise_py.dsge.language.source import Source
from rise_py.dsge.language.syntax import Node
from rise_py.priors import Marginal
from rise_py.priors.distributions import Uniform
from rise_py.priors.dynare import dynare_prior

_NO_PRIOR = Marginal(Uniform((-math.inf, math.inf), normalised=False), given="no prior", read_as="flat")


@dataclass
class Estimated:
    """One line. `rank` sorts the vector as Dynare does; NaN is an empty field."""

    position: int
    rank: int
    is_correlation: bool
    prior: Marginal = _NO_PRIOR
    prior_mean: float = math.nan
    start: float = math.nan
    lb: float = math.nan
    ub: float = math.nan

    def read(self, fields: list[Node], numbers: Scope) -> None:
        """`[start, [lb, ub,]] [shape, mean, sd, [p3, p4, jscale]]`."""
        shapes = [i for i, field in enumerate(fields) if _shape(field)]
        split = shapes[0] if shapes else len(fields)
        if split not in (0, 1, 3) or (shapes and not 3 <= len(fields) - split <= 6):
            raise ValueError("expected: name, [start, [lb, ub,]] shape, mean, sd [, p3, p4, jscale]")
        self.start, self.lb, self.ub = field_values(fields[:split], numbers, 3)
        if shapes:
            values = field_values(fields[split + 1 : split + 5], numbers, 4)
            self.prior, self.prior_mean = dynare_prior(_shape(fields[split]), *values)

    def marginal(self, calibrated: float, use_calibration: bool) -> Marginal:
        defaults = (calibrated, self.prior_mean) if use_calibration else (self.prior_mean, calibrated)
        start = next((value for value in (self.start, *defaults) if not math.isnan(value)), math.nan)
        widest = 1.0 if self.is_correlation else math.inf
        limits = (max(-widest, self.lb), min(widest, self.ub))  # max and min pass over a NaN in second place
        return replace(self.prior, limits=limits, given_start=start)


def _shape(field: Node) -> str:
    word = str(field.children[0].children[0]) if field.children and field.children[0].data == "name" else ""
    return word if word.lower().endswith("_pdf") else ""


def field_values(fields: list[Node], numbers: Scope, count: int) -> list[float]:
    if len(fields) > count:
        raise ValueError(f"expected at most {count} values after the name, not {len(fields)}")
    values = [numbers.number(field.children[0]) if field.children else math.nan for field in fields]
    return values + [math.nan] * (count - len(values))


def estimated_priors(
    source: Source, lines: dict[str, Estimated], calibration: dict[str, float], use_calibration: bool
) -> dict[str, Marginal]:
    priors = {}
    with_priors = any(not line.prior.is_flat for line in lines.values())
    for name, line in sorted(lines.items(), key=lambda item: item[1].rank):
        if with_priors and line.prior.is_flat:
            raise source.error(line.position, f"{name} has no prior, while others do; give all or none one")
        try:
            priors[name] = line.marginal(calibration[name], use_calibration)
        except ValueError as error:
            raise source.error(line.position, f"prior of {name!r}: {error}") from None
    return priors
