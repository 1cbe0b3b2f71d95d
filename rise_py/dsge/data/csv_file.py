"""CSV files as spreadsheets and people write them."""

import csv
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rise_py.dsge.data.cells import check_header, read_numbers
from rise_py.dsge.data.dates import DATE_HEADINGS, looks_like_date, on_calendar

MAX_BYTES = 100_000_000
_SEPARATORS = ",;\t| "
_HEADER_SEARCH_LINES = 100
_NUMBER = re.compile(r"\W*\d[\d\WeE]*$")


@dataclass
class _Row:
    line: int
    cells: list[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_csv(file: str | os.PathLike[str], observables: Sequence[str]) -> pd.DataFrame:
    path = Path(file).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"there is no data file {str(file)!r}; the current folder is {Path.cwd()}")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path}: data files are limited to {MAX_BYTES // 10**6} MB")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text or path.suffix.lower() in (".xls", ".xlsx", ".mat", ".m"):
        raise ValueError(f"{path}: this is not a CSV file in UTF-8; save it as one, or pass a DataFrame")
    try:
        separator, header = _find_header(text, observables)
        rows = [row for row in _split(text, separator) if row.line > header.line]
    except csv.Error as error:
        raise ValueError(f"{path}: {error}; is a quotation mark left open?") from None
    check_header(header.cells, observables, f"{path}, line {header.line}")
    if len(header.cells) == 1 and separator == "," and any(len(row.cells) == 2 for row in rows):
        raise ValueError(f"{path}: the header has one cell but some rows have two; use decimal points")
    return _table(path, separator, header, rows, observables)


def _split(text: str, separator: str) -> list[_Row]:
    lines = (line.strip() for line in io.StringIO(text)) if separator == " " else io.StringIO(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [_Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]


def _find_header(text: str, observables: Sequence[str]) -> tuple[str, _Row]:
    """The row and separator that show the most observables. A title may come first."""
    top = "\n".join(text.split("\n", _HEADER_SEARCH_LINES)[:_HEADER_SEARCH_LINES])
    candidates = [(separator, row) for separator in _SEPARATORS for row in _split(top, separator) if any(row.cells)]
    wanted = {name.lower() for name in observables}

    def merit(candidate: tuple[str, _Row]) -> tuple[int, bool, int]:
        separator, row = candidate
        found = len(wanted & {cell.lower() for cell in row.cells})
        # A title may mention the observables too, between spaces.
        return found, separator != " ", row.line if found else len(row.cells)

    return max(candidates, key=merit, default=(",", _Row(1, [])))


def _table(path: Path, separator: str, header: _Row, rows: list[_Row], observables: Sequence[str]) -> pd.DataFrame:
    columns = [header.cells.index(name) for name in observables]
    width = len(header.cells)
    rows = [row for row in rows if not (row[0] + " ").startswith("# ")]
    # In a file of one column, an empty line is the only way to write a missing value.
    rows = [row for row in rows if width == 1 or row.cells not in ([], [""])]
    date_column = _find_date_column(header, rows, columns)
    if date_column is not None:  # a row with neither a date nor a number holds units or a note
        rows = [row for row in rows if looks_like_date(row[date_column]) or any(_NUMBER.match(row[j]) for j in columns)]
    while rows and not any(rows[-1].cells):
        rows.pop()
    if not rows:
        raise ValueError(f"{path}: there are no rows below the header on line {header.line}")
    for row in rows:
        if any(row.cells[width:]) or (separator == " " and 0 < len(row.cells) < width):
            raise ValueError(
                f"{path}, line {row.line}: {len(row.cells)} cells under a header of {width}; "
                "check the separators and decimal marks"
            )

    def locate(i: int) -> str:
        return f"{path}, line {rows[i // len(columns)].line}, column {observables[i % len(columns)]!r}"

    values = read_numbers([row[j] for row in rows for j in columns], separator, locate)
    frame = pd.DataFrame(np.reshape(values, (len(rows), -1)), columns=list(observables))
    if date_column is None:
        return frame
    return on_calendar(frame, [row[date_column] for row in rows], lambda i: f"{path}, line {rows[i].line}")


def _find_date_column(header: _Row, rows: list[_Row], taken: list[int]) -> int | None:
    """A column of dates, known by its heading, or by its look if it comes first."""
    for j, label in enumerate(header.cells):
        if j in taken or not (j == 0 or label.lower() in DATE_HEADINGS):
            continue
        cells = [row[j] for row in rows if row[j]]
        dates = [cell for cell in cells if looks_like_date(cell)]
        # Numbers under another heading are a series that the model does not use.
        numeric = all(cell.replace(".", "").replace(",", "").isdigit() for cell in dates)
        if 2 * len(dates) > len(cells) and (label.lower() in (*DATE_HEADINGS, "") or not numeric):
            return j
    return None
