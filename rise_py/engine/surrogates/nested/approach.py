"""The difference between two nested simulators, on the way to the off values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rise_py.common.points import as_numbers, as_rows
from rise_py.common.reports import Report
from rise_py.common.types import Array
from rise_py.engine.surrogates.nested.structure import Structure

if TYPE_CHECKING:
    import pandas as pd

    from rise_py.engine.surrogates.nested.emulator import hierarchical


@dataclass(frozen=True, eq=False, repr=False)
class Approach(Report):
    """The points `X` have their `switches` at `shares` of the way from off to the point asked about."""

    shares: Array
    X: Array
    switches: dict[str, Array]
    mean: Array
    sd: Array
    covariance: Array
    low: Array
    high: Array
    level: float

    @classmethod
    def along(cls, difference: "hierarchical", structure: Structure, x: Any, shares: Any, level: float) -> "Approach":
        point = as_rows(x, structure.names)
        if len(point) != 1:
            raise ValueError(f"near_off takes one point, not {len(point)}; difference takes many")
        steps = np.linspace(0, 1, 21) ** 2 if shares is None else as_numbers(shares, "shares").ravel()
        X = structure.towards_off(point.repeat(len(steps), axis=0), steps)
        values = {switch.name: X[:, switch.column] for switch in structure.switches}
        mean, sd, covariance = difference.predict(X, nargout=3)
        return cls(steps, X, values, mean, sd, covariance, *difference.interval(X, level=level), level)

    @property
    def table(self) -> "pd.DataFrame":
        """The difference, its sd and its interval at each step."""
        import pandas as pd

        columns = [*self.switches.values(), self.mean, self.sd, self.low, self.high]
        return pd.DataFrame(np.transpose(columns), columns=[*self.switches, "difference", "sd", "low", "high"])

    def _title(self) -> str:
        return f"Extension less base towards the off values, with {self.level:.0%} intervals"

    def _format(self, number: float) -> str:
        return f"{number:.4g}"

    def plot(self, ax: Any = None) -> Any:
        """The difference and its band. Returns the matplotlib figure."""
        from rise_py.plots.nested import plot_approach

        (name, values), *others = self.switches.items()
        label = f"Share of the way from off, for {', '.join(self.switches)}" if others else name
        return plot_approach(self.shares if others else values, label, self.mean, self.low, self.high, self.level, ax)
