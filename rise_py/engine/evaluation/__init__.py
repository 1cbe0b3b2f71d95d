"""The one place where a target is run over many points."""

from rise_py.engine.evaluation.density import Density, Limits
from rise_py.engine.evaluation.design import Design, DesignError, Failures
from rise_py.engine.evaluation.ledger import forget_target, seed_for
from rise_py.engine.evaluation.objective import Objective
from rise_py.engine.evaluation.outcomes import PENALTIES, Target, as_outcome, attempt
from rise_py.engine.evaluation.restricted import RestrictedPrior, admitted, restricted_groups
from rise_py.engine.evaluation.runner import Evaluator, Interrupted, evaluate
from rise_py.engine.evaluation.store import verified_once
from rise_py.engine.evaluation.workers import Running, Sharing, Workers

__all__ = [
    "PENALTIES",
    "Density",
    "Design",
    "DesignError",
    "Evaluator",
    "Failures",
    "Interrupted",
    "Limits",
    "Objective",
    "RestrictedPrior",
    "Running",
    "Sharing",
    "Target",
    "Workers",
    "admitted",
    "as_outcome",
    "attempt",
    "evaluate",
    "forget_target",
    "restricted_groups",
    "seed_for",
    "verified_once",
]
