"""A log density as optimisers and chains call it: within bounds, counted, and never raising."""

import contextlib
import math
import numbers
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rise_py.common.failure import Cause, Failure
from rise_py.common.points import as_numbers
from rise_py.common.types import Array
from rise_py.engine.evaluation.journal import Journal
from rise_py.engine.evaluation.outcomes import PENALTIES, Target, as_outcome, attempt
from rise_py.engine.evaluation.workers import Workers


def read_bounds(lb: Any, ub: Any, d: int) -> tuple[Array, Array]:
    """Two vectors of length `d`. None is no bound, and one number holds for every parameter."""
    bounds = []
    for name, given, default in (("lb", lb, -np.inf), ("ub", ub, np.inf)):
        values = as_numbers(default if given is None else given, name).ravel()
        if len(values) not in (1, d):
            raise ValueError(f"{name} has {len(values)} values for {d} parameters")
        bounds.append(np.resize(values, d))
    if not np.all(bounds[0] <= bounds[1]):
        raise ValueError(f"lb is not below ub for parameter {np.argmin(bounds[0] <= bounds[1]) + 1}")
    return bounds[0], bounds[1]


def _as_value_and_gradient(vector: Any, penalties: Collection[float]) -> tuple[float, Array] | float:
    if isinstance(vector, Failure):
        return vector
    if isinstance(value := as_outcome(float(vector[0]), penalties), Failure):
        return value
    return (
        (value, vector[1:]) if math.isfinite(vector.sum()) else Failure(Cause.NOT_FINITE, "the gradient is not finite")
    )


class Limits(NamedTuple):
    """The most `calls` of a target, and the `deadline` for them, as `time.time` gives it in any process."""

    calls: float = math.inf
    deadline: float = math.inf

    @classmethod
    def from_now(cls, MaxFunEvals: float | None, MaxTime: float | None) -> "Limits":
        for name, limit in (("MaxFunEvals", MaxFunEvals), ("MaxTime", MaxTime)):
            if not (limit is None or (isinstance(limit, numbers.Real) and limit > 0)):
                raise ValueError(f"{name} must be positive; got {limit!r}")
        return cls(MaxFunEvals or math.inf, time.time() + (MaxTime or math.inf))


class Density:
    """`target` inside [lb, ub], and -inf outside or where it fails. Outside, it is not called.

    `with_gradient` gives the value and then the gradient, in one vector. Callers keep to the `limits`.
    """

    def __init__(
        self,
        target: Target,
        lb: Array,
        ub: Array,
        journal: Journal | None = None,
        with_gradient: Target | None = None,
        limits: Limits = Limits(),  # noqa: B008 (a tuple)
    ) -> None:
        if not callable(target):
            raise TypeError(f"the target must be a function of the parameter vector; got {type(target).__name__}")
        self.target, self.lb, self.ub, self.journal = target, lb, ub, journal
        self.with_gradient, self.has_gradient, self.limits = with_gradient, with_gradient is not None, limits
        self.calls, self.was_cut = 0, False
        self.failures: Counter[str] = Counter()
        self.first_failure: Failure | None = None
        self._is_bounded = bool(np.isfinite([lb, ub]).any())

    @property
    def calls_left(self) -> float:
        return self.limits.calls - self.calls

    def is_short_of(self, calls: int) -> bool:
        """Whether the limits forbid so many more `calls`. If so, work `was_cut`."""
        is_short = self.calls + calls > self.limits.calls or time.time() > self.limits.deadline
        self.was_cut |= is_short
        return is_short

    @property
    def is_spent(self) -> bool:
        return self.is_short_of(1)

    def share(self, parts: float = 1) -> "Density":
        """The same density with its own counts, and one of so many `parts` of the calls that are left."""
        limits = self.limits._replace(calls=self.calls_left / parts)
        return Density(self.target, self.lb, self.ub, self.journal, self.with_gradient, limits)

    @contextlib.contextmanager
    def held_to(self, fraction: float) -> Iterator[None]:
        """For one stage of the work, only this `fraction` of the calls and the time that are left."""
        whole, now = self.limits, time.time()
        self.limits = Limits(self.calls + fraction * self.calls_left, now + fraction * (whole.deadline - now))
        try:
            yield
        finally:
            self.limits = whole

    def absorb(self, other: "Density") -> None:
        """Take over the counts of a `share`, which may have been with a worker."""
        self.calls, self.was_cut = self.calls + other.calls, self.was_cut or other.was_cut
        self.failures += other.failures
        self.first_failure = other.first_failure if self.first_failure is None else self.first_failure
        if self.journal is not None and other.journal is not None:
            self.journal.take(other.journal)

    def contains(self, x: Array) -> bool:
        return not (self._is_bounded and np.count_nonzero((x < self.lb) | (x > self.ub)))

    def __call__(self, x: Array) -> float:
        return self.inside(x) if self.contains(x) else -math.inf

    def inside(self, x: Array) -> float:
        """At a point that is known to keep to the bounds."""
        if self.journal is None:
            return self._counted(attempt(self.target, x, PENALTIES))
        if (value := self.journal.known.get(x.tobytes())) is None:
            self.journal.add(x, value := attempt(self.target, x, PENALTIES))
        return self._counted(value)

    def value_and_gradient(self, x: Array) -> tuple[float, Array | None]:
        """At a point that keeps to the bounds. It counts as one call, and fails if the gradient does."""
        assert self.with_gradient is not None
        found = None if self.journal is None else self.journal.with_gradient(x)
        if found is None:
            outcome = attempt(self.with_gradient, x, PENALTIES, _as_value_and_gradient)
            found = (outcome, None) if isinstance(outcome, Failure) else outcome
            if self.journal is not None:
                self.journal.add(x, *found)
        return self._counted(found[0]), found[1]

    def at_rows(self, X: Array, workers: Workers) -> Array:
        """At several points, which `workers` may share."""
        values, known = np.full(len(X), -math.inf), {} if self.journal is None else self.journal.known
        missing = []
        for row in np.flatnonzero(np.all((self.lb <= X) & (self.ub >= X), axis=1)):
            if known and X[row].tobytes() in known:
                values[row] = self.inside(X[row])
            else:
                missing.append(row)
        for k, outcome in workers.outcomes(X[missing]):
            values[missing[k]] = value = self._counted(as_outcome(outcome, PENALTIES))
            if self.journal is not None:
                self.journal.add(X[missing[k]], value)
        return values

    def _counted(self, value: float) -> float:
        self.calls += 1
        if isinstance(value, Failure):
            self.failures[str(value.cause)] += 1
            self.first_failure = value if self.first_failure is None else self.first_failure
        return value

    def at_start(self, x0: Array, names: Sequence[str]) -> float:
        outside = ~((self.lb <= x0) & (x0 <= self.ub))
        if outside.any():
            j = int(outside.argmax())
            raise ValueError(f"the start has {names[j]} = {x0[j]:g}, outside [{self.lb[j]:g}, {self.ub[j]:g}]")
        value = self.inside(x0)
        if isinstance(value, Failure):
            raise ValueError(f"the target is -inf at the start ({value.reason}); start where it is finite")
        return value
