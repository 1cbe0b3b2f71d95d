"""Figures of sensitivity indices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rise_py.common.types import Array
from rise_py.plots.style import DARK, LIGHT, literal, new_axes


def plot_indices(names: Sequence[str], main: Array, total: Array, unexplained: float, ax: Any = None) -> Any:
    ax = new_axes(ax, 6.0, 1.4 + 0.26 * len(names))
    order = np.argsort(total, kind="stable")
    rows = np.arange(len(names))
    whole = ax.barh(rows, total[order], color=LIGHT, label="total: with interactions")
    own = ax.barh(rows, main[order], color=DARK, label="main: on its own")
    ax.bar_label(whole, fmt="%.3f", padding=3, fontsize="small")
    ax.set_yticks(rows, [literal(names[i]) for i in order])
    ax.margins(x=0.12, y=0.02)
    ax.set_xlabel("Share of the variance over the prior")
    missed = "" if math.isnan(unexplained) else f" ({unexplained:.1%} of the variance unexplained)"
    ax.set_title(f"Sobol' indices{missed}", loc="left", fontsize="medium")
    ax.figure.legend(handles=[own, whole], loc="outside lower center", ncols=2, frameon=False)
    return ax.figure
