"""Nested designs, in which every run has its partners, and the data for each term that partners give."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rise_py.common.options import whole_number
from rise_py.common.types import Array, Indices, Mask, Seed
from rise_py.engine.surrogates.designs import doe
from rise_py.engine.surrogates.gaussian.emulator import MAX_POINTS
from rise_py.engine.surrogates.inputs import nearest
from rise_py.engine.surrogates.nested.structure import NEAR, Structure, Subset
from rise_py.priors import JointPrior

FEWEST_RUNS = 6  # of a term, so that its errors have more than four degrees of freedom
_SAME_POINT = 3e-5  # in prior standard deviations; it lets through a file with six digits
_ROUNDING = 32 * np.finfo(float).eps
# A change below this share of a switch's effect is taken as the simulator's noise.
TOLERANCE = 0.01


def design_sizes(
    structure: Structure, base: Any = None, extended: Any = None, interactions: Any = None, oversampling: float = 3.0
) -> dict[Subset, int]:
    """The number of runs for each subset. By default there are half as many extended runs as base ones."""
    if extended is None and base is None:
        widest = max(len(structure.columns((i,))) for i in range(len(structure.switches)))
        extended = math.ceil(oversampling * max(3 * widest, 10))
    elif extended is None:
        extended = max(whole_number("base", base, FEWEST_RUNS) // 2, FEWEST_RUNS)
    extended = whole_number("extended", extended, FEWEST_RUNS)
    base = 2 * extended if base is None else whole_number("base", base, FEWEST_RUNS)
    interactions = max(extended // 2, FEWEST_RUNS) if interactions is None else interactions
    interactions = whole_number("interactions", interactions, FEWEST_RUNS)
    if not MAX_POINTS >= base >= extended >= interactions:
        raise ValueError(
            f"each run needs its partners, so {MAX_POINTS:,} >= base >= extended >= interactions must hold; "
            f"got {base:,}, {extended:,} and {interactions:,}"
        )
    return {subset: (base, extended, interactions)[min(len(subset), 2)] for subset in structure.subsets}


def sizes_for(structure: Structure, nsamples: Any, oversampling: float, given: dict[str, Any]) -> dict[str, Any]:
    """The sizes that `emulate`'s options stand for: those `given`, or `nsamples` runs in the usual proportions."""
    if nsamples is None:
        sized = given.keys() & {"base", "extended"}
        return given if sized else given | {"extended": design_sizes(structure, oversampling=oversampling)[(0,)]}
    if given:
        raise TypeError(f"give nsamples or {' and '.join(given)}, not both")
    count, singles = len(structure.subsets), len(structure.switches)
    total = whole_number("nsamples", nsamples, 2 * FEWEST_RUNS * count)
    extended = int(total / (2 + singles + (count - 1 - singles) / 2))
    others = sum(size for subset, size in design_sizes(structure, extended=extended).items() if subset)
    return {"base": total - others, "extended": extended}


def nested_design(
    structure: Structure, priors: JointPrior, sizes: Mapping[Subset, int], near: int, scheme: str, rng: Seed
) -> Array:
    """For each subset, the first rows of one sequence with the other switches off. The last rows of
    the base are also run `near` the off values."""
    if near > sizes[()]:
        raise ValueError(f"each run near the off values needs a partner, so near is at most {sizes[()]}; got {near}")
    generator = np.random.default_rng(rng)
    X = doe(n=sizes[()], priors=priors, scheme=scheme, rng=generator)
    close = near_off(structure, X[sizes[()] - near : sizes[()]], generator)
    blocks = [structure.only(subset, X[:size]) for subset, size in sizes.items()]
    return np.vstack([*blocks, *(structure.only(subset, close) for subset in sizes if subset)])


def near_off(structure: Structure, X: Array, rng: np.random.Generator) -> Array:
    """These rows with each switch spread evenly within `NEAR` of its off value, on the side where it was."""
    moved = X.copy()
    for switch in structure.switches:
        shares = (rng.permutation(len(X)) + 1 - rng.random(len(X))) / max(len(X), 1)
        moved[:, switch.column] = switch.value_at(np.sign(switch.distance(X)) * NEAR * shares)
    return moved


def like_the_prior(structure: Structure, priors: JointPrior, X: Array) -> Mask:
    """All rows but those near the off values that the prior would not put there. They would flatter a score."""
    share = 1.0
    for switch in structure.switches:
        share *= np.ptp(priors.factors[switch.column].cdf(switch.value_at(np.array([-NEAR, NEAR]))))
    near, expected = structure.is_near(X), share * len(X)
    return np.ones(len(X), bool) if near.sum() > len(X) - FEWEST_RUNS else ~near | (np.cumsum(near) <= round(expected))


class Group(NamedTuple):
    """The distinct runs with just one subset on: the first row of each, and its value or the mean of its repeats.

    `partners` gives, for each subset of that one, the place of each run's partner in that subset's group.
    """

    rows: Indices
    y: Array
    partners: dict[Subset, Indices]


def group_runs(structure: Structure, X: Array, T: Array, y: Array) -> dict[Subset, Group]:
    """Sort runs, with coordinates `T`, by the switches that are on. A failed run has NaN in `y`."""
    groups: dict[Subset, Group] = {}
    repeats = []
    for subset in structure.subsets:
        rows, columns = np.flatnonzero(structure.has_only(subset, X)), structure.columns(subset)
        _, first, places = np.unique(X[rows][:, columns], axis=0, return_index=True, return_inverse=True)
        order = np.argsort(first)
        first, places, worked = rows[first[order]], np.argsort(order)[places.ravel()], ~np.isnan(y[rows])
        with np.errstate(invalid="ignore"):
            means = np.bincount(places[worked], y[rows[worked]], len(first)) / np.bincount(places, worked, len(first))
        repeats.append((rows, first[places]))
        partners = {subset: np.arange(len(first))}
        for fewer, group in groups.items():
            if set(fewer) < set(subset):
                partners[fewer] = _partners(structure, fewer, T, first, group.rows)
        groups[subset] = Group(first, means, partners)
    _check_repeats(structure, X, y, groups, *map(np.concatenate, zip(*repeats)))
    return groups


def match(structure: Structure, subset: Subset, T: Array, rows: Indices, candidates: Indices) -> Indices:
    """For each of `rows`, the place of a candidate with the same inputs among those that `subset` uses, or -1."""
    if not (len(rows) and len(candidates)):
        return np.full(len(rows), -1)
    columns = structure.columns(subset)
    places, distances = nearest(T[rows][:, columns], T[candidates][:, columns])
    return np.where(distances <= _SAME_POINT, places, -1)


def _partners(structure: Structure, subset: Subset, T: Array, rows: Indices, candidates: Indices) -> Indices:
    places = match(structure, subset, T, rows, candidates)
    lacking = rows[places < 0]
    if len(lacking):
        same = ", ".join(structure.names[j] for j in structure.columns(subset))
        offs = " and ".join(f"{s.name} = {s.off:g}" for i, s in enumerate(structure.switches) if i not in subset)
        others = ", ".join(map(str, lacking[1:8])) + f" and {len(lacking) - 8} more" * (len(lacking) > 8)
        raise ValueError(
            f"row {lacking[0]} has no partner: a run with the same {same}, and {offs}"
            + (f"; nor has row {others}" if others else "")
            + ". Give the inputs to six digits or more, add the runs that missing_partners(X) lists, or remove the rows"
        )
    return places


def missing_partners(structure: Structure, X: Array, T: Array) -> Array:
    blocks, on = [], structure.distances(X) != 0
    for subset in structure.subsets:
        own = structure.has_only(subset, X)
        rows = np.flatnonzero(on[:, subset].all(axis=1) & ~own)
        lacking = X[rows[match(structure, subset, T, rows, np.flatnonzero(own)) < 0]]
        first = np.unique(lacking[:, structure.columns(subset)], axis=0, return_index=True)[1]
        blocks.append(structure.only(subset, lacking[np.sort(first)]))
    return np.vstack(blocks)


def increments(groups: Mapping[Subset, Group], subset: Subset) -> Array:
    """Delta_S, the sum over subsets T of S of (-1)^(|S| - |T|) y(only T on). It is NaN if any of them failed."""
    parts = np.array([(-1) ** (len(subset) - len(T)) * groups[T].y[at] for T, at in groups[subset].partners.items()])
    total = parts.sum(axis=0)
    return np.where(np.abs(total) <= _ROUNDING * np.abs(parts).max(axis=0), 0.0, total)


def _check_repeats(
    structure: Structure, X: Array, y: Array, groups: Mapping[Subset, Group], rows: Indices, firsts: Indices
) -> None:
    """Runs that differ only in idle inputs must agree."""
    effects = np.concatenate([increments(groups, subset) for subset in itertools.islice(groups, 1, None)])
    effects = np.abs(effects[~np.isnan(effects)])
    idle, gaps = structure.idle(X[rows]) & (X[rows] != X[firsts]), np.abs(y[rows] - y[firsts])
    for k in np.flatnonzero(idle.any(axis=1) & (gaps > TOLERANCE * effects.sum() / max(len(effects), 1))):
        names = ", ".join(itertools.compress(structure.names, idle[k]))
        raise ValueError(
            f"the simulators do not nest: rows {firsts[k]} and {rows[k]} differ only in {names}, which should not act "
            f"while the switch is off, yet give {y[firsts[k]]:.6g} and {y[rows[k]]:.6g}. Take it out of extra"
        )
