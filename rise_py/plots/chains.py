"""Figures of posterior draws. Each takes arrays of chains by draws, by parameter name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from scipy import ndimage

from rise_py.common.types import Array
from rise_py.plots.style import ACCENT, DARK, GREY, LIGHT, literal, new_axes, new_grid, title

Draws = Mapping[str, Array]

MAX_PAIRS = 12


def plot_traces(draws: Draws) -> Any:
    axes = new_grid(len(draws), width=3.4, height=1.8)
    for ax, (name, chains) in zip(axes, draws.items()):
        shown = np.arange(0, chains.shape[1], -(-chains.shape[1] // 2000))
        ax.plot(shown, chains[:, shown].T, linewidth=0.5, alpha=0.7)
        title(ax, literal(name))
    axes[0].figure.supxlabel("Draw", fontsize="medium")
    return axes[0].figure


def plot_autocorrelations(draws: Draws, lags: int = 40) -> Any:
    axes = new_grid(len(draws))
    for ax, (name, chains) in zip(axes, draws.items()):
        centred, n = chains - chains.mean(), chains.shape[1]
        products = np.array([np.sum(centred[:, k:] * centred[:, : n - k]) for k in range(min(lags + 1, n))])
        ax.bar(np.arange(len(products)), products / (products[0] or 1.0), color=DARK)
        title(ax, literal(name))
    axes[0].figure.supxlabel("Lag", fontsize="medium")
    return axes[0].figure


def _density(values: Array, lb: float = -np.inf, ub: float = np.inf) -> tuple[Array, Array]:
    """A normal kernel's estimate with Silverman's width, on a histogram. It is reflected at a bound that it reaches."""
    low, first, third, high = np.quantile(values, [0.0005, 0.25, 0.75, 0.9995])
    width = 0.9 * min((third - first) / 1.34 or np.inf, values.std()) * values.size**-0.2
    counts, edges = np.histogram(values, 300, (max(low - 3 * width, lb), min(high + 3 * width, ub)))
    step = edges[1] - edges[0]
    return edges[1:] - step / 2, ndimage.gaussian_filter1d(counts / (values.size * step), max(width / step, 1.0))


def plot_densities(
    runs: Mapping[str, Draws],
    bounds: Mapping[str, tuple[float, float]],
    prior_cdfs: Mapping[str, Callable[[Array], Array]],
) -> Any:
    names = list(next(iter(runs.values())))
    axes = new_grid(len(names))
    for ax, name in zip(axes, names):
        for k, (label, draws) in enumerate(runs.items()):
            style = {"color": (DARK, ACCENT, LIGHT)[k % 3], "linestyle": "--" if k else "-"}
            ax.plot(*_density(draws[name].ravel(), *bounds.get(name, ())), label=literal(label), **style)
        if name in prior_cdfs:
            (low, high), top = ax.get_xlim(), ax.get_ylim()[1]
            grid = np.linspace(low - 0.3 * (high - low), high + 0.3 * (high - low), 300)
            heights = np.gradient(prior_cdfs[name](grid), grid)
            ax.plot(grid, heights, color=GREY, linewidth=1, label="prior")
            ax.set_ylim(top=min(max(top, 1.05 * heights.max()), 2 * top))
        ax.set(xlabel=literal(name), yticks=[])
        ax.set_ylim(bottom=0)
        ax.locator_params(axis="x", nbins=4)
    figure = axes[0].figure
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_pairs(draws: Draws) -> Any:
    if not 2 <= len(draws) <= MAX_PAIRS:
        raise ValueError(f"a pair plot takes 2 to {MAX_PAIRS} parameters, not {len(draws)}; name the ones to show")
    names, size = list(draws), len(draws) - 1
    values = [chains.ravel()[:: -(-chains.size // 3000)] for chains in draws.values()]
    side = 1.5 * size + 1.5
    figure, axes = pyplot.subplots(
        size, size, figsize=(side, side), dpi=130, sharex="col", sharey="row", squeeze=False, layout="constrained"
    )
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.remove()
            continue
        ax.scatter(values[column], values[row + 1], s=2, color=DARK, alpha=0.25, linewidths=0, rasterized=True)
        ax.set(xlabel=literal(names[column]), ylabel=literal(names[row + 1]))
        ax.locator_params(nbins=3)
        ax.label_outer()
    return figure


def plot_power_scaling(names: Sequence[str], prior: Array, likelihood: Array, threshold: float, ax: Any = None) -> Any:
    ax, order = new_axes(ax, 5.5, 0.27 * len(names) + 1.3), np.argsort(prior)
    places = np.arange(len(names))
    ax.barh(places + 0.2, prior[order], 0.4, color=DARK, label="prior")
    ax.barh(places - 0.2, likelihood[order], 0.4, color=LIGHT, label="likelihood")
    ax.axvline(threshold, color=ACCENT, linewidth=1, label="threshold")
    ax.set_yticks(places, [literal(names[k]) for k in order])
    ax.set(xlabel="Sensitivity to its power", ylim=(-0.6, len(names) - 0.4))
    ax.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax.figure
