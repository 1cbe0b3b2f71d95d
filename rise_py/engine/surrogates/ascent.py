"""Evaluations on the way from a design's best points to a log density's peak.

The peak of a large model's posterior lies thousands of log units above any draw of its prior, yet it is the first
place where users ask an emulator.
"""

import contextlib
from dataclasses import replace

import numpy as np
import scipy

from rise_py.common.failure import Failure
from rise_py.common.types import Array
from rise_py.engine.evaluation import Design, Evaluator
from rise_py.engine.surrogates.inputs import Inputs

_STARTS = 4
_STEPS_FOR_EACH_INPUT = 3


class _OutOfEvaluations(Exception):
    pass


def ascend(of_values: Evaluator, of_gradients: Evaluator, design: Design, most: int) -> Design:
    """At most `most` points that L-BFGS visits, with their gradients."""
    inputs = Inputs(design.priors, by_support=True)
    points, values, gradients = list[Array](), list[float](), list[Array]()
    each = min(_STEPS_FOR_EACH_INPUT * len(design.priors), most // _STARTS)

    def cost(t: Array, limit: int) -> tuple[float, Array]:
        if len(points) == limit:
            raise _OutOfEvaluations
        X = inputs.points(t[None])
        found = of_values(X, progress=False)
        value = found.failures[0] if found.failures else float(found.y[0])
        gradient = np.full(len(t), np.nan) if found.failures else of_gradients(X, progress=False).y.ravel()
        points.append(X[0])
        values.append(value)
        gradients.append(gradient * np.ones(len(t)))
        if isinstance(value, Failure) or not np.isfinite(gradient).all():
            return -float(np.nanmedian(design.y)), 0 * t  # worse than any start, so the line search steps back
        with np.errstate(all="ignore"):
            slopes = design.priors.gradient_by_factors(X, gradient[None]) / inputs.slopes(X)
        return -value, -np.nan_to_num(slopes[0], posinf=0, neginf=0)

    bounds = np.transpose(inputs.of_factors(inputs.factor_bounds))
    for start in inputs(design.X[np.argsort(-design.y)[:_STARTS]]):
        with contextlib.suppress(_OutOfEvaluations):
            scipy.optimize.minimize(cost, start, (len(points) + each,), "L-BFGS-B", jac=True, bounds=bounds)
    visited = Design.from_outcomes(np.reshape(points, (-1, len(design.priors))), values, design.priors)
    return replace(visited, adaptive=True, gradients=np.reshape(gradients, visited.X.shape))
