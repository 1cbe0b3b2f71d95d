"""The evaluations of a search, or of a chain since its last checkpoint.

A chain is a function of its seed and of the target's values. So to run it again with these values at hand brings
it back to where it was, in the middle of a search, a warm-up or a step, at no call of the target.
"""

import contextlib
import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from rise_py.common.failure import Cause, Failure, retcode_of
from rise_py.common.files import FilePath
from rise_py.common.types import Array
from rise_py.engine.evaluation.identity import identify
from rise_py.engine.evaluation.ledger import Ledger, as_blob, from_blob
from rise_py.engine.evaluation.outcomes import PENALTIES, Target, attempt
from rise_py.engine.evaluation.parcel import Parcel
from rise_py.engine.evaluation.verification import Evaluation, discrepancy

SHARED = -1  # the number of the journal of all that comes before chains part
_GRADIENT = -1  # in place of a cause
# Evaluations that are quicker than this are written together.
_WRITE_SECONDS = 0.002


def checkpoint_discrepancy(ledger: Ledger, target: Target, d: int) -> str:
    """How `target` departs from the values in a checkpoint's earliest and latest draws and journals."""
    recorded: list[Evaluation] = []
    for table, width in (("draws", d + 1), ("journal", d + 2)):
        ends = f"(SELECT min(rowid) FROM {table}), (SELECT max(rowid) FROM {table})"
        for (blob,) in ledger.execute(f"SELECT rows FROM {table} WHERE rowid IN ({ends}) ORDER BY rowid"):
            recorded += [(row[:d], row[d]) for row in from_blob(blob).reshape(-1, width) if math.isfinite(row[d])]
    return discrepancy(partial(attempt, target, penalties=PENALTIES), recorded)


class Journal:
    """Rows of a point, its value and its cause. A gradient follows its point, in a row of its own.

    A worker has no ledger, so its `fresh` rows travel back.
    """

    def __init__(self, ledger: Ledger, d: int, number: int = SHARED) -> None:
        blobs = ledger.execute("SELECT rows FROM journal WHERE chain = ? ORDER BY rowid", number)
        rows = from_blob(b"".join(blob for (blob,) in blobs)).reshape(-1, d + 2)
        is_gradient = rows[:, -1] == _GRADIENT
        self.known = {
            row[:d].tobytes(): Failure(Cause(int(row[-1]))) if row[-1] else float(row[d]) for row in rows[~is_gradient]
        }
        self.gradients = {rows[k - 1, :d].tobytes(): rows[k, :d].copy() for k in np.flatnonzero(is_gradient)}
        self.fresh: list[list[float]] = []
        self.is_ahead = bool(self.known)  # of the chain, which has not needed the target yet
        self._ledger: Ledger | None = ledger
        self._number, self._written = number, 0.0

    def with_gradient(self, x: Array) -> tuple[float, Array | None] | None:
        value, gradient = self.known.get(x.tobytes()), self.gradients.get(x.tobytes())
        return None if value is None or (gradient is None and not isinstance(value, Failure)) else (value, gradient)

    def add(self, x: Array, value: float, gradient: Array | None = None) -> None:
        self.fresh.append([*x.tolist(), value, retcode_of(value)])
        if gradient is not None:
            self.fresh.append([*gradient.tolist(), math.nan, _GRADIENT])
        self.is_ahead = False
        if time.perf_counter() > self._written + _WRITE_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self._ledger is not None and self.fresh:
            self._ledger.insert("journal", self._number, as_blob(self.fresh))
            self._ledger.after_evaluations()
            self.fresh, self._written = [], time.perf_counter()

    def take(self, travelled: "Journal") -> None:
        """Write what a copy has brought back."""
        if travelled is not self:
            self.fresh += travelled.fresh
            self.is_ahead &= travelled.is_ahead
        self.flush()

    def __getstate__(self) -> dict[str, Any]:
        is_home = self._ledger is not None
        return self.__dict__ | {"_ledger": None} | ({"fresh": []} if is_home else {"known": {}, "gradients": {}})


@contextlib.contextmanager
def open_journal(file: FilePath | None, target: Parcel, names: list[str], work: str) -> Iterator[Journal | None]:
    """For `work` that saves no state, such as a search. Run again, it retraces its steps at no cost."""
    if file is None:
        yield None
        return
    with contextlib.closing(Ledger(file, "checkpoint")) as ledger:
        ledger.claim(
            lambda: identify(target.function, names=names, sampler=work),
            lambda: checkpoint_discrepancy(ledger, target, len(names)),
        )
        journal = Journal(ledger, len(names))
        try:
            yield journal
        finally:
            journal.flush()
            if all(isinstance(value, Failure) for value in Journal(ledger, len(names)).known.values()):
                ledger.execute("DELETE FROM journal")  # the user will now repair the target
