"""Sobol' indices: each parameter's share of a target's variance over the prior."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rise_py.common.reports import Report, warn
from rise_py.common.types import Array, Seed
from rise_py.engine.surrogates.diagnostics import is_constant

if TYPE_CHECKING:
    import pandas as pd

    from rise_py.engine.surrogates.contract import Surrogate

POOR_Q2 = 0.7


class Variances(NamedTuple):
    """For subsets u of the inputs: `closed` is Var E[f | u], and `total` is E Var[f | all but u].

    Each has a column for each subset. Row 0 is the estimate, and any further rows are equally likely values.
    """

    closed: Array
    total: Array
    whole: Array


@dataclass(frozen=True, eq=False, repr=False)
class SobolIndices(Report):
    """`main` is a parameter's own share of the variance, and `total` adds its interactions.

    They are shares of the emulator's `variance`. `unexplained`, 1 - Q2, is the share of the target's variance
    that the emulator misses. Each interval has a row (low, high) for each name, with probability `level`.
    """

    names: list[str]
    main: Array
    total: Array
    variance: float
    unexplained: float
    main_interval: Array | None
    total_interval: Array | None
    level: float
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        table = pd.DataFrame({"param": self.names, "main": self.main, "total": self.total})
        if self.main_interval is not None:
            table[["main_low", "main_high"]] = self.main_interval
            table[["total_low", "total_high"]] = self.total_interval
        return table

    def _title(self) -> str:
        return "Sobol' indices over the prior" + (
            "" if self.main_interval is None else f", with {self.level:.0%} intervals"
        )

    def _format(self, number: float) -> str:
        return f"{number:.4f}"

    def _notes(self) -> list[str]:
        missed = f"The emulator leaves {self.unexplained:.1%} of the variance unexplained."
        return [*([] if math.isnan(self.unexplained) else [missed]), *self.notes]

    def plot(self, ax: Any = None) -> Any:
        """Bars of the indices, largest first. Returns the matplotlib figure."""
        from rise_py.plots.sensitivity import plot_indices

        return plot_indices(self.names, self.main, self.total, self.total_interval, self.unexplained, ax)


def sobol_indices(surrogate: "Surrogate", level: float, rng: Seed) -> SobolIndices:
    if not 0 < level < 1:
        raise ValueError(f"level is a probability, such as 0.9; got {level!r}")
    design, diagnostics, groups = surrogate.design, surrogate.diagnostics, surrogate.priors.groups
    subsets = np.zeros((len(groups), len(design.names)), dtype=bool)
    for subset, columns in zip(subsets, groups.values()):
        subset[columns] = True
    closed, total, whole = surrogate.variances(subsets, rng)

    cautions = []
    if is_constant(diagnostics.y) or not whole[0] > 0:
        whole = whole * np.nan
        cautions.append(f"The indices are undefined: {diagnostics.note or 'the emulator is flat'}.")
    elif diagnostics.note:
        cautions.append(f"The fit is unchecked, as Q2 is undefined: {diagnostics.note}.")
    elif diagnostics.Q2 < POOR_Q2:
        cautions.append(
            f"Poor fit: Q2 is {diagnostics.Q2:.2f}, so the indices may be far off; add points, or try method='auto'."
        )
    for caution in cautions:
        warn(caution)
    if design.failures:
        cautions.append(
            f"{design.failures.share:.0%} of the evaluations failed. The indices are over the whole prior, "
            "with the emulator extrapolated to where the target fails."
        )
    totals = np.clip(total / whole[:, None], 0, 1)
    mains = np.clip(closed / whole[:, None], 0, totals)
    return SobolIndices(
        list(groups),
        mains[0],
        totals[0],
        float(whole[0]),
        min(max(1 - diagnostics.Q2, 0.0), 1.0),
        _interval(mains, level),
        _interval(totals, level),
        level,
        tuple(cautions),
    )


def _interval(shares: Array, level: float) -> Array | None:
    if len(shares) == 1:
        return None
    low, high = np.quantile(shares[1:], [(1 - level) / 2, (1 + level) / 2], axis=0)
    return np.column_stack([np.minimum(low, shares[0]), np.maximum(high, shares[0])])
