"""How results reach people: warnings, progress bars and printed tables."""

import html
import inspect
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")

QUIET_SECONDS = 2.0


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

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes())
        body = self.table.to_html(index=False, float_format=self._format)
        return f"<p><b>{html.escape(self._title())}</b></p>{body}{notes}"
