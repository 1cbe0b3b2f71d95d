"""Figures of surrogates with many outputs, and of their validation."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colors

from rise_py.common.types import Array
from rise_py.plots.style import ACCENT, DARK, GREY, LIGHT, literal, new_axes, new_grid

_MOST_MAPPED = 4


def plot_curve(mean: Array, sd: Array, truth: Any, ax: Any = None) -> Any:
    ax, outputs = new_axes(ax, 5.6, 3.6), np.arange(len(mean))
    ax.fill_between(outputs, mean - 1.96 * sd, mean + 1.96 * sd, color=LIGHT, linewidth=0, label="95% band")
    ax.plot(outputs, mean, color=DARK, label="prediction")
    if truth is not None:
        ax.plot(outputs, np.ravel(truth), ".", color=ACCENT, markersize=4, label="truth")
    ax.set(xlabel="Output", ylabel="Value")
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False)
    return ax.figure


def plot_indices_by_output(names: Sequence[str], total: Array, ax: Any = None) -> Any:
    ax = new_axes(ax, 6.2, 3.6)
    for j in np.argsort(-np.nanmax(total, axis=0))[:10]:
        ax.plot(total[:, j], label=literal(names[j]))
    ax.set(xlabel="Output", ylabel="Total Sobol' index", ylim=(0, 1.02))
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax.figure


def plot_learning(sizes: Sequence[int], rms: Mapping[str, Sequence[float]], unit: str, ax: Any = None) -> Any:
    ax = new_axes(ax, 5.8, 4.0)
    for label, errors in rms.items():
        ax.loglog(sizes, errors, "o-", markersize=4, label=literal(label))
    if unit == "noise sds":
        ax.axhline(1, color=GREY, linestyle=":")
    ax.set_xticks(sizes, list(map(str, sizes)))
    ax.set_xticks([], minor=True)
    ax.set(xlabel="Runs", ylabel=f"RMS error, in {unit}")
    ax.legend(frameon=False, fontsize="small")
    return ax.figure


def plot_error_map(names: Sequence[str], X: Array, errors: Array, label: str) -> Any:
    """Over pairs of the parameters along which the error varies most; the worst points are drawn on top."""
    order = np.argsort(errors)
    X, errors = X[order], np.maximum(errors[order], 1e-12 * errors.max() + 1e-300)
    trends = [
        np.std([part.mean() for part in np.array_split(np.log(errors)[np.argsort(x)], min(4, len(x)))]) for x in X.T
    ]
    leading = sorted(np.argsort(trends)[-_MOST_MAPPED:])
    axes = new_grid(max(len(leading) * (len(leading) - 1) // 2, 1), width=3.2, height=2.8)
    if len(leading) == 1:
        axes[0].semilogy(X[:, 0], errors, ".", color=DARK)
        axes[0].set(xlabel=literal(names[0]), ylabel=label)
        return axes[0].figure
    for ax, (i, j) in zip(axes, itertools.combinations(leading, 2)):
        dots = ax.scatter(X[:, i], X[:, j], c=errors, s=14, cmap="YlOrRd", norm=colors.LogNorm())
        ax.set(xlabel=literal(names[i]), ylabel=literal(names[j]))
    axes[0].figure.colorbar(dots, ax=axes, label=label)
    return axes[0].figure


def plot_coverage(ranks: Array, label: str, ax: Any = None) -> Any:
    ax = new_axes(ax, 4.4, 4.2)
    if not ax.has_data():
        levels = np.linspace(0, 1, 101)
        margin = 1.96 * np.sqrt(levels * (1 - levels) / len(ranks))
        ax.fill_between(levels, levels - margin, levels + margin, color=LIGHT, alpha=0.5, linewidth=0, label="honest")
    ax.ecdf(ranks, label=label)
    ax.set(xlabel="Probability of the region", ylabel="Share that held the truth", xlim=(0, 1), ylim=(0, 1))
    ax.legend(frameon=False, loc="upper left")
    return ax.figure
