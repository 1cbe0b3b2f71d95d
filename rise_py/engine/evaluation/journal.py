"""The evaluations of a chain since its last checkpoint.

A chain is a function of its seed and of the target's values. So to run it again with these values at hand brings
it back to where it was, in the middle of a search, a warm-up or a step, at no call of the target.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from rise_py.common.failure import Cause, Failure, retcode_of
from rise_py.common.types import Array

# Evaluations that are quicker than this are written together.
_WRITE_SECONDS = 0.002


class Journal:
    """`rows` and what `write` is given have a point, its value and its cause in each row.

    In a worker there is nowhere to write, and the `fresh` rows travel back with the job.
    """

    def __init__(self, rows: Array, write: Callable[[Array], None]) -> None:
        self.known = {row[:-2].tobytes(): Failure(Cause(int(row[-1]))) if row[-1] else float(row[-2]) for row in rows}
        self.fresh: list[list[float]] = []
        self.write: Callable[[Array], None] | None = write
        self.is_ahead = bool(self.known)  # of the chain, which has not needed the target yet
        self._written = 0.0

    def add(self, x: Array, value: float) -> None:
        self.fresh.append([*x.tolist(), value, retcode_of(value)])
        self.is_ahead = False
        if time.perf_counter() > self._written + _WRITE_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self.write is not None and self.fresh:
            self.write(np.array(self.fresh))
            self.fresh, self._written = [], time.perf_counter()

    def take(self, travelled: "Journal") -> None:
        """Write what a copy has brought back."""
        if travelled is not self:
            self.fresh += travelled.fresh
            self.is_ahead &= travelled.is_ahead
        self.flush()

    def __getstate__(self) -> dict[str, Any]:
        is_home = self.write is not None
        return self.__dict__ | {"write": None} | ({"fresh": []} if is_home else {"known": {}})
