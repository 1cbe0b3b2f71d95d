"""Figures of hierarchical emulators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import ticker

from rise_py.common.types import Array
from rise_py.plots.style import ACCENT, DARK, GREY, LIGHT, literal, new_axes, new_grid, title


def plot_approach(grid: Array, label: str, mean: Array, low: Array, high: Array, level: float, ax: Any = None) -> Any:
    ax, order = new_axes(ax, 5.6, 3.6), np.argsort(grid)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.fill_between(grid[order], low[order], high[order], color=LIGHT, alpha=0.6, linewidth=0)
    ax.plot(grid[order], mean[order], color=DARK)
    ax.set(xlabel=literal(label), ylabel="Extension less base")
    title(ax, f"The difference and its {level:.0%} band")
    return ax.figure


def plot_contest(errors: Mapping[str, Mapping[str, float]]) -> Any:
    """`errors[task][emulator]`. The first emulator is the one under test."""
    axes = new_grid(len(errors), width=4.2, height=2.1)
    for ax, (task, by_name) in zip(axes, errors.items()):
        rows, values = np.arange(len(by_name)), np.array(list(by_name.values()))
        ax.scatter(values, rows, color=[ACCENT] + [DARK] * (len(rows) - 1), zorder=3)
        ax.set_yticks(rows, list(by_name))
        ax.grid(axis="y", color=LIGHT, linewidth=0.6)
        if values.min() > 0:
            decades = 10 ** np.floor(np.log10(0.9 * values.min())), 10 ** np.ceil(np.log10(1.1 * values.max()))
            ax.set(xscale="log", xlim=decades)
            ax.tick_params(axis="x", which="minor", labelbottom=False)
        ax.set_ylim(len(rows) - 0.5, -0.5)
        title(ax, task.capitalize())
    axes[0].figure.supxlabel("RMSE on held-out runs", fontsize="medium")
    return axes[0].figure


def plot_difference_map(
    names: tuple[str, str], grids: tuple[Array, Array], mean: Array, unsure: Array, ax: Any = None
) -> Any:
    """`mean` has a row for each value of the second parameter. `unsure` marks where its sign is in doubt."""
    ax = new_axes(ax, 5.8, 4.2)
    # The smaller lobe sets the scale, as one side of a likelihood can be far deeper than the other is high.
    lobes = [size for size in (mean.max(), -mean.min()) if size > 0] or [1.0]
    limit = min(3 * min(lobes), max(lobes))
    levels = ticker.MaxNLocator(20, symmetric=True).tick_values(-limit, limit)
    filled = ax.contourf(*grids, mean, levels=levels, cmap="RdBu", extend="both")
    if mean.min() < 0 < mean.max():
        ax.contour(*grids, mean, levels=[0], colors=GREY, linewidths=1)
    if unsure.any():
        ax.contourf(*grids, unsure.astype(float), levels=[0.5, 1.5], colors="none", hatches=["///"])
    ax.figure.colorbar(filled, ax=ax, label="Extension less base", ticks=ticker.MaxNLocator(6, symmetric=True))
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    title(ax, "Zero on the line; hatched where the sign is in doubt")
    return ax.figure
