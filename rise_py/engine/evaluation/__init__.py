"""The one place where a target is run over many points."""

from rise_py.engine.evaluation.density import Density
from rise_py.engine.evaluation.design import Design, DesignError, Failures
from rise_py.engine.evaluation.outcomes import PENALTIES, Target, as_outcome, attempt
from rise_py.engine.evaluation.runner import evaluate

__all__ = ["PENALTIES", "Density", "Design", "DesignError", "Failures", "Target", "as_outcome", "attempt", "evaluate"]
