"""Slices through a posterior mode."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rise_py.common.types import Array
from rise_py.plots.style import ACCENT, DARK, GREY, LIGHT, literal, new_grid


def plot_mode_slices(slices: Mapping[str, tuple[float, Array, Array, Array]]) -> Any:
    """Each slice has the mode, a grid, and the log posterior and the log likelihood there, less those at the mode."""
    axes = new_grid(len(slices))
    for ax, (name, (mode, grid, log_post, log_lik)) in zip(axes, slices.items()):
        fails = ~np.isfinite(log_post)
        ax.plot(grid, np.where(fails, np.nan, log_post), color=DARK, label="log posterior")
        ax.plot(grid, np.where(fails, np.nan, log_lik), color=LIGHT, linestyle="--", label="log likelihood")
        ax.axvline(mode, color=GREY, linewidth=0.8, label="mode")
        marks = {"color": ACCENT, "transform": ax.get_xaxis_transform(), "markersize": 3}
        ax.plot(grid[fails], np.full(fails.sum(), 0.03), ".", label="model fails", **marks)
        ax.set(xlabel=literal(name))
        ax.locator_params(nbins=3)
    figure = axes[0].figure
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2 * min(len(axes), 2), frameon=False
    )
    return figure
