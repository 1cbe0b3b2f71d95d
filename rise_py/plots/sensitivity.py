"""Figures of sensitivity indices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rise_py.common.types import Array
from rise_py.plots.style import ACCENT, DARK, LIGHT, literal, new_axes, title


def plot_indices(
    names: Sequence[str], main: Array, total: Array, interval: Array | None, unexplained: float, ax: Any = None
) -> Any:
    ax = new_axes(ax, 6.0, 1.4 + 0.26 * len(names))
    order = np.argsort(total, kind="stable")
    rows = np.arange(len(names))
    whole = ax.barh(rows, total[order], color=LIGHT, label="total: with interactions")
    own = ax.barh(rows, main[order], color=DARK, label="main: on its own")
    ends = np.column_stack([total, total])[order] if interval is None else interval[order]
    ax.hlines(rows, *ends.T, color=ACCENT, linewidth=1.2)
    for row, share, end in zip(rows, total[order], ends[:, 1]):
        ax.annotate(f"{share:.3f}", (end, row), (3, 0), textcoords="offset points", va="center", fontsize="small")
    ax.set_yticks(rows, [literal(names[i]) for i in order])
    ax.margins(x=0.12, y=0.02)
    ax.set_xlabel("Share of the variance over the prior")
    missed = "" if math.isnan(unexplained) else f" ({unexplained:.1%} of the variance unexplained)"
    title(ax, f"Sobol' indices{missed}")
    ax.figure.legend(handles=[own, whole], loc="outside lower center", ncols=2, frameon=False)
    return ax.figure
