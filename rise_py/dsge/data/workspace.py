"""Series among MATLAB variables, whether a .mat file holds them or a script computes them.

A value is a matrix of numbers (always with two axes or more), a str, a list of str, a dict for a struct, or None
for anything else.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rise_py.common.reports import warn
from rise_py.dsge.data.cells import check_header
from rise_py.dsge.data.dates import ts
from rise_py.dsge.data.objects import read_object
from rise_py.dsge.data.timeline import DATE_HEADINGS

Workspace = dict[str, Any]
_DYNARE_FREQUENCIES = {1: "Y", 2: "H", 4: "Q", 12: "M", 52: "W", 365: "D"}


def read_workspace(variables: Workspace, names: Sequence[str], where: str) -> pd.DataFrame:
    variables = _holder(variables, names, where)
    for name in names:
        value = variables[name]
        if not isinstance(value, np.ndarray) or value.size not in value.shape:
            kind = f"is a matrix of size {value.shape}" if isinstance(value, np.ndarray) else "does not hold numbers"
            raise ValueError(f"{where}: {name} {kind}; save each series as a plain vector")
    series = {name: variables[name].ravel() for name in names}
    frame = read_object(series, names, where)
    if "INIT__" in variables:
        return _from_first_date(frame, variables, where)
    dates = {
        name: np.ravel(value)
        for name, value in variables.items()
        if name.lower() in DATE_HEADINGS and name not in names and np.size(value) == len(frame) > 1
    }
    try:
        return read_object(series | dates, names, where) if dates else frame
    except ValueError as error:  # Dynare reads nothing but the series, so other variables must not stop us
        warn(f"{error}. The series are taken in their own order, without dates")
        return frame


def _holder(variables: Workspace, names: Sequence[str], where: str) -> Workspace:
    """The variables themselves, or else the one struct or labelled matrix that has all the series."""
    if set(names) <= set(variables):
        return variables
    holders = dict(_holders(variables, names))
    if len(holders) > 1:
        raise ValueError(f"{where}: {' and '.join(holders)} each hold the series; save only the one to use")
    if not holders:
        if unread := [name for name, value in variables.items() if value is None]:
            raise ValueError(
                f"{where}: there is no variable {next(name for name in names if name not in variables)!r}, and MATLAB "
                f"objects such as a table, ts or dseries ({unread[0]}) cannot be read; save plain vectors"
            )
        check_header(list(variables), names, where, "variable")
    return variables | holders.popitem()[1]


def _holders(variables: Workspace, names: Sequence[str]) -> Iterator[tuple[str, Workspace]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            if set(names) <= set(value):
                yield name, value
            else:
                yield from ((f"{name}.{inner}", found) for inner, found in _holders(value, names))
        elif isinstance(value, list) and all(value.count(wanted) == 1 for wanted in names):
            for other, matrix in variables.items():
                if isinstance(matrix, np.ndarray) and matrix.shape[1:] == (len(value),) and len(matrix) > 1:
                    yield f"{other} (named by {name})", variables | dict(zip(value, matrix.T[:, :, None]))


def _from_first_date(frame: pd.DataFrame, variables: Workspace, where: str) -> pd.DataFrame:
    """Dynare's own files give their first date as INIT__."""
    start = variables["INIT__"]
    if isinstance(start, np.ndarray) and start.size == 1:
        start = f"{start.item():g}"
    if not isinstance(start, str) or not start[:4].isdigit():
        return frame  # undated series start at 1Y
    try:
        frequency = _DYNARE_FREQUENCIES.get(np.ravel(variables.get("FREQ__", 0))[0]) if "-" in start else None
        return frame.set_axis(ts(start, frame.iloc[:, 0], frequency=frequency).index)
    except (ValueError, IndexError) as error:
        raise ValueError(f"{where}, INIT__: {error}") from None
