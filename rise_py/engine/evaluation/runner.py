"""Running a target over the rows of a design."""

from collections.abc import Collection

from rise_py.common.failure import Failure
from rise_py.common.reports import with_progress
from rise_py.common.types import Array
from rise_py.engine.evaluation.design import Design, DesignError
from rise_py.engine.evaluation.outcomes import PENALTIES, Target, attempt
from rise_py.priors import JointPrior

# A target that works on a quarter of the prior fails this often in a row 2 times in 10,000.
_PATIENCE = 30


def evaluate(
    target: Target,
    X: Array,
    priors: JointPrior,
    *,
    penalties: Collection[float] = PENALTIES,
    progress: bool = True,
) -> Design:
    """Call `target` once for each row of `X`. Failures are kept as such; a target that only fails is an error."""
    outcomes: list[float] = []
    has_worked = False
    give_up_at = min(len(X), max(_PATIENCE, len(X) // 20))
    for x in with_progress(X, "evaluating", progress):
        outcomes.append(attempt(target, x, penalties))
        has_worked = has_worked or not isinstance(outcomes[-1], Failure)
        if not has_worked and len(outcomes) == give_up_at:
            design = Design.from_outcomes(X[:give_up_at], outcomes, priors)
            raise DesignError(f"stopped, as the target never worked: {design.failures}", design)
    return Design.from_outcomes(X, outcomes, priors)
