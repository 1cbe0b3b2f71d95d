"""RISE's functions that make dated series and count their periods."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rise_py.common.options import check_choice, whole_number
from rise_py.dsge.data.series import TimeFrame, TimeSeries, as_frame
from rise_py.dsge.data.spellings import FREQUENCIES, period_around, read_lone_date, read_period, spell
from rise_py.dsge.data.timeline import on_calendar


def ts(start: Any, data: Any, names: str | Sequence[str] | None = None, *, frequency: str | None = None) -> Any:
    """Dated series, as in RISE: a row for each period from `start`, such as '1990Q1', and NaN where missing.

    `start` may also list every row's date. `frequency` (Y, H, Q, M, W or D) says what a day such as '1990-01-01'
    stands for. The result is a DataFrame, or a Series for one column without a name.
    """
    if names is None and isinstance(data, pd.DataFrame) and data.shape[1] > 1:
        names = list(data.columns)
    values = np.array(data, dtype=float)
    labels = [names] if isinstance(names, str) else None if names is None else list(names)
    if values.ndim not in (1, 2) or values.size != len(values) * len(labels or [None]) or not values.size:
        raise ValueError(
            f"data of shape {values.shape} do not fit {len(labels or ())} names; "
            "a row is a period, and each of several columns needs a name"
        )
    frame = TimeFrame(values.reshape(len(values), -1), columns=labels)
    if not pd.api.types.is_list_like(start):
        frame.index = _index_from(start, len(frame), frequency)
    elif len(start) != len(frame) or frequency:
        raise ValueError(f"a list of dates tells its own frequency, and needs one for each of the {len(frame)} rows")
    else:
        dates = start if isinstance(start, pd.Index) else list(start)
        frame = on_calendar(frame, dates, lambda row: f"the dates, row {row + 1}")
    return frame[0].rename(None) if labels is None else frame


def _index_from(start: Any, length: int, frequency: str | None) -> pd.Index:
    if frequency is not None:
        check_choice("frequency", frequency, FREQUENCIES)
    elif isinstance(start, pd.Period):
        return pd.period_range(start, periods=length)
    elif str(start).isdigit() and int(start) < 1000:  # RISE's undated series
        return pd.RangeIndex(int(start), int(start) + length)
    day, unit, states_frequency = read_lone_date(spell(start))
    opens_or_ends_month = day.day in (1, pd.Timestamp(day).days_in_month)
    if unit == "D" and opens_or_ends_month and not (states_frequency or frequency):
        raise ValueError(
            f"{start!r} does not tell the frequency; write 1990, 1990Q1 or 1990M1, "
            "or add frequency='Y', 'H', 'Q', 'M', 'W' or 'D'"
        )
    return pd.period_range(period_around(day, frequency or unit), periods=length)


def pages2struct(x: Any) -> dict[str, TimeSeries]:
    """A dict of the series in `x`, by name."""
    if isinstance(x, Mapping):
        return dict(x)
    if not isinstance(x, pd.Series | pd.DataFrame):
        raise TypeError(f"pages2struct takes a ts; got {type(x).__name__}")
    frame = as_frame(x)
    if frame.columns.has_duplicates or "" in frame.columns:
        raise ValueError(f"each series needs a name of its own, but the names are {list(frame.columns)}")
    return {name: TimeSeries(frame[name], copy=True) for name in frame.columns}


def obs2date(start: Any, n: int) -> str:
    """The date of observation `n` of a series that begins at `start`. As in RISE, -1 is the period before it."""
    if n == 0:
        raise ValueError("observations count from 1, or back from -1; there is no observation 0")
    count = whole_number("the observation's number", abs(n))
    return spell(read_period(start) + (count - 1 if n > 0 else -count))


def date2obs(start: Any, date: Any) -> int:
    """The reverse of `obs2date`."""
    first, period = read_period(start), read_period(date)
    if first.freq != period.freq:
        raise ValueError(f"{start} and {date} have different frequencies; write both in one")
    steps = (period.ordinal - first.ordinal) // first.freq.n
    return int(steps + 1 if steps >= 0 else steps)
