"""A panel for each variable: responses, series, bands and decompositions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker

from rise_py.common.options import suggest
from rise_py.plots.style import ACCENT, DARK, GREY, literal, new_grid, title

_MAX_PANELS = 60
_DASHES = ["-", "--", ":", "-."]


def plot_panels(frame: Any, descriptions: Mapping[str, str], size: Any) -> Any:
    """`frame` has named levels of columns."""
    frame = frame.mask(frame.abs() < 1e-13 * frame.abs().max(axis=None), 0.0)  # rounding would fill its panel
    levels = list(frame.columns.names)
    stacked = "source" in [*levels, frame.index.name] and "quantile" not in levels
    by = [next((level for level in ("variable", "state", "shock") if level in levels), "")]
    by = [level for level in (*by, *["regime"] * stacked) if level in levels]
    panels = _groups(frame, by)
    if len(panels) > _MAX_PANELS:
        raise ValueError(
            f"that is {len(panels)} panels, and the limit is {_MAX_PANELS}; name some, as in plot('y', 'c')"
        )
    if frame.index.name == "source" and stacked:
        panels = {"": frame.T.set_axis([", ".join(np.ravel(column)) for column in frame.columns])}
    wide = len(panels) <= 4 and (len(frame) > 60 or stacked)
    axes = new_grid(len(panels), *((6.5, 2.4) if wide else (3.2, 2.3)), columns=1 if wide else None)
    for ax, (name, panel) in zip(axes, panels.items()):
        x = _place_rows(ax, panel.index)
        (_draw_stack if stacked else _draw_lines)(ax, x, panel)
        words = descriptions.get(name, "").partition("#")[0].strip()
        fits = words and words != name and not set(words) & set("$\\{") and len(name + words) < (70 if wide else 32)
        title(ax, literal(f"{name}: {words}" if fits else name))
        ax.tick_params(labelsize="small")
        if "state" in levels:
            ax.set_ylim(-0.02, 1.02)
    figure = axes[0].figure
    if axes[0].get_xlabel() == "" and frame.index.name in ("periods after the shock", "horizon", "lag", "period"):
        figure.supxlabel(frame.index.name, fontsize="medium")
    # What all the columns share is in no legend.
    shared = [
        str(frame.columns.get_level_values(level)[0]) for level in ("shock", "regime") if _is_shared(frame, level, by)
    ]
    if shared:
        figure.suptitle(literal(", ".join(shared)), fontsize="medium")
    handles, names = axes[0].get_legend_handles_labels()
    if names:
        figure.set_figwidth(figure.get_figwidth() + 0.6 + 0.07 * max(map(len, names)))
        figure.legend(handles, names, loc="outside right upper", frameon=False, fontsize="small")
    if size is not None:
        figure.set_size_inches(size)
    return figure


def _is_shared(frame: Any, level: str, titled: Sequence[str]) -> bool:
    return level in {*frame.columns.names} - {*titled} and frame.columns.get_level_values(level).nunique() == 1


def narrowed(frame: Any, labels: Sequence[Any]) -> Any:
    """The columns under some labels of any level."""
    labels = [label for given in labels for label in (given if isinstance(given, list | tuple) else [given])]
    levels = [frame.columns.get_level_values(i) for i in range(frame.columns.nlevels)]
    for label in labels:
        if not any(label in level for level in levels):
            known = dict.fromkeys(str(name) for level in levels for name in level)
            raise ValueError(f"there is no column {label!r} to plot; {suggest(label, known)}")
    masks = [level.isin(labels) for level in levels]
    return frame.loc[:, np.all([mask | ~mask.any() for mask in masks], axis=0)]


def _groups(frame: Any, levels: Sequence[str]) -> dict[str, Any]:
    """The frame's columns by their labels in `levels`, in order."""
    labels = [frame.columns.get_level_values(level) for level in levels]
    keys = np.array([", ".join(map(str, key)) for key in zip(*labels)] if levels else [""] * frame.shape[1])
    return {key: frame.loc[:, keys == key] for key in dict.fromkeys(keys.tolist())}


def _place_rows(ax: Any, index: Any) -> Any:
    """Positions on the axis: dates as years, counts as they are, and other labels evenly."""
    if hasattr(index, "start_time"):
        ax.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, min_n_ticks=1))
        ax.ticklabel_format(axis="x", useOffset=False)
        return np.asarray(index.start_time.year + (index.start_time.day_of_year - 1) / 365.25)
    if index.dtype.kind in "if" and index.name != "horizon":
        ax.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        return np.asarray(index)
    ax.set_xticks(range(len(index)), [literal(str(label)) for label in index], rotation=90 * (index.name != "horizon"))
    return np.arange(len(index))


def _colours(count: int) -> list[Any]:
    return (
        [DARK, ACCENT][:count]
        if count <= 2
        else [colormaps["tab10" if count <= 10 else "tab20"](i % 20) for i in range(count)]
    )


def _draw_lines(ax: Any, x: Any, panel: Any) -> None:
    varying = [level for level in panel.columns.names if panel.columns.get_level_values(level).nunique() > 1]
    varying = [level for level in varying if level != "quantile"]
    families = _groups(panel, varying[:1])
    for (family, columns), colour in zip(families.items(), _colours(len(families))):
        for i, (member, lines) in enumerate(_groups(columns, varying[1:]).items()):
            values, label = lines.to_numpy(), literal(", ".join(filter(None, [family, member])))
            count = values.shape[1]
            for j in range(count // 2):
                low, high = lines.columns.get_level_values("quantile")[[j, -1 - j]]
                band = f"{high - low:.0%} band" if not label else None
                ax.fill_between(
                    x, values[:, j], values[:, -1 - j], color=colour, alpha=0.14 + 0.1 * j, lw=0, label=band
                )
            if count % 2:
                ax.plot(x, values[:, count // 2], _DASHES[i % 4], color=colour, lw=1.3, label=label or None)
    if ax.get_ylim()[0] < 0 < ax.get_ylim()[1]:
        ax.axhline(0, color=GREY, lw=0.5, zorder=0)


def _draw_stack(ax: Any, x: Any, panel: Any) -> None:
    values, names = np.nan_to_num(panel.to_numpy()), list(panel.columns.get_level_values("source"))
    total = values.sum(axis=1)
    # The steady state would dwarf the shocks, so the bars grow out of `init`.
    base = values[:, names.index("init")] if "init" in names else np.zeros(len(x))
    step = x[1] - x[0] if len(x) > 1 else 1.0
    edges, up, down = np.append(x, x[-1] + step) - step / 2, base, base
    for name, column, colour in zip(names, values.T, _colours(max(len(names), 3))):
        if name != "init":
            start = np.where(column >= 0, up, down)
            ax.stairs(start + column, edges, baseline=start, fill=True, color=colour, lw=0, label=literal(name))
            up, down = up + np.maximum(column, 0), down + np.minimum(column, 0)
    if "init" in names:
        ax.plot(x, base, color=GREY, lw=0.8, label="init")
        ax.plot(x, total, color="black", lw=0.8, label="total")
    else:
        for edge in edges[1:-1]:
            ax.axvline(edge, color="white", lw=2)
