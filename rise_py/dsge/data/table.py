"""From the rows of a CSV file or a sheet to series: past titles and notes, in each of three layouts."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from rise_py.common.reports import warn
from rise_py.dsge.data.cells import check_header, is_missing, is_number, read_numbers
from rise_py.dsge.data.timeline import (
    DATE_HEADINGS,
    are_dates,
    find_dates,
    line_up,
    looks_like_date,
    mostly_dates,
    on_calendar,
)

HEADER_SEARCH_ROWS = 100
_VALUE_HEADINGS = ("obs_value", "value")
_CODE_ROWS = ("factors", "transform", "transform:")  # FRED-MD and FRED-QD put these below the header
_WORDS = re.compile(r"[(\[]?(?!inf)(?:[^\W\d]|%)", re.IGNORECASE)
_NOTE = re.compile(r"(sources?|notes?)\b", re.IGNORECASE)


@dataclass(slots=True)
class Row:
    number: int
    cells: list[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    source: str
    rows: list[Row]
    separator: str = ""  # none in a sheet

    def at(self, row: Row) -> str:
        return f"{self.source}, {'line' if self.separator else 'row'} {row.number}"


Reader = Callable[[], pd.DataFrame]


def find_series(table: Table, names: Sequence[str]) -> Reader | None:
    """What reads the series, if the table holds them all."""
    return _in_columns(table, names) or _stacked(table, names) or _in_rows(table, names)


def read_table(table: Table, names: Sequence[str]) -> pd.DataFrame:
    if reader := find_series(table, names):
        return reader()
    header = likeliest_header(table.rows, names)
    check_header(header.cells, names, table.at(header))
    if any(map(is_number, header.cells)):
        raise ValueError(f"{table.at(header)}: series that run along rows need a row of dates above them")
    return _read_columns(table, header, names)


def likeliest_header(rows: Sequence[Row], names: Sequence[str]) -> Row:
    return max(rows[:HEADER_SEARCH_ROWS], key=lambda row: header_merit(row, names), default=Row(1, []))


def header_merit(row: Row, names: Sequence[str]) -> tuple[int, int]:
    lower = {cell.lower() for cell in row.cells}
    return sum(name.lower() in lower for name in names), len(lower - {""})


def _in_columns(table: Table, names: Sequence[str]) -> Reader | None:
    """The header is the first row with all the names that has numbers under them. A title may have the names too."""
    rows, wanted = table.rows, set(names)
    tops = [i for i, row in enumerate(rows[:HEADER_SEARCH_ROWS]) if wanted.issubset(row.cells)]
    for top, end in pairwise([*tops, len(rows)]):
        header = rows[top]
        column = header.cells.index(names[0])
        along_row = any(map(is_number, header.cells[column + 1 :])) and any(map(_date_columns, rows[:top]))
        if not along_row and any(is_number(row[header.cells.index(name)]) for name in names for row in rows[top:end]):
            return lambda: _read_columns(table, header, names)
    return None


def _read_columns(table: Table, header: Row, names: Sequence[str]) -> pd.DataFrame:
    check_header(header.cells, names, table.at(header))
    columns = [header.cells.index(name) for name in names]
    rows = _body(table, header, names)
    headings = ["" if cell in names else cell for cell in header.cells]
    samples = rows[:: max(1, len(rows) // 3)]
    likely = [j for j in range(len(headings)) if j not in columns and any(looks_like_date(row[j]) for row in samples)]
    dates = find_dates(headings, lambda j: [row[j] for row in rows], likely)
    _check_one_calendar(table, header, rows, [j for j in likely if j < max(columns)])
    if dates is None:
        rows = _undated_periods(table, rows, columns)
    else:  # a row with neither a date nor a number holds units or a note
        kept = [
            i
            for i, (row, date) in enumerate(zip(rows, dates))
            if date.lower() not in _CODE_ROWS and (looks_like_date(date) or any(is_number(row[j]) for j in columns))
        ]
        rows, dates = [rows[i] for i in kept], [dates[i] for i in kept]
    if not rows:
        raise ValueError(f"{table.at(header)}: there are no rows below the header")
    _check_widths(table, header, rows)

    def locate(i: int) -> str:
        return f"{table.at(rows[i % len(rows)])}, column {names[i // len(rows)]!r}"

    cells = [row.cells[j] if j < len(row.cells) else "" for j in columns for row in rows]
    frame = _frame(cells, names, table, locate)
    return frame if dates is None else on_calendar(frame, dates, lambda i: table.at(rows[i]))


def _check_one_calendar(table: Table, header: Row, rows: Sequence[Row], likely: Sequence[int]) -> None:
    """Downloads pasted side by side each bring their own dates, so their rows need not be the same periods."""
    if len(likely) < 2:
        return
    cells = {j: [row[j] for row in rows] for j in likely}
    dated = [j for j in likely if are_dates("" if header[j].lower() in DATE_HEADINGS else header[j], cells[j])]
    for left, right in pairwise(dated):
        between = [j for j in range(left + 1, right) if header[j].lower() not in DATE_HEADINGS]
        differing = [row for row in rows if row[right] and row[left] != row[right]]
        alike = header[left] == header[right] or not is_number(next(filter(None, cells[right])))
        if differing and alike and any(is_number(row[j]) for row in rows for j in between):
            row = differing[0]
            raise ValueError(
                f"{table.at(row)}: this row has two dates, {row[left]!r} and {row[right]!r}; line the series up "
                "beside one column of dates"
            )


def _frame(cells: list[str], names: Sequence[str], table: Table, locate: Callable[[int], str]) -> pd.DataFrame:
    values = read_numbers(cells, table.separator, locate)
    return pd.DataFrame(values.reshape(len(names), -1).T, columns=list(names))


def _body(table: Table, header: Row, names: Sequence[str]) -> list[Row]:
    # In a file of one column, an empty line is the only way to write a missing value.
    skips_empty = table.separator and len(header.cells) > 1
    rows = []
    for row in table.rows:
        first = row[0]
        if row.number <= header.number or first == "#" or first.startswith("# "):
            continue
        if names[0] in row.cells and row.cells != header.cells and len(names) > 1 and set(names) <= set(row.cells):
            raise ValueError(f"{table.at(row)}: a second table starts here; keep one, or join them under one header")
        if first or len(row.cells) > 1 or not skips_empty:
            rows.append(row)
    return rows


def _undated_periods(table: Table, rows: list[Row], columns: Sequence[int]) -> list[Row]:
    """Without dates, every row counts as a period, except for units at the top and notes at the end."""

    def is_text(cell: str) -> bool:
        return not is_missing(cell) and bool(_WORDS.match(cell))

    def is_note(row: Row) -> bool:
        is_sentence = _NOTE.match(row[0]) or (0 not in columns and " " in row[0])
        return not any(row.cells[1:]) and bool(is_sentence or not row[0])

    if len(columns) > 1 and rows and all(is_text(rows[0][j]) for j in columns):
        rows = rows[1:]
    while rows and is_note(rows[-1]):
        rows.pop()
    if not table.separator and (empty := [row for row in rows if not any(row.cells)]):
        warn(f"{table.at(empty[0])}: without dates, an empty row is a period with no data; if it is not, delete it")
    return rows


def _check_widths(table: Table, header: Row, rows: Sequence[Row]) -> None:
    """A separator too many shifts cells under the wrong heading. Nothing can shift in a sheet."""
    width = len(header.cells)
    for row in rows if table.separator else ():
        count = len(row.cells)
        if count != width and (any(row.cells[width:]) or (table.separator == " " and 0 < count < width)):
            raise ValueError(
                f"{table.at(row)}: {count} cells under a header of {width}; check the separators and decimal marks"
            )


def _date_columns(row: Row) -> list[int]:
    """The cells of a row that is a label or two and then dates."""
    first = next((j for j, cell in enumerate(row.cells) if looks_like_date(cell)), len(row.cells))
    columns = [j for j in range(first, len(row.cells)) if row[j]]
    return columns if len(columns) > 1 and mostly_dates([row[j] for j in columns]) else []


def _in_rows(table: Table, names: Sequence[str]) -> Reader | None:
    """A row for each series, under a row of dates."""
    first = next((i for i, row in enumerate(table.rows) if any(name in row.cells for name in names)), 0)
    header = next((row for row in table.rows[: min(first, HEADER_SEARCH_ROWS)] if _date_columns(row)), None)
    if header is None:
        return None
    columns = _date_columns(header)
    rows = [row for row in table.rows[first:] if any(is_number(row[j]) for j in columns)]
    labels = next((labels for j in range(columns[0]) if set(names) <= set(labels := [row[j] for row in rows])), None)
    if labels is None:
        return None

    def read() -> pd.DataFrame:
        check_header(labels, names, table.source, "row")
        chosen = [rows[labels.index(name)] for name in names]
        _check_widths(table, header, chosen)
        cells = [row[j] for row in chosen for j in columns]
        dates = [header[j] for j in columns]
        frame = _frame(cells, names, table, lambda i: f"{table.at(chosen[i // len(dates)])}, {dates[i % len(dates)]}")
        return on_calendar(frame, dates, lambda i: table.at(header))

    return read


def _stacked(table: Table, names: Sequence[str]) -> Reader | None:
    """A row for each number, with its date and the name of its series, as statistical offices send them."""
    for header in table.rows[:HEADER_SEARCH_ROWS]:
        lower = [cell.lower() for cell in header.cells]
        value = next((lower.index(heading) for heading in _VALUE_HEADINGS if heading in lower), None)
        if value is not None and set(lower) & set(DATE_HEADINGS):
            break
    else:
        return None
    body = [row for row in table.rows if row.number > header.number]
    key = next((j for j in range(len(lower)) if set(names) <= {row[j] for row in body}), None)
    if key is None:
        return None

    def read() -> pd.DataFrame:
        rows = [row for row in body if row[key] in names]
        _check_widths(table, header, rows)
        dates = find_dates(header.cells, lambda j: [row[j] for row in rows])
        if dates is None:
            raise ValueError(f"{table.at(header)}: a table with a row for each number needs a column of dates")
        values = _frame([row[value] for row in rows], ["value"], table, lambda i: table.at(rows[i]))

        def series(name: str) -> pd.Series:
            own = [i for i, row in enumerate(rows) if row[key] == name]
            dated = on_calendar(values.iloc[own], [dates[i] for i in own], lambda k: table.at(rows[own[k]]))
            return dated["value"]

        return line_up({name: series(name) for name in names}, table.source)

    return read
