"""Which inputs are shared, which are switches, and which act only when a switch is on."""

import itertools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rise_py.common.options import chosen_names
from rise_py.common.types import Array, Mask
from rise_py.engine.surrogates.inputs import ASINH, PLAIN, Inputs
from rise_py.priors import JointPrior

# Some switches, by their places in `Structure.switches`. The empty one stands for the base simulator.
Subset = tuple[int, ...]

MAX_SWITCHES = 6
# Distances from an off value, as shares of the switch's range.
NEAR = 0.05
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Switch:
    """A value v lies at the signed distance u = squeeze(v - off) / reach, which is 1 at the far end of the prior.

    squeeze is asinh(rate * .) for a prior with a heavy tail, where a power of v would magnify every error.
    Otherwise `rate` is 0, and it is the identity. `extra` are the columns that the switch wakes.
    """

    name: str
    column: int
    off: float
    rate: float
    reach: float
    extra: tuple[int, ...]

    def squeeze(self, v: Array) -> Array:
        return np.arcsinh(self.rate * (v - self.off)) if self.rate else v - self.off

    def distance(self, X: Array) -> Array:
        """u for each row. An off value may come in single precision."""
        v = X[:, self.column]
        u = self.squeeze(v) / self.reach
        return np.where((np.abs(u) < _ROUNDING) | (v == np.float32(self.off)), 0.0, u)

    def value_at(self, u: Array) -> Array:
        return self.off + (np.sinh(self.reach * u) / self.rate if self.rate else self.reach * u)

    def slope(self, X: Array) -> Array:
        """du/dv for each row."""
        return (self.rate or 1.0) / np.hypot(1, self.rate * (X[:, self.column] - self.off)) / self.reach


@dataclass(frozen=True)
class Structure:
    names: tuple[str, ...]
    switches: tuple[Switch, ...]

    @classmethod
    def read(cls, priors: JointPrior, switches: Any, extra: Any) -> "Structure":
        """From the user's dicts, whose inputs are names or positions."""
        names = priors.names
        if not (isinstance(switches, Mapping) and switches):
            raise ValueError(
                f"switches must map each switch to its off value, as in {{'habit': 0.0}}; got {switches!r}"
            )
        if len(switches) > MAX_SWITCHES:
            raise ValueError(f"each switch doubles the terms, so at most {MAX_SWITCHES} are taken; got {len(switches)}")
        if not isinstance(extra, Mapping | None):
            raise ValueError(f"extra must map a switch to the inputs that it wakes, as in {{2: [3]}}; got {extra!r}")
        offs = dict(zip(columns_of(switches, names), switches.values()))
        woken: dict[int, tuple[int, ...]] = {}
        for column, inputs in zip(columns_of(extra or {}, names), (extra or {}).values()):
            if column not in offs:
                raise ValueError(f"extra lists inputs for {names[column]}, which is not a switch; add it to switches")
            several = isinstance(inputs, Iterable) and not isinstance(inputs, str)
            woken[column] = tuple(columns_of(inputs if several else [inputs], names))
        for column in itertools.chain(*woken.values()):
            if column in offs:
                raise ValueError(f"{names[column]} is both a switch and an extra input; list it as a switch only")
        special = {*offs, *itertools.chain(*woken.values())}
        for column in special.intersection(itertools.chain(*priors.blocks)):
            raise ValueError(f"{names[column]} is in a Dirichlet block, so it can only be a shared input")
        if all(factor.is_fixed for column, factor in enumerate(priors.factors) if column not in special):
            raise ValueError("no shared input varies, so the base simulator is one number; use a gp")
        return cls(tuple(names), tuple(_switch(priors, j, off, woken.get(j, ())) for j, off in offs.items()))

    @property
    def subsets(self) -> list[Subset]:
        """Every subset of the switches, each after its own subsets. The last has them all."""
        places = range(len(self.switches))
        return [subset for size in range(len(places) + 1) for subset in itertools.combinations(places, size)]

    def label(self, subset: Subset) -> str:
        return " & ".join(self.switches[i].name for i in subset) or "base"

    def columns(self, subset: Subset) -> list[int]:
        """The inputs that act when only `subset` is on."""
        owned = [{switch.column, *switch.extra} for switch in self.switches]
        shared = set(range(len(self.names))).difference(*owned)
        return sorted(shared.union(*(owned[i] for i in subset)))

    def distances(self, X: Array) -> Array:
        """A column for each switch."""
        return np.column_stack([switch.distance(X) for switch in self.switches])

    def has_only(self, subset: Subset, X: Array) -> Mask:
        """Whether each row has just these switches on."""
        return np.all((self.distances(X) != 0) == np.isin(range(len(self.switches)), subset), axis=1)

    def is_near(self, X: Array) -> Mask:
        """Whether each row is close to the base simulator, without being it."""
        farthest = np.abs(self.distances(X)).max(axis=1)
        return (farthest > 0) & (farthest <= NEAR)

    def only(self, subset: Subset, X: Array) -> Array:
        """These rows with the other switches off."""
        changed = X.copy()
        for i, switch in enumerate(self.switches):
            if i not in subset:
                changed[:, switch.column] = switch.off
        return changed

    def towards_off(self, X: Array, shares: Any, subset: Subset | None = None) -> Array:
        """These rows with the switches, or those of `subset`, at `shares` of their distance from off."""
        moved = X.copy()
        for i, switch in enumerate(self.switches):
            if subset is None or i in subset:
                moved[:, switch.column] = switch.off + shares * (X[:, switch.column] - switch.off)
        return moved

    def idle(self, X: Array) -> Mask:
        """The entries of `X` that do not act: extra inputs whose switches are all off."""
        idle = np.zeros(X.shape, dtype=bool)
        for switch in self.switches:
            idle[:, switch.extra] = True
        for switch in self.switches:
            idle[:, switch.extra] &= (switch.distance(X) == 0)[:, None]
        return idle


def columns_of(keys: Iterable[Any], names: Sequence[str]) -> list[int]:
    """The column of each input, given by name or by position."""
    columns: list[int] = []
    for key in keys:
        if isinstance(key, str):
            column = names.index(chosen_names(key, names)[0])
        elif isinstance(key, numbers.Real) and not isinstance(key, bool) and key in range(len(names)):
            column = int(float(key))
        else:
            raise ValueError(f"an input is a name, or a position from 0 to {len(names) - 1}; got {key!r}")
        if column in columns:
            raise ValueError(f"{names[column]} is given twice; keep one")
        columns.append(column)
    return columns


def _switch(priors: JointPrior, column: int, off: Any, extra: tuple[int, ...]) -> Switch:
    name, prior = priors.names[column], priors.factors[column]
    if not (isinstance(off, numbers.Real) and math.isfinite(off)):
        raise ValueError(f"the off value of {name} must be a finite number; got {off!r}")
    ends = prior.ppf([0.001, 0.999])
    if np.all(ends == off):
        raise ValueError(f"{name} is held fixed at its off value, so it is never on; widen its bounds")
    is_heavy = Inputs(priors).maps[column, 0] != PLAIN
    rate = 1 / np.abs(prior.ppf([0.25, 0.75]) - float(off)).mean() if is_heavy else 0.0
    switch = Switch(name, column, float(off), float(rate), 1.0, extra)
    return replace(switch, reach=float(np.abs(switch.squeeze(ends)).max()))


def switched_inputs(priors: JointPrior, structure: Structure) -> Inputs:
    """Coordinates that reach the off values, which the log of a switch with a heavy tail would not."""
    inputs = Inputs(priors)
    for switch in structure.switches:
        if switch.rate:
            nodes, weights = priors.factors[switch.column].quadrature
            values = switch.squeeze(nodes)
            centre = weights @ values
            gain = (weights @ (values - centre) ** 2) ** -0.5
            inputs.maps[switch.column] = ASINH, switch.off, switch.rate, centre, gain
    return inputs
