"""Designs of experiments: points that fill the prior evenly."""

import math
from typing import Any

import numpy as np
import scipy

from rise_py.common.options import accepts_pairs, check_choice, whole_number
from rise_py.common.types import Array, Seed
from rise_py.priors import as_prior

SCHEMES = ("latin_hypercube", "sobol", "halton")
MAX_DESIGN_CELLS = 200_000_000


@accepts_pairs
def doe(
    lb: Any = None,
    ub: Any = None,
    n: int | None = None,
    *,
    scheme: str = "latin_hypercube",
    priors: Any = None,
    rng: Seed = None,
) -> Array:
    """`n` points, a row each, spread over the box [lb, ub], or over `priors` within it."""
    prior = as_prior(lb, ub, priors)
    return prior.ppf(unit_design(whole_number("n", n, minimum=1), len(prior), scheme, rng)).reshape(-1, len(prior))


def unit_design(n: int, d: int, scheme: str, rng: Seed) -> Array:
    """A randomised design in the unit cube."""
    check_choice("scheme", scheme, SCHEMES)
    if n * d > MAX_DESIGN_CELLS:
        raise ValueError(f"{n:,} points in {d} parameters pass the limit of {MAX_DESIGN_CELLS:,} numbers; use fewer")
    generator = np.random.default_rng(rng)
    if scheme == "sobol":
        return scipy.stats.qmc.Sobol(d, rng=generator).random_base2((n - 1).bit_length())[:n]
    engine = scipy.stats.qmc.Halton if scheme == "halton" else scipy.stats.qmc.LatinHypercube
    return engine(d, rng=generator).random(n)


def points_for_adaptive_fit(d: int, oversampling: float) -> int:
    """The default design of a family without a fixed number of terms: 15 points for each of `d` inputs."""
    return math.ceil(oversampling * max(5 * d, 10))
