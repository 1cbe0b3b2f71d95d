"""What all figures share."""

from typing import Any

from matplotlib import pyplot

DARK, LIGHT, ACCENT, GREY = "#1f4e79", "#9dc3e6", "#c55a11", "#7f7f7f"


def new_axes(ax: Any, width: float, height: float) -> Any:
    """`ax`, or the axes of a new figure."""
    if ax is None:
        _, ax = pyplot.subplots(figsize=(width, height), dpi=130, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: str) -> str:
    """Users' text, which matplotlib would otherwise read as mathematics between dollar signs."""
    return text.replace("$", r"\$")
