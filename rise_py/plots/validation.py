"""The figure of a Gaussian process's errors on held-out runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from rise_py.common.types import Array
from rise_py.plots.style import ACCENT, DARK, GREY, LIGHT, literal, new_grid, title


def plot_validation(
    against: Mapping[str, Array], errors: Array, pivoted: Array, distance: float, reference: Any
) -> Any:
    """`against` gives the quantities to plot the standardised `errors` against."""
    *axes, quantiles, whole = new_grid(len(against) + 3, width=3.6, height=2.8)
    ranks = np.arange(1, len(pivoted) + 1)
    panels = [(label, x, "Error / predicted sd", errors) for label, x in against.items()]
    for ax, (xlabel, x, ylabel, y) in zip(
        axes, [*panels, ("Pivoting order", ranks, "Pivoted Cholesky error", pivoted)]
    ):
        ax.axhspan(-1.96, 1.96, color=LIGHT, alpha=0.4, linewidth=0)
        ax.scatter(x, y, s=12, color=DARK, alpha=0.7, linewidths=0)
        ax.set(xlabel=literal(xlabel), ylabel=ylabel)
        title(ax, f"{np.mean(np.abs(y) <= 1.96):.0%} inside the 95% band")

    normal = special.ndtri((ranks - 0.5) / len(ranks))
    quantiles.plot(normal, normal, color=GREY, linewidth=1)
    quantiles.scatter(normal, np.sort(pivoted), s=12, color=DARK, alpha=0.7, linewidths=0, zorder=3)
    quantiles.set(xlabel="Normal quantile", ylabel="Pivoted Cholesky error")

    levels = np.linspace(0.002, 0.998, 200)
    whole.axvspan(*reference.ppf([0.025, 0.975]), color=LIGHT, alpha=0.4, linewidth=0)
    whole.plot(reference.ppf(levels), levels, color=DARK)
    whole.axvline(distance, color=ACCENT)
    whole.set(xlabel="Mahalanobis distance", ylabel="Reference probability")
    title(whole, f"Found {distance:.3g}; expected {len(pivoted)}")
    return whole.figure
