"""Failed evaluations as values, so that a loop over parameters never meets an exception."""

import math
from enum import IntEnum
from typing import Any


class Cause(IntEnum):
    """Why an evaluation failed. This is RISE's `retcode`: 0 is success. Saved files hold these numbers."""

    SUCCESS = 0
    NO_STEADY_STATE = 1
    INDETERMINATE = 2
    EXPLOSIVE = 3
    SINGULAR = 4
    UNIT_ROOT = 5
    INVALID_COVARIANCE = 6
    OUT_OF_BOUNDS = 7
    NOT_FINITE = 8
    NOT_A_REAL_NUMBER = 9
    PENALTY = 10
    EXCEPTION = 11
    TIMEOUT = 12
    CRASHED = 13

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)


class Failure(float):
    """An infinite value that remembers its cause. It is -inf, and +inf once negated."""

    __slots__ = ("cause", "detail")
    cause: Cause
    detail: str

    def __new__(cls, cause: Cause, detail: str = "", value: float = -math.inf) -> "Failure":
        failure = super().__new__(cls, value)
        failure.cause = cause
        failure.detail = detail
        return failure

    def __neg__(self) -> "Failure":
        return Failure(self.cause, self.detail, -float(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Failure, (self.cause, self.detail, float(self))

    @property
    def reason(self) -> str:
        return f"{self.cause}: {self.detail}" if self.detail else str(self.cause)

    def __repr__(self) -> str:
        return f"{float(self)} ({self.reason})"


def retcode_of(outcome: object) -> Cause:
    return outcome.cause if isinstance(outcome, Failure) else Cause.SUCCESS


def decipher(retcode: int) -> str:
    """A `retcode` in words."""
    return str(Cause(retcode))
