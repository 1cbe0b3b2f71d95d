"""Observed series: from a file or a Python object to the rows that the filter reads."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rise_py.dsge.data.cells import check_header
from rise_py.dsge.data.csv_file import read_csv
from rise_py.dsge.data.dates import DATE_HEADINGS, on_calendar
from rise_py.dsge.specification import Specification


def read_data(data: Any, observables: Sequence[str]) -> pd.DataFrame:
    """A column of floats for each observable and a row for each period, indexed by date if there are dates."""
    if isinstance(data, str | os.PathLike):
        return read_csv(data, observables)
    if isinstance(data, pd.Series):
        data = data.to_frame(observables[0] if data.name is None and len(observables) == 1 else data.name)
    if isinstance(data, Mapping):
        data = _from_dict(data, observables)
    if not isinstance(data, pd.DataFrame):
        raise TypeError(
            f"data must be a CSV file's name, a DataFrame, a dict by observable or a ts; got {type(data).__name__}"
        )
    check_header([str(label) for label in data.columns], observables, "the data")
    frame = pd.DataFrame({name: _numbers(data[name]) for name in observables})
    headed = [label for label in data.columns if str(label).lower() in DATE_HEADINGS and label not in observables]
    if headed:
        return on_calendar(frame, list(data[headed[0]]), lambda row: f"the data, row {row + 1}")
    if pd.api.types.is_numeric_dtype(data.index) and not _are_years(data.index):
        return frame
    return on_calendar(frame, list(data.index), lambda row: f"the data's index, row {row + 1}")


def _are_years(index: pd.Index) -> bool:
    return not isinstance(index, pd.RangeIndex) and len(index) > 0 and 1500 < index.min() <= index.max() < 2200


def _from_dict(data: Mapping[Any, Any], observables: Sequence[str]) -> pd.DataFrame:
    check_header([str(label) for label in data], observables, "the data")
    columns = {
        name: column.squeeze("columns") if isinstance(column, pd.DataFrame) else column
        for name, column in data.items()
        if name in observables or str(name).lower() in DATE_HEADINGS
    }
    if all(isinstance(column, pd.Series) for column in columns.values()):
        return pd.DataFrame(columns)  # lined up by date
    arrays = {name: np.atleast_1d(np.squeeze(np.asarray(column))) for name, column in columns.items()}
    if len({array.shape for array in arrays.values()}) > 1 or arrays[observables[0]].ndim > 1:
        shapes = ", ".join(f"{name} has shape {array.shape}" for name, array in arrays.items())
        raise ValueError(f"the series must be vectors of one length, but {shapes}; pad with NaN, or use ts")
    return pd.DataFrame(arrays)


def _numbers(column: pd.Series) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce")
    blank = column.isna() | column.isin([""])
    bad = (values.isna() & ~blank) | values.isin([np.inf, -np.inf]) | (column.dtype.kind in "cmM")
    if bad.any():
        row = int(np.argmax(bad))
        raise ValueError(
            f"the data for {column.name} hold {str(column.iloc[row])!r} in row {row + 1}, "
            "which is not a finite number; use NaN for a missing value"
        )
    return values.to_numpy(dtype=float, na_value=np.nan)


def read_own_data(spec: Specification) -> pd.DataFrame:
    """The file that a model's `datafile` option names."""
    named = spec.datafile
    path = Path(spec.source).parent / (named.removesuffix(".csv") + ".csv")
    if named and path.is_file():
        return read_data(path, [*spec.observables, *spec.forcing])
    beside = f" (there is no CSV file for its datafile={named})" if named else ""
    raise ValueError(f"the model has no data{beside}; give a CSV file, DataFrame, dict or ts with set(data=...)")
