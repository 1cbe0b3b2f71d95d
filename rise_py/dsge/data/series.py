"""RISE's `ts`: pandas objects that can also be called with dates, names or a lag."""

import numbers
from typing import Any

import numpy as np
import pandas as pd

from rise_py.common.options import check_choice, suggest, whole_number
from rise_py.dsge.data.spellings import row_of, spell
from rise_py.dsge.data.timeline import looks_like_date


class _Dated:
    index: pd.Index

    def __call__(self, *selections: Any) -> Any:
        """x('1990Q1:1995Q4') takes dates, x('y') or x(['y', 'c']) series, and x(-1) is RISE's x{-1}."""
        if len(selections) == 1 and isinstance(selections[0], pd.Series | pd.DataFrame):
            return self  # pandas calls any callable mask or value with its owner, as in x[x > 0]
        if len(selections) == 1 and isinstance(selections[0], pd.Period) and isinstance(self, pd.Series):
            return self.get(selections[0], np.nan)  # and it calls the series in dates.map(x) with each date
        result = self
        for selection in selections:
            result = _select(result, selection)
        return result

    @property
    def start(self) -> str:
        return spell(self.index[0])

    @property
    def finish(self) -> str:
        return spell(self.index[-1])

    @property
    def varnames(self) -> list[str]:
        return list(as_frame(self).columns)

    @property
    def NumberOfObservations(self) -> int:
        return len(self.index)

    @property
    def NumberOfVariables(self) -> int:
        return len(self.varnames)


class TimeSeries(_Dated, pd.Series):
    """One dated series."""

    _constructor = property(lambda self: TimeSeries)
    _constructor_expanddim = property(lambda self: TimeFrame)


class TimeFrame(_Dated, pd.DataFrame):
    """Dated series side by side."""

    _constructor = property(lambda self: TimeFrame)
    _constructor_sliced = property(lambda self: TimeSeries)


def as_frame(x: Any) -> pd.DataFrame:
    return x if isinstance(x, pd.DataFrame) else x.to_frame(x.name or "")


def _select(x: Any, selection: Any) -> Any:
    if isinstance(selection, numbers.Real) and (shift := float(selection)) < 1000:  # more is a year
        return _shifted(x, whole_number("a lead or lag", abs(shift)) * (-1 if shift < 0 else 1))
    names = x.varnames
    if isinstance(selection, list | tuple):
        for name in selection:
            check_choice("series", name, names)
        return as_frame(x)[list(selection)]
    if selection in names:
        return as_frame(x)[selection]
    text = spell(selection).strip()
    if ":" not in text and not (looks_like_date(text) or text[:1].isdigit()):
        raise ValueError(f"{text!r} is neither a date nor a series; {suggest(text, names)}")
    first, last = _ends(text)
    if not isinstance(x.index, pd.PeriodIndex):
        raise ValueError(f"these series have no dates, so {text!r} selects nothing; use iloc, or date them with ts")
    x = x.sort_index()
    start = row_of(x.index, first, False, "the start") if first else 0
    stop = row_of(x.index, last, True, "the end") + 1 if last else len(x)
    if stop <= start:
        raise ValueError(f"there are no rows in {text}; write the earlier date first")
    return x.iloc[start:stop]


def _ends(text: str) -> tuple[str, str]:
    """The two sides of a range, whose dates may hold colons themselves: 1990:Q1:1995:Q4."""
    for cut in (i for i, char in enumerate(text) if char == ":"):
        first, last = text[:cut].strip(), text[cut + 1 :].strip()
        if all(not side or looks_like_date(side) for side in (first, last)):
            return first, last
    return text, text


def _shifted(x: Any, periods: int) -> Any:
    """At each of the dates of `x`, its value `periods` later."""
    if not isinstance(x.index, pd.PeriodIndex) or x.index.freqstr == "D":
        return x.shift(-periods)  # the day before is the trading day before
    return x.reindex(x.index + periods).set_axis(x.index)
