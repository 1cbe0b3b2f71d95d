"""Sobol' indices: each parameter's share of a target's variance over the prior."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rise_py.common.reports import Report
from rise_py.common.types import Array

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class SobolIndices(Report):
    """`main` is a parameter's own share of the variance, and `total` adds its interactions.

    They are shares of the emulator's `variance`. `unexplained`, 1 - Q2, is the share of the target's
    variance that the emulator misses, and that the indices therefore say nothing about.
    """

    names: list[str]
    main: Array
    total: Array
    variance: float
    unexplained: float
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({"param": self.names, "main": self.main, "total": self.total})

    def _title(self) -> str:
        return "Sobol' indices over the prior"

    def _format(self, number: float) -> str:
        return f"{number:.4f}"

    def _notes(self) -> list[str]:
        missed = f"The emulator leaves {self.unexplained:.1%} of the variance unexplained."
        return [*([] if math.isnan(self.unexplained) else [missed]), *self.notes]

    def plot(self, ax: Any = None) -> Any:
        """Bars of the indices, largest first. Returns the matplotlib figure."""
        from rise_py.plots.sensitivity import plot_indices

        return plot_indices(self.names, self.main, self.total, self.unexplained, ax)
