"""How results reach people: warnings, progress bars and printed tables."""

import html
import inspect
import os
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from rise_py.common.files import as_path, replacing

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")

QUIET_SECONDS = 2.0
# pandas' own LaTeX export needs Jinja2, a dependency for one table.
_LATEX = str.maketrans(
    {**{char: f"\\{char}" for char in "&%$#_{}"}, "[": "{[}", "<": "$<$", ">": "$>$"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)


class RiseWarning(UserWarning):
    """Something that users should know before they trust a result."""


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(("rise_py.", "functools")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RiseWarning, stacklevel=level)


def with_progress(items: Iterable[T], label: str, show: bool = True) -> Iterable[T]:
    """`items`, with a bar on standard error once the work has lasted `QUIET_SECONDS`."""
    from tqdm import tqdm

    return tqdm(items, desc=label, delay=QUIET_SECONDS, leave=False) if show else items


def progress_bar(total: int | None, label: str, show: bool = True) -> Any:
    """The same bar, for work that calls its `update`."""
    from tqdm import tqdm

    return tqdm(total=total, desc=label, delay=QUIET_SECONDS, leave=False, disable=not show)


def _written(text: str, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        with replacing(as_path(path, "path")) as file:
            file.write(text.encode())
    return text


class Report:
    """A result that prints as a title, a table and notes, in a terminal or a notebook."""

    @property
    def table(self) -> "pd.DataFrame":
        raise NotImplementedError

    def _title(self) -> str:
        raise NotImplementedError

    def _notes(self) -> Iterable[str]:
        return ()

    def _format(self, number: float) -> str:
        return f"{number:.6g}"

    def __repr__(self) -> str:
        body = self.table.to_string(index=False, float_format=self._format)
        return "\n".join([self._title(), body, *self._notes()])

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """The table as CSV text, also written to `path` if one is given."""
        # A spreadsheet would run a name that starts like a formula.
        table = self.table.replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
        return _written(table.to_csv(index=False, lineterminator="\n"), path)

    def to_latex(self, path: str | os.PathLike[str] | None = None) -> str:
        """The table as a LaTeX tabular for booktabs, also written to `path` if one is given."""
        table = self.table

        def line(cells: Iterable[object]) -> str:
            texts = (self._format(cell) if isinstance(cell, float) else str(cell) for cell in cells)
            return " & ".join(text.translate(_LATEX) for text in texts) + r" \\"

        alignment = "".join("r" if kind.kind in "fi" else "l" for kind in table.dtypes)
        rows = map(line, table.itertuples(index=False))
        head = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", line(table.columns), r"\midrule"]
        return _written("\n".join([*head, *rows, r"\bottomrule", r"\end{tabular}", ""]), path)

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes())
        body = self.table.to_html(index=False, float_format=self._format)
        return f"<p><b>{html.escape(self._title())}</b></p>{body}{notes}"
