"""Dates in RISE's and in ordinary spellings, and series that carry them."""

import datetime
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

DATE_HEADINGS = ("date", "dates", "time", "period", "quarter", "month", "year", "observation_date")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTHS_IN = {"h": 6, "q": 3, "m": 1}
_FREQUENCIES = {12: "Y", 6: "2Q", 3: "Q", 1: "M"}
_YEAR = r"(?P<year>[12]\d{3})"
_CLOCK = r"(?:[ t]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?:z|[+-]\d\d:?\d\d)?)?"
_PERIODS = [
    re.compile(rf"{_YEAR}[-: /]?(?P<unit>[hqm])(?P<part>\d\d?)"),
    re.compile(rf"(?P<unit>[hqm])(?P<part>\d\d?)[-: /]?{_YEAR}"),
]
_DAYS = [
    re.compile(rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_CLOCK}"),
    re.compile(rf"{_YEAR}[-/](?P<month>\d\d?)"),
    re.compile(rf"{_YEAR}(?P<month>[01]\d)(?P<day>[0-3]\d)"),
    re.compile(rf"(?:(?P<day>\d\d?)[-. ]+)?(?P<month>[a-z]{{3,9}})[-. ]+{_YEAR}"),
    re.compile(rf"(?P<month>[a-z]{{3,9}})\.? (?P<day>\d\d?),? {_YEAR}"),
]
_EITHER_ORDER = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.]([12]\d{{3}}){_CLOCK}")
_FRACTIONAL_YEAR = re.compile(rf"{_YEAR}(?:[.,](?:0*|250*|50*|750*))?")
_SPREADSHEET_SERIAL = re.compile(r"[1-6]\d{4}")
_SHORT_YEAR = re.compile(r"(\d\d?[-/. ])?(\d\d?|[a-z]{3})[-/. ]\d\d")


def looks_like_date(text: str) -> bool:
    forms = [*_PERIODS, *_DAYS, _EITHER_ORDER, _FRACTIONAL_YEAR, _SPREADSHEET_SERIAL]
    return any(form.fullmatch(text.lower()) for form in forms) or (
        bool(_SHORT_YEAR.fullmatch(text.lower())) and not text.replace(".", "", 1).isdigit()
    )


def _period(year: int, month: int, months: int) -> pd.Period:
    return pd.Period(datetime.date(year, (month - 1) // months * months + 1, 1), _FREQUENCIES[months])


def read_date(label: Any, day_first: bool = False) -> pd.Period | datetime.date:
    """A period such as 1990Q1, or a day whose period the other dates must tell."""
    if isinstance(label, pd.Period):
        return label
    text = str(label).strip().lower()
    for form in _PERIODS:
        if (found := form.fullmatch(text)) and 1 <= int(found["part"]) <= 12 // _MONTHS_IN[found["unit"]]:
            months = _MONTHS_IN[found["unit"]]
            return _period(int(found["year"]), int(found["part"]) * months, months)
    try:
        if _FRACTIONAL_YEAR.fullmatch(text):
            year, fraction = divmod(float(text.replace(",", ".")), 1)
            return datetime.date(int(year), 1 + int(12 * fraction), 1)
        if _SPREADSHEET_SERIAL.fullmatch(text):
            return datetime.date(1899, 12, 30) + datetime.timedelta(int(text))
        if found := _EITHER_ORDER.fullmatch(text):
            first, second, year = map(int, found.groups())
            return datetime.date(year, second, first) if day_first else datetime.date(year, first, second)
        for form in _DAYS:
            if found := form.fullmatch(text):
                month = int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"][:3]) + 1
                return datetime.date(int(found["year"]), month, int(found.groupdict().get("day") or 1))
    except ValueError:
        pass
    raise ValueError(f"cannot read {str(label)!r} as a date; write it like 1990, 1990Q1, 1990M1 or 1990-01-31")


def read_period(label: Any) -> pd.Period:
    """A date that stands alone: a year, a period such as 1990Q1, or a day."""
    date = read_date(label)
    if isinstance(date, pd.Period):
        return date
    if _EITHER_ORDER.fullmatch(str(label).strip()):
        raise ValueError(f"cannot tell the day from the month in {label}; write it year first")
    return pd.Period(date, "Y" if re.fullmatch(_YEAR, str(label).strip()) else "D")


def _as_periods(dates: list[Any]) -> pd.PeriodIndex:
    """Days become the longest periods that they are spaced by."""
    if len({getattr(date, "freqstr", None) for date in dates}) > 1:
        raise ValueError("the dates mix frequencies or spellings; use one")
    if isinstance(dates[0], pd.Period):
        return pd.PeriodIndex(dates)
    days = sorted(set(dates))
    gaps = np.diff([12 * day.year + day.month for day in days])
    if gaps.all():
        months = next(months for months in _FREQUENCIES if not (gaps % months).any())
        return pd.PeriodIndex([_period(day.year, day.month, months) for day in dates])
    return pd.PeriodIndex(dates, freq="W" if len({day.weekday() for day in days}) == 1 else "D")


def _calendar(labels: Sequence[Any], locate: Callable[[int], str], day_first: bool) -> pd.PeriodIndex:
    dates = []
    try:
        for label in labels:
            dates.append(read_date(label, day_first))
        return _as_periods(dates)
    except ValueError as error:
        raise ValueError(f"{locate(len(dates) % len(labels))}: {error}") from None


def on_calendar(frame: pd.DataFrame, labels: Sequence[Any], locate: Callable[[int], str]) -> pd.DataFrame:
    """`frame` in date order, with a row of NaN for each period that `labels` skip."""
    if not any(isinstance(label, pd.Period) or looks_like_date(str(label)) for label in labels):
        return frame  # row numbers or names
    index = _choose_day_order(labels, locate)
    if index.has_duplicates:
        row = int(np.argmax(index.duplicated()))
        raise ValueError(f"{locate(row)}: the date {labels[row]} appears twice; a row is one period")
    frame = frame.set_axis(index).sort_index()
    if index.freqstr == "D":
        return frame  # days without a row are days without trading
    return frame.reindex(pd.period_range(frame.index[0], frame.index[-1], freq=index.freq))


def _choose_day_order(labels: Sequence[Any], locate: Callable[[int], str]) -> pd.PeriodIndex:
    """01/04/1990 has two readings. The right one leaves fewer periods unfilled."""
    if not _EITHER_ORDER.fullmatch(str(labels[0]).lower()):
        return _calendar(labels, locate, False)
    readings, errors = [], []
    for day_first in (False, True):
        try:
            readings.append(_calendar(labels, locate, day_first))
        except ValueError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    spans = [np.ptp(reading.asi8) for reading in readings]
    if len(readings) == 2 and spans[0] == spans[1] and not readings[0].equals(readings[1]):
        raise ValueError(f"{locate(0)}: cannot tell days from months in dates like {labels[0]}; write them year first")
    return readings[int(np.argmin(spans))]


def ts(start: Any, data: Any, names: str | Sequence[str] | None = None) -> pd.DataFrame | pd.Series:
    """Dated series, as in RISE: a row for each period from `start`, such as '1990Q1', and NaN where missing.

    The result is a DataFrame, or a Series for one column without a name.
    """
    first = read_period(start)
    if first.freqstr == "D" and not isinstance(start, pd.Period):
        raise ValueError(f"{start!r} does not tell the frequency; write 1990, 1990Q1 or 1990M1, or a pd.Period")
    values = np.array(data, dtype=float)
    labels = [names] if isinstance(names, str) else None if names is None else list(names)
    if values.ndim not in (1, 2) or values.size != len(values) * len(labels or [None]):
        raise ValueError(
            f"data of shape {values.shape} do not fit {len(labels or ())} names; "
            "a row is a period, and each of several columns needs a name"
        )
    index = pd.period_range(first, periods=len(values))
    if labels is None:
        return pd.Series(values.ravel(), index)
    return pd.DataFrame(values.reshape(len(values), -1), index, labels)
