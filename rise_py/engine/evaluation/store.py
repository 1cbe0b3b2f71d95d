"""A store of evaluations: each is written as it finishes, and found again by its point."""

import math
from typing import Any

import numpy as np

from rise_py.common.failure import Cause, Failure
from rise_py.common.files import FilePath, SavedFileError
from rise_py.common.types import Array
from rise_py.engine.evaluation.design import Design
from rise_py.engine.evaluation.identity import identify
from rise_py.engine.evaluation.ledger import Ledger, as_blob, from_blob
from rise_py.engine.evaluation.outcomes import PENALTIES, Target, as_curve
from rise_py.priors import JointPrior

_BITS = 40  # in which two points must agree to be one


def _read(ledger: Ledger, timeout: float = 0.0) -> dict[bytes, Any]:
    """The latest outcome at each point. One that ran out of less time than `timeout` deserves another try."""
    known: dict[bytes, Any] = {}
    for x, y, cause, detail, limit in ledger.each(
        "SELECT x, y, cause, detail, timeout FROM evaluations ORDER BY rowid"
    ):
        if not cause:
            known[x] = from_blob(y) if len(y) > 8 else float(from_blob(y)[0])
        elif cause != Cause.TIMEOUT or limit >= timeout:
            known[x] = Failure(Cause(cause), detail)
    return known


class Store:
    """The outcomes of one target over one prior, in `file`."""

    def __init__(self, file: FilePath, target: Target, priors: JointPrior, timeout: float | None) -> None:
        from rise_py.engine.saving import to_bytes

        spreads = np.abs(priors.from_normal(np.ones(len(priors))) - priors.from_normal(-np.ones(len(priors))))
        self._grain = np.exp2(np.rint(np.log2(np.where(spreads > 0, spreads, 1.0))) - _BITS)
        self._ledger, self._timeout = Ledger(file, "store"), timeout
        try:
            if self._ledger.claim(lambda: identify(target, names=priors.names, design_priors=priors)):
                self._ledger["priors"] = to_bytes(priors)
            known = _read(self._ledger, timeout or math.inf)
            self._known = {self._key(from_blob(x)): outcome for x, outcome in known.items()}
        except BaseException:
            self.close()
            raise

    def _key(self, x: Array) -> bytes:
        """Another machine may draw the same design with other last digits, both of a value and of its spread."""
        mantissas, exponents = np.frexp(x)
        return np.ldexp(np.rint(mantissas * 2.0**_BITS), exponents).tobytes() + np.rint(x / self._grain).tobytes()

    def get(self, x: Array) -> Any:
        return self._known.get(self._key(x)) if self._known else None

    def add(self, x: Array, outcome: Any) -> None:
        if isinstance(outcome, Failure):
            row = None, int(outcome.cause), outcome.detail.encode(errors="replace").decode(), self._timeout
        else:
            row = as_blob(outcome), 0, None, None  # type: ignore[assignment]
        self._ledger.execute("INSERT INTO evaluations VALUES (?, ?, ?, ?, ?)", as_blob(x), *row)
        self._known[self._key(x)] = outcome
        self._ledger.after_evaluations()

    def forget_failures(self) -> None:
        """For a target that never worked, and that the user will now repair."""
        if all(isinstance(outcome, Failure) for outcome in self._known.values()):
            self._ledger.execute("DELETE FROM evaluations WHERE cause != 0")

    def close(self) -> None:
        self._ledger.close()


def stored_design(ledger: Ledger) -> Design:
    """All that a store holds, in the order in which it finished."""
    from rise_py.engine.saving import from_bytes

    known = _read(ledger)
    if not known:
        raise SavedFileError(f"{ledger.path} holds no evaluations yet")
    outcomes = [as_curve(outcome, PENALTIES) for outcome in known.values()]
    return Design.from_outcomes(np.array(list(map(from_blob, known))), outcomes, from_bytes(ledger["priors"]))
