"""Partial variances of an emulator by quasi-Monte Carlo, for families with no formula for them."""

from collections.abc import Callable

import numpy as np

from rise_py.common.types import Array, Mask
from rise_py.engine.surrogates.designs import unit_design
from rise_py.engine.surrogates.indices import Variances
from rise_py.engine.surrogates.inputs import Inputs

_REPLICATES = 8
_POINTS = 2048  # in each replicate


def pick_freeze(
    mean: Callable[[Array], Array],
    paths: Callable[[], Callable[[Array], Array]],
    inputs: Inputs,
    subsets: Mask,
    rng: np.random.Generator,
) -> Variances:
    """The estimate comes from `mean`. Draws add what each column of `paths()` changes, and the error of the
    integration. Both functions take coordinates.
    """
    estimate, changed = integrals(mean, inputs, subsets, rng)

    def draw() -> Array:
        changes = changed(paths())
        # Paths are rougher than the mean, and the truth may be or not: so a change counts in either direction.
        return np.vstack([estimate + changes, estimate - changes])

    return Variances(estimate, draw)


def integrals(
    mean: Callable[[Array], Array], inputs: Inputs, subsets: Mask, rng: np.random.Generator
) -> tuple[Array, Callable[[Callable[[Array], Array]], Array]]:
    """The `moments` of `mean`, and a function that gives what each output of a variant of it changes in them,
    plus a draw of the integration's error."""
    pairs = [paired_samples(inputs, _POINTS, rng) for _ in range(_REPLICATES)]
    replicates = np.array([moments(lambda T: mean(T)[:, None], A, B, subsets)[0] for A, B in pairs])
    centre = replicates.mean(axis=0)
    estimate = centre.copy()
    if subsets.any(axis=0).all():
        # Totals add up to the variance or more (Efron and Stein 1981), though one extreme point may say otherwise.
        estimate[-1] = min(centre[-1], centre[len(subsets) : -1].sum())

    def changed(variants: Callable[[Array], Array]) -> Array:
        changes = moments(variants, pairs[0][0], pairs[0][1], subsets) - replicates[0]
        return changes + rng.standard_normal((len(changes), _REPLICATES)) @ (replicates - centre) / (_REPLICATES - 1)

    return estimate, changed


def paired_samples(inputs: Inputs, n: int, rng: np.random.Generator) -> list[Array]:
    """Two independent samples of the prior, in coordinates."""
    d = len(inputs.priors)
    return [
        inputs(inputs.priors.ppf(half).reshape(-1, d)) for half in np.hsplit(unit_design(n, 2 * d, "sobol", rng), 2)
    ]


def moments(function: Callable[[Array], Array], A: Array, B: Array, subsets: Mask) -> Array:
    """For each output: closed variances (Saltelli 2010), total variances (Jansen 1999), the whole variance."""
    at_A, at_B = function(A), function(B)
    both = np.vstack([at_A, at_B])
    centred = at_B - both.mean(axis=0)
    closed, total = [], []
    for subset in subsets:
        change = function(np.where(subset, B, A)) - at_A
        closed.append(np.mean(centred * change, axis=0))
        total.append(np.mean(change**2, axis=0) / 2)
    return np.column_stack([*closed, *total, both.var(axis=0)])
