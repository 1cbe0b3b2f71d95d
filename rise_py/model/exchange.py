"""Designs for simulators outside Python: points go out in a CSV file, and outputs come back in one."""

import csv
import fnmatch
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rise_py.common.failure import Cause, Failure
from rise_py.common.files import FilePath, as_path, replacing
from rise_py.common.options import accepts_pairs, suggest
from rise_py.common.points import as_rows
from rise_py.common.reports import warn
from rise_py.common.types import Array
from rise_py.engine.evaluation import PENALTIES, Design
from rise_py.engine.evaluation.outcomes import as_curve, as_penalties
from rise_py.priors import JointPrior, as_prior

if TYPE_CHECKING:
    from rise_py.dsge.data.table import Row

RUN = "run"
_FORMULA = re.compile(r"^(?=[=+\-@])")  # a spreadsheet would run a name that starts so
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dD](?=[+-]?\d+$)")


def _prior_of(given: Any) -> tuple[JointPrior, list[str]]:
    """From a model, a surrogate or priors; and the heading of each parameter."""
    prior = as_prior(None, None, getattr(given, "priors", given))
    if RUN in prior:
        raise ValueError(f"the column {RUN!r} numbers the rows, so give that parameter another name")
    return prior, [_FORMULA.sub("'", name) for name in prior.names]


def write_design(file: FilePath, X: Any, priors: Any) -> None:
    """Write the rows of `X` in full precision, under the names of `priors`, after a column that numbers them."""
    path, (prior, headings), text = as_path(file, "file"), _prior_of(priors), io.StringIO()
    rows = ([k, *x] for k, x in enumerate(as_rows(X, prior.names).tolist(), start=1))
    csv.writer(text, lineterminator="\n").writerows([[RUN, *headings], *rows])
    content = text.getvalue().encode()
    if path.exists() and path.read_bytes() != content:
        raise FileExistsError(f"{path} holds something else, which outputs may belong to; delete it, or use a new name")
    with replacing(path) as stream:
        stream.write(content)


class _Sheet:
    """The rows of a CSV file below the header that has the columns `keys`, without notes and empty rows."""

    def __init__(self, file: FilePath, keys: Sequence[str]) -> None:
        from rise_py.dsge.data.csv_file import csv_table
        from rise_py.dsge.data.limits import check_size
        from rise_py.dsge.data.table import HEADER_SEARCH_ROWS, Row

        self.path: Path = as_path(file, "file", must_exist=True)
        check_size(self.path, self.path.stat().st_size)
        self._table = table = csv_table(self.path, keys)
        top = table.rows[:HEADER_SEARCH_ROWS]
        self._header = header = max(top, key=lambda row: len({*keys} & {*row.cells}), default=Row(1, []))
        self.headings = [cell for cell in header.cells if cell]
        if not self.headings:
            raise ValueError(f"{self.path} has no header; it needs a row with {', '.join(keys)} and the outputs")
        places = self._places(keys)
        below = (row for row in table.rows if row.number > header.number and row.cells != header.cells)
        self.rows = [row for row in below if any(_is_numeric(row[j]) for j in places)]
        if not self.rows:
            raise ValueError(f"{table.at(header)}: there are no rows of numbers below the header")
        for row in self.rows:
            if any(row.cells[len(header.cells) :]) or (table.separator == " " and len(row.cells) < len(header.cells)):
                raise ValueError(
                    f"{table.at(row)}: {len(row.cells)} cells under a header of {len(header.cells)}; "
                    "check the separators and decimal marks"
                )

    def _places(self, columns: Sequence[str]) -> list[int]:
        cells, where = self._header.cells, self._table.at(self._header)
        for name in columns:
            if name not in cells:
                raise ValueError(f"{where}: there is no column {name!r}; {suggest(name, self.headings)}")
            if cells.count(name) > 1:
                raise ValueError(f"{where}: the column {name!r} appears {cells.count(name)} times; keep one")
        return [cells.index(name) for name in columns]

    def cells(self, columns: Sequence[str]) -> list[list[str]]:
        places = self._places(columns)
        return [[row[j] for j in places] for row in self.rows]

    def numbers(self, keys: Sequence[str], outputs: Sequence[str] = ()) -> Array:
        """Every one of `keys` must be there. A word or a blank among the `outputs` becomes NaN."""
        from rise_py.dsge.data.cells import read_numbers

        columns, cells = [*keys, *outputs], []
        for row in self.cells(columns):
            cells += [*row[: len(keys)], *(cell if _is_numeric(cell) else "" for cell in row[len(keys) :])]

        def locate(i: int) -> str:
            return f"{self.at(self.rows[i // len(columns)])}, column {columns[i % len(columns)]!r}"

        texts = [_FORTRAN_EXPONENT.sub("e", cell) for cell in cells]
        values = read_numbers(texts, self._table.separator, locate).reshape(-1, len(columns))
        for row, column in np.argwhere(np.isnan(values[:, : len(keys)]))[:1]:
            raise ValueError(
                f"{locate(row * len(columns) + column)}: the value is missing; fill it in, or drop the row"
            )
        return values

    def at(self, row: "Row") -> str:
        return self._table.at(row)

    def outputs(self, asked: str | Sequence[str] | None, others: Sequence[str]) -> list[str]:
        left = [name for name in self.headings if name not in others]
        if isinstance(asked, str):
            return [asked] if asked in left else [name for name in left if fnmatch.fnmatchcase(name, asked)] or [asked]
        if asked is not None:
            return list(asked)
        found = [name for name in left if any(_is_numeric(cell) for (cell,) in self.cells([name]))]
        if len(found) != 1:
            advice = f"{', '.join(found[:8])} could be outputs; choose with outputs=, where '*' takes all"
            raise ValueError(f"{self.path}: {advice if found else 'there is no column of outputs yet'}")
        return found


def _is_numeric(cell: str) -> bool:
    """Whether a cell is meant as a number, well spelt or not."""
    return bool(re.match(r"[^\w#]*\d", cell))


@accepts_pairs
def read_design(
    file: FilePath,
    priors: Any,
    *,
    outputs: str | Sequence[str] | None = None,
    points: FilePath | None = None,
    penalty: Any = PENALTIES,
) -> Design:
    """The evaluations in `file`: a column for each parameter of `priors`, and the `outputs`.

    `outputs` is a heading, a pattern such as "u_*", or a list; one output needs no naming. With `points`, the file
    that `write_design` made, `file` needs only the run numbers and the outputs. A blank or a word is a failed run.
    """
    prior, headings = _prior_of(priors)
    keys = headings if points is None else [RUN]
    sheet = _Sheet(file, keys)
    columns = sheet.outputs(outputs, [RUN, *headings])
    X, Y = np.hsplit(sheet.numbers(keys, columns), [len(keys)])
    if points is not None:
        X = _points_of(sheet, X[:, 0], _Sheet(points, [RUN, *headings]), headings)
    outcomes, texts = [as_curve(y, as_penalties(penalty)) for y in Y], sheet.cells(columns)
    for row, column in np.argwhere(np.isnan(Y))[::-1]:
        outcomes[row] = Failure(Cause.NOT_FINITE, f"{columns[column]} is {texts[row][column][:60] or 'blank'}")
    return Design.from_outcomes(X, outcomes, prior)


def _points_of(sheet: _Sheet, runs: Array, written: _Sheet, headings: list[str]) -> Array:
    by_run = {row[0]: row[1:] for row in written.numbers([RUN, *headings])}
    seen = set()
    for run, row in zip(runs, sheet.rows):
        if run in seen or run not in by_run:
            problem = "appears twice; keep one" if run in seen else f"is not in {written.path}"
            raise ValueError(f"{sheet.at(row)}: run {run:g} {problem}")
        seen.add(run)
    if absent := sorted(by_run.keys() - seen):
        warn(f"{sheet.path} has no row for {len(absent)} of the runs, such as run {absent[0]:g}; they are left out")
    return np.array([by_run[run] for run in runs])
