"""The rows of the data that enter the likelihood."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rise_py.common.types import Array, Indices
from rise_py.dsge.data.dates import read_period
from rise_py.dsge.settings import Settings


class Sample(NamedTuple):
    values: Array  # a row for each observable, as the filter reads them
    stretch_ends: Indices  # for each period, the first later one with other observables missing
    periods: pd.Index


def select_sample(frame: pd.DataFrame, settings: Settings, log_variables: Collection[str]) -> Sample:
    """Cut to the dates and rows asked for, take logs, and demean."""
    start = _row_of(frame, "estim_start_date", settings.estim_start_date, 0) + settings.first_obs - 1
    stop = _row_of(frame, "estim_end_date", settings.estim_end_date, len(frame) - 1) + 1
    if settings.nobs is not None:
        if start + settings.nobs > stop:
            raise ValueError(
                f"nobs is {settings.nobs}, but the data have {max(stop - start, 0)} rows from first_obs on; "
                "give more data, or set nobs=None to use all of them"
            )
        stop = start + settings.nobs
    if stop - start <= settings.kf_presample:
        raise ValueError(
            f"the sample has {max(stop - start, 0)} periods, which leaves none after a presample of "
            f"{settings.kf_presample}; check the data, the dates, first_obs and kf_presample"
        )
    periods = frame.index[start:stop]
    values = np.array(frame.to_numpy()[start:stop].T, order="C")
    for name, series in zip(frame.columns, values):
        if np.isnan(series).all():
            raise ValueError(f"the data for {name} are all missing in the sample; drop it from the observables")
        if name in log_variables and not settings.logdata:
            if (series <= 0).any():
                row = int(np.argmax(series <= 0))
                raise ValueError(
                    f"{name} is a log variable, so its data must be positive levels, but row {start + row + 1} "
                    f"holds {series[row]:g}; if they are logs already, set logdata=True"
                )
            np.log(series, out=series)
        if settings.data_demean:
            series -= np.nanmean(series)

    missing = np.isnan(values)
    ends = np.append(1 + np.flatnonzero((missing[:, 1:] != missing[:, :-1]).any(axis=0)), len(periods))
    return Sample(values, np.repeat(ends, np.diff(ends, prepend=0)).astype(np.int64), periods)


def _row_of(frame: pd.DataFrame, option: str, label: Any, default: int) -> int:
    if label is None:
        return default
    index = frame.index
    if not isinstance(index, pd.PeriodIndex):
        raise ValueError(f"{option} needs dated data; add a date column, use ts, or use first_obs and nobs")
    period = read_period(label)
    is_end = option == "estim_end_date"
    moment = period.end_time if is_end else period.start_time
    if not index[0].start_time <= moment <= index[-1].end_time:
        raise ValueError(f"{option} is {label}, but the data run from {index[0]} to {index[-1]}")
    if is_end:
        return int(index.start_time.searchsorted(moment, side="right")) - 1
    return int(index.end_time.searchsorted(moment))
