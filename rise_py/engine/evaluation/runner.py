"""Running a target over the rows of a design."""

from typing import Any

from rise_py.common.failure import Failure
from rise_py.common.reports import with_progress
from rise_py.common.types import Array
from rise_py.engine.evaluation.design import Design, DesignError
from rise_py.engine.evaluation.outcomes import PENALTIES, Target, as_curve, as_outcome, as_penalties, attempt
from rise_py.priors import JointPrior

# A target that works on a quarter of the prior fails this often in a row 2 times in 10,000.
PATIENCE = 30


def evaluate(
    target: Target,
    X: Array,
    priors: JointPrior,
    *,
    penalty: Any = PENALTIES,
    progress: bool = True,
    has_worked: bool = False,
    curves: bool = False,
) -> Design:
    """Call `target` once for each row of `X`, keeping failures as such.

    A target that only fails is an error, unless it `has_worked` on other points. With `curves` it may return
    vectors.
    """
    if not callable(target):
        raise TypeError(f"the target must be a function of the parameter vector; got {type(target).__name__}")
    outcomes: list[float] = []
    penalties = as_penalties(penalty)
    give_up_at = min(len(X), max(PATIENCE, len(X) // 20))
    for x in with_progress(X, "evaluating", progress):
        outcomes.append(attempt(target, x, penalties, as_curve if curves else as_outcome))
        has_worked = has_worked or not isinstance(outcomes[-1], Failure)
        if not has_worked and len(outcomes) == give_up_at:
            raise never_worked(Design.from_outcomes(X[:give_up_at], outcomes, priors))
    return Design.from_outcomes(X, outcomes, priors)


def never_worked(design: Design) -> DesignError:
    return DesignError(f"stopped, as the target never worked: {design.failures}", design)
