"""Sobol' indices: each parameter's share of a target's variance over the prior."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rise_py.common.options import suggest
from rise_py.common.reports import Report, warn
from rise_py.common.types import Array, Mask, Seed
from rise_py.engine.evaluation import restricted_groups
from rise_py.engine.saving import Saveable
from rise_py.engine.surrogates.diagnostics import is_constant
from rise_py.priors import JointPrior

if TYPE_CHECKING:
    import pandas as pd

    from rise_py.engine.surrogates.contract import Surrogate

POOR_Q2 = 0.7
_MOST_PAIRED = 10


class Variances(NamedTuple):
    """For each subset u of the inputs: Var E[f | u], then for each: E Var[f | all but u], then the whole variance.

    `draw` gives rows of equally likely values of that vector. It is called only if intervals are asked for.
    """

    estimate: Array
    draw: Callable[[], Array]


def shares_of(variances: Array) -> tuple[Array, Array]:
    """The closed and the total indices, from rows laid out as in `Variances`."""
    with np.errstate(all="ignore"):
        closed, total = np.split(variances[..., :-1] / variances[..., -1:], 2, axis=-1)
    return closed, total


def _interval(estimate: Array, draws: Array, level: float) -> Array:
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0).clip(0, 1)
    return np.column_stack([np.minimum(low, estimate), np.maximum(high, estimate)])


@dataclass(frozen=True, eq=False, repr=False)
class SobolIndices(Report, Saveable):
    """`main` is a parameter's or group's own share of the variance, and `total` adds its interactions.

    They are shares of the emulator's `variance`. `unexplained`, 1 - Q2, is the share of the target's variance
    that the emulator misses. Each interval has a row (low, high) for each name, with probability `level`.
    """

    names: list[str]
    main: Array
    total: Array
    variance: float
    unexplained: float
    level: float
    notes: tuple[str, ...]
    _draw: Callable[[], Array] = field(compare=False)
    _of_pairs: Callable[[list[tuple[int, int]]], Variances] | None = None
    # For a target with several outputs, a row for each. `main` and `total` then weigh the outputs by their variance.
    main_by_output: Array | None = None
    total_by_output: Array | None = None

    @cached_property
    def _drawn(self) -> tuple[Array, Array]:
        return shares_of(self._draw())

    @property
    def main_interval(self) -> Array:
        """A row (low, high) for each of `main`."""
        return _interval(self.main, self._drawn[0], self.level)

    @property
    def total_interval(self) -> Array:
        """A row (low, high) for each of `total`."""
        return _interval(self.total, self._drawn[1], self.level)

    @cached_property
    def second_order(self) -> "pd.DataFrame":
        """The share of each pair's interaction alone, largest first, among the ten names with the largest totals."""
        import pandas as pd

        if self._of_pairs is None:
            raise ValueError("second-order indices come from an emulator; use sensitivity or sobol")
        leading = np.sort(np.argsort(-self.total, kind="stable")[:_MOST_PAIRED]).tolist()
        pairs = list(itertools.combinations(leading, 2))
        subsets = [*pairs, *((i, i) for i in leading)]
        signs = np.array([[(s == pair) - (s[0] == s[1] in pair) for pair in pairs] for s in subsets], dtype=float)
        variances = self._of_pairs(subsets)
        shares = (shares_of(variances.estimate)[0] @ signs).clip(0, 1)
        table = pd.DataFrame([[self.names[i], self.names[j]] for i, j in pairs], columns=["first", "second"])
        low, high = _interval(shares, shares_of(variances.draw())[0] @ signs, self.level).T
        return table.assign(index=shares, low=low, high=high).sort_values("index", ascending=False, ignore_index=True)

    @property
    def table(self) -> "pd.DataFrame":
        """The indices and their intervals, a row for each name."""
        import pandas as pd

        table = pd.DataFrame({"param": self.names, "main": self.main, "total": self.total})
        table[["main_low", "main_high"]] = self.main_interval
        table[["total_low", "total_high"]] = self.total_interval
        return table

    def _title(self) -> str:
        return f"Sobol' indices over the prior, with {self.level:.0%} intervals"

    def _format(self, number: float) -> str:
        return f"{number:.4f}"

    def _notes(self) -> list[str]:
        missed = f"The emulator leaves {self.unexplained:.1%} of the variance unexplained."
        return [*([] if math.isnan(self.unexplained) else [missed]), *self.notes]

    def plot(self, ax: Any = None) -> Any:
        """Bars of the indices, largest first. Returns the matplotlib figure."""
        from rise_py.plots.sensitivity import plot_indices

        return plot_indices(self.names, self.main, self.total, self.total_interval, self.unexplained, ax)

    def plot_by_output(self, ax: Any = None) -> Any:
        """Each name's total index along the outputs."""
        from rise_py.plots.curves import plot_indices_by_output

        if self.total_by_output is None:
            raise ValueError("this target has one output; use plot")
        return plot_indices_by_output(self.names, self.total_by_output, ax)

    def __getstate__(self) -> dict[str, Any]:
        """A copy that travels keeps its intervals, and not the emulator behind them."""
        return self.__dict__ | {"_drawn": self._drawn, "_draw": None, "_of_pairs": None}


def restriction_notes(priors: JointPrior) -> list[str]:
    """What a table of indices says about a restricted prior."""
    note = "The prior is cut to the points that the restrictions admit. Parameters that they tie share one index."
    return [note] if restricted_groups(priors) else []


def subsets_of(priors: JointPrior, groups: Mapping[str, Sequence[str]] | None) -> tuple[list[str], Mask]:
    """The labels and the columns of the user's `groups`, or of the prior's own independent ones."""
    own = priors.groups
    known = {name: [column] for column, name in enumerate(priors.names)} | own
    chosen = {name: [name] for name in own} if groups is None else groups
    subsets = np.zeros((len(chosen), len(priors)), dtype=bool)
    for subset, (label, members) in zip(subsets, chosen.items()):
        for name in [members] if isinstance(members, str) else members:
            if name not in known:
                raise ValueError(f"group {label!r}: {name!r} is not a parameter or a block; {suggest(name, known)}")
            subset[known[name]] = True
        for name, columns in own.items():
            if subset[columns].any() and not subset[columns].all():
                raise ValueError(f"group {label!r} splits {name!r}, which is one dependent block; take all of it")
    return list(chosen), subsets


def _doubted(found: Variances, q2: float, rng: Seed) -> Variances:
    """A poor fit's model of its own error is no better than the fit. As Q2 falls to 0, the draws give way to
    shares about which nothing is known but that most are small."""
    if not q2 < POOR_Q2:
        return found

    def draw() -> Array:
        rows, generator = found.draw(), np.random.default_rng(rng).spawn(1)[0]
        count, doubt = rows.shape[1] // 2, min(1 - q2 / POOR_Q2, 1.0)
        total = generator.random((len(rows), count)) ** max(count / 2, 2)
        unknown = np.hstack([total * generator.random(total.shape), total, np.ones((len(rows), 1))])
        return np.where(generator.random((len(rows), 1)) < doubt / 2, unknown * found.estimate[-1], rows)

    return Variances(found.estimate, draw)


def sobol_indices(
    surrogate: "Surrogate", groups: Mapping[str, Sequence[str]] | None, level: float, rng: Seed
) -> SobolIndices:
    """What `Surrogate.sobol` returns."""
    if not 0 < level < 1:
        raise ValueError(f"level is a probability, such as 0.9; got {level!r}")
    design, diagnostics = surrogate.design, surrogate.diagnostics
    names, subsets = subsets_of(surrogate.priors, groups)

    def variances(chosen: Mask) -> Variances:
        return _doubted(surrogate.variances(chosen, rng), diagnostics.Q2, rng)

    estimate, draw = variances(subsets)

    cautions = []
    if is_constant(diagnostics.y) or not estimate[-1] > 0:
        estimate = estimate * np.nan
        cautions.append(f"The indices are undefined: {diagnostics.note or 'the emulator is flat'}.")
    elif diagnostics.note:
        cautions.append(f"The fit is unchecked, as Q2 is undefined: {diagnostics.note}.")
    elif diagnostics.Q2 < POOR_Q2:
        other = ", or try method='auto'" if isinstance(surrogate.settings.get("order"), int) else ""
        cautions.append(f"Poor fit: Q2 is {diagnostics.Q2:.2f}, so the indices may be far off; add points{other}.")
    for caution in cautions:
        warn(caution)
    if design.failures:
        cautions.append(
            f"{design.failures.percent} of the evaluations failed. The indices are over the whole prior, "
            "with the emulator extrapolated to where the target fails."
        )

    cautions += restriction_notes(surrogate.priors)

    def of_pairs(pairs: list[tuple[int, int]]) -> Variances:
        return variances(np.array([subsets[i] | subsets[j] for i, j in pairs]))

    closed, total = shares_of(estimate)
    total, unexplained = total.clip(0, 1), min(max(1 - diagnostics.Q2, 0.0), 1.0)
    return SobolIndices(
        names,
        closed.clip(0, total),
        total,
        float(estimate[-1]),
        unexplained,
        level,
        tuple(cautions),
        draw,
        of_pairs,
    )
