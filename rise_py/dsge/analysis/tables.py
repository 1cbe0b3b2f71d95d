"""Labelled arrays. Methods compute these, and only what a user sees becomes a pandas object."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from rise_py.common.options import suggest
from rise_py.common.types import Array
from rise_py.dsge.data.series import TimeFrame, TimeSeries

_LEVELS = {"variable", "shock", "source", "regime", "state", "quantile"}


@dataclass(frozen=True)
class Table:
    """`values` has an axis for `index` and one for each of `levels`; if `sampled`, first one of random draws.

    A level "regime" of a single label is left out.
    """

    values: Array
    index: pd.Index
    levels: dict[str, Sequence[Any]]
    sampled: bool = False

    def __post_init__(self) -> None:
        if len(self.levels.get("regime", ())) == 1:
            axis = self.sampled + 1 + list(self.levels).index("regime")
            object.__setattr__(self, "values", self.values.squeeze(axis))
            object.__setattr__(
                self, "levels", {name: labels for name, labels in self.levels.items() if name != "regime"}
            )

    @property
    def samples(self) -> Array:
        return self.values if self.sampled else self.values[None]

    def quantiles(self, samples: Array, probabilities: Sequence[float]) -> "Table":
        bands = np.moveaxis(np.quantile(samples, probabilities, axis=0), 0, -1)
        return replace(self, values=bands, levels=self.levels | {"quantile": probabilities}, sampled=False)

    def pick(self, keys: Sequence[Any]) -> Array:
        """The values under these labels, of columns or of a row, in any order."""
        axes = [list(self.index), *map(list, self.levels.values())] if keys else []
        places: list[Any] = [slice(None)] * len(axes)
        for key in keys:
            free = [axis for axis in (*range(1, len(axes)), 0) if isinstance(places[axis], slice)]
            axis = next((axis for axis in free if key in axes[axis] or (axis == 0 and key in self.index)), None)
            if axis is None:
                known = [str(label) for axis in free for label in axes[axis]]
                raise ValueError(f"the result has no further label {key!r}; {suggest(key, known)}")
            places[axis] = axes[axis].index(key) if axis else self.index.get_loc(key)
        return self.samples.mean(axis=0)[tuple(places)]

    def frame(self, descriptions: Mapping[str, str]) -> "Panels":
        labels = [*map(list, self.levels.values())]
        if len(labels) == 1:
            columns = pd.Index(labels[0], name=next(iter(self.levels)))
        else:
            # Codes in the labels' own order, since from_product would sort them and slow every look-up.
            codes = np.indices([*map(len, labels)]).reshape(len(labels), -1)
            columns = pd.MultiIndex(labels, codes, names=list(self.levels))
        frame = Panels(self.values.reshape(len(self.index), -1), self.index, columns, copy=False)
        frame.attrs["descriptions"] = _Shared(descriptions)
        return frame


class _Shared(dict[str, str]):
    """pandas copies a frame's attributes at every step, and these never change."""

    def __deepcopy__(self, memo: Any) -> "_Shared":
        return self


Parts = Mapping[str, Callable[[], Table]]


def lazy(**parts: Callable[[], Table]) -> Parts:
    """Tables by name, each computed when it is first read."""
    return {name: cache(part) for name, part in parts.items()}


class _Plots(pd.plotting.PlotAccessor):
    def __call__(self, *labels: Any, figsize: Any = None, **options: Any) -> Any:
        """A figure with a panel for each variable, of the columns under `labels`. With options, pandas' plot."""
        from rise_py.plots.dynamics import narrowed, plot_panels

        frame = self._parent if self._parent.ndim == 2 else self._parent.to_frame().rename_axis(columns="variable")
        if not _LEVELS & {*frame.columns.names} or (options and not labels):
            return pd.plotting.PlotAccessor(self._parent)(*labels, figsize=figsize, **options)
        if options:
            return pd.plotting.PlotAccessor(narrowed(frame, labels))(figsize=figsize, **options)
        return plot_panels(narrowed(frame, labels), frame.attrs.get("descriptions", {}), figsize)


class Panel(TimeSeries):
    """One column of `Panels`."""

    plot = property(_Plots)
    _constructor = property(lambda self: Panel)
    _constructor_expanddim = property(lambda self: Panels)


class Panels(TimeFrame):
    """A ts whose `plot()` knows variables, shocks, regimes and bands."""

    plot = property(_Plots)
    _constructor = property(lambda self: Panels)
    _constructor_sliced = property(lambda self: Panel)


class Results(Mapping[str, Any]):
    """Several results of one call, by key or as attributes, as in a MATLAB struct."""

    def __init__(self, title: str, parts: Mapping[str, Any], shown: str) -> None:
        self._title, self._parts, self._shown = title, dict(parts), shown

    def __getitem__(self, name: str) -> Any:
        if name not in self._parts:
            raise KeyError(f"there is no result {name!r}; {suggest(name, self._parts)}")
        return self._parts[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._parts:
            raise AttributeError(
                name if name.startswith("_") else f"there is no result {name!r}; {suggest(name, self)}"
            )
        return self._parts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __dir__(self) -> list[str]:
        return [*self, "plot"]

    def plot(self, *labels: Any, **options: Any) -> Any:
        """The figure of the main result."""
        return self[self._shown].plot(*labels, **options)

    def __repr__(self) -> str:
        def size(part: Any) -> str:
            return f"{part:.6g}" if isinstance(part, float) else " x ".join(map(str, part.shape))

        width = max(map(len, self))
        return "\n".join([self._title, *(f"  {name:{width}}  {size(part)}" for name, part in self.items())])
