"""A target together with what its owner knows about it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rise_py.common.failure import Failure
from rise_py.common.types import Array
from rise_py.engine.evaluation.outcomes import Target, as_outcome
from rise_py.priors import JointPrior


def _stacked(function: Target, gradient: Target, joint: Target | None, x: Array) -> Array | Failure:
    value, slopes = joint(x) if joint else (as_outcome(function(x.copy())), ())
    if isinstance(value, Failure):
        return value
    if not joint and len(slopes := np.ravel(gradient(x))) != len(x):
        raise ValueError(f"gradient returned {len(slopes)} values for {len(x)} parameters")
    found = np.empty(len(x) + 1)
    found[0], found[1:] = value, slopes
    return found


@dataclass(frozen=True)
class Objective:
    """`function`, and any `gradient` of it. If it is a log density, `log_prior` is the known term that it includes.

    The gradient is asked for only where the function has worked. `joint` gives both at once. Only the
    package's own models have one, so any other gradient is checked before a search relies on it.

    `seconds` is roughly what one call costs. Without it a call may take hours, so none is made unasked.
    """

    function: Target
    gradient: Callable[[Array], Any] | None = None
    is_log_density: bool = False
    log_prior: JointPrior | None = None
    seconds: float | None = None
    joint: Callable[[Array], tuple[float, Any]] | None = None

    @property
    def with_gradient(self) -> Target | None:
        """x -> the value and then the gradient in one vector, or a `Failure`."""
        return None if self.gradient is None else partial(_stacked, self.function, self.gradient, self.joint)

    @classmethod
    def of(cls, target: "Target | Objective") -> "Objective":
        """A function, or anything that describes itself by a method `__objective__`, as a model does."""
        if hasattr(target, "__objective__"):
            return target.__objective__()
        return target if isinstance(target, Objective) else cls(target)
