"""Series that are already in Python: a DataFrame, a Series or a dict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rise_py.dsge.data.cells import check_header
from rise_py.dsge.data.spellings import spell
from rise_py.dsge.data.timeline import DATE_HEADINGS, are_dates, find_dates, line_up, mostly_dates, on_calendar


def read_object(data: Any, names: Sequence[str], where: str = "the data") -> pd.DataFrame:
    if isinstance(data, pd.Series):
        data = data.to_frame(names[0] if data.name is None and len(names) == 1 else data.name)
    if isinstance(data, Mapping):
        data = _from_dict(data, names, where)
    if not isinstance(data, pd.DataFrame):
        raise TypeError(
            f"data must be a file's name, a DataFrame, a dict by observable or a ts; got {type(data).__name__}"
        )
    check_header([str(label) for label in data.columns], names, where)
    if not len(data):
        raise ValueError(f"{where}: there are no rows")
    frame = pd.DataFrame({name: _numbers(data[name], where) for name in names})
    dates = _dates(data, names)
    return frame if dates is None else on_calendar(frame, dates, lambda row: f"{where}, row {row + 1}")


def _dates(data: pd.DataFrame, names: Sequence[str]) -> Any:
    index = data.index
    if isinstance(index, pd.PeriodIndex | pd.DatetimeIndex):
        return index
    headings = ["" if label in names else str(label) for label in data.columns]
    if (dates := find_dates(headings, lambda j: _texts(data.iloc[:, j]))) is not None:
        return dates
    if isinstance(index, pd.MultiIndex):
        return find_dates([str(name) for name in index.names], lambda j: _texts(index.get_level_values(j)))
    if pd.api.types.is_numeric_dtype(index):
        if not isinstance(index, pd.RangeIndex) and 1500 < index.min() <= index.max() < 2200:
            return index
    elif mostly_dates(_texts(index)):
        return index
    others = (data.iloc[:, j] for j, kind in enumerate(data.dtypes) if headings[j] and kind.kind in "OM")
    return next((cells for column in others if are_dates(str(column.name), cells := _texts(column))), None)


def _texts(labels: Any) -> list[str]:
    return ["" if pd.isna(x) else spell(x).strip() for x in labels]


def _from_dict(data: Mapping[Any, Any], names: Sequence[str], where: str) -> pd.DataFrame:
    check_header([str(label) for label in data], names, where)
    columns = {
        name: column.squeeze("columns") if isinstance(column, pd.DataFrame) else column
        for name, column in data.items()
        if name in names or str(name).lower() in DATE_HEADINGS
    }
    series = {
        name: read_object(column.rename(name), [name], where)[name]
        for name in names
        if isinstance(column := columns[name], pd.Series)
    }
    dated = {name: one for name, one in series.items() if isinstance(one.index, pd.PeriodIndex)}
    if len(dated) == len(names):
        return line_up(dated, where)
    if not dated and all(isinstance(column, pd.Series) for column in columns.values()):
        return pd.DataFrame(columns)  # lined up by row label
    arrays = {name: np.atleast_1d(np.squeeze(np.asarray(column))) for name, column in columns.items()}
    if len({array.shape for array in arrays.values()}) > 1 or arrays[names[0]].ndim > 1:
        shapes = ", ".join(f"{name} has shape {array.shape}" for name, array in arrays.items())
        raise ValueError(f"{where}: the series must be vectors of one length, but {shapes}; pad with NaN")
    indexes = [columns[name].index for name in dated]
    if not all(index.equals(indexes[0]) for index in indexes):
        undated = ", ".join(name for name in names if name not in dated)
        raise ValueError(f"{where}: the series cover different dates, and {undated} has none; date it with ts")
    return pd.DataFrame(arrays, index=indexes[0] if indexes else None)


def _numbers(column: pd.Series, where: str) -> np.ndarray:
    kind = column.dtype.kind
    if kind in "biuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
        bad = np.isinf(values)
    else:
        numbers = pd.to_numeric(column, errors="coerce")
        values = np.real(numbers.to_numpy(dtype=complex, na_value=np.nan))
        bad = ~np.isfinite(values) & ~(column.isna() | column.isin([""])) | (kind in "mM" or numbers.dtype.kind == "c")
    if bad.any():
        row = int(np.argmax(bad))
        raise ValueError(
            f"{where}: {column.name} holds {str(column.iloc[row])!r} in row {row + 1}, "
            "which is not a finite number; use NaN for a missing value"
        )
    return values
