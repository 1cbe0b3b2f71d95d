"""What all figures share."""

import math
from typing import Any

from matplotlib import pyplot

DARK, LIGHT, ACCENT, GREY = "#1f4e79", "#9dc3e6", "#c55a11", "#7f7f7f"


def new_axes(ax: Any, width: float, height: float) -> Any:
    """`ax`, or the axes of a new figure."""
    if ax is None:
        _, ax = pyplot.subplots(figsize=(width, height), dpi=130, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def new_grid(
    count: int,
    width: float = 2.7,
    height: float = 2.1,
    ratios: tuple[float, ...] | None = None,
    columns: int | None = None,
) -> list[Any]:
    """`count` axes of this size in a new figure."""
    columns = columns or (count if count <= 3 else min(math.ceil(math.sqrt(count)), 6))
    rows = math.ceil(count / columns)
    figure = pyplot.figure(figsize=(width * columns + 0.3, height * rows + 0.2), dpi=130, layout="constrained")
    grid = figure.add_gridspec(rows, columns, width_ratios=ratios)
    return [new_axes(figure.add_subplot(grid[k]), width, height) for k in range(count)]


def title(ax: Any, text: str) -> None:
    ax.set_title(text, loc="left", fontsize="medium")


def literal(text: str) -> str:
    """Users' text, which matplotlib would otherwise read as mathematics between dollar signs."""
    return text.replace("$", r"\$")
