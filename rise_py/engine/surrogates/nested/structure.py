"""Which inputs are shared, which are switches, and which act only when a switch is on."""

import itertools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rise_py.common.options import chosen_names
from rise_py.common.types import Array, Mask
from rise_py.engine.surrogates.inputs import ASINH, LOG, Inputs
from rise_py.priors import JointPrior

# Some switches, by their places in `Structure.switches`. The empty one stands for the base simulator.
Subset = tuple[int, ...]

MAX_SWITCHES = 6
# Distances from an off value, as shares of the switch's range.
NEAR = 0.05
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Switch:
    """`reach` is the distance from `off` to the far end of the prior. `extra` are the columns that it wakes."""

    name: str
    column: int
    off: float
    reach: float
    extra: tuple[int, ...]

    def distance(self, X: Array) -> Array:
        """u = (v - off) / reach for each row, with its sign. An off value may come in single precision."""
        v = X[:, self.column]
        u = (v - self.off) / self.reach
        return np.where((np.abs(u) < _ROUNDING) | (v == np.float32(self.off)), 0.0, u)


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
    reach = float(np.abs(prior.ppf([0.001, 0.999]) - float(off)).max())
    if not reach:
        raise ValueError(f"{name} is held fixed at its off value, so it is never on; widen its bounds")
    return Switch(name, column, float(off), reach, extra)


class SwitchedInputs(Inputs):
    """Coordinates that reach the off values: a switch with a heavy tail has an asinh in place of its log."""

    def __init__(self, priors: JointPrior, structure: Structure) -> None:
        super().__init__(priors)
        self.structure = structure

    @cached_property
    def maps(self) -> Array:
        maps = Inputs(self.priors).maps
        for switch in self.structure.switches:
            if maps[switch.column, 0] == LOG:
                nodes, weights = self.priors.factors[switch.column].quadrature
                rate = 1 / (weights @ np.abs(nodes - switch.off) ** 0.5) ** 2
                values = np.arcsinh(rate * (nodes - switch.off))
                centre = weights @ values
                maps[switch.column] = ASINH, switch.off, rate, centre, (weights @ (values - centre) ** 2) ** -0.5
        return maps
