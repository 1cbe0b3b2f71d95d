"""A part of a method's result, as a function of the estimated parameters."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rise_py.common.failure import Failure
from rise_py.common.options import check_choice
from rise_py.model.core import ModelCore

if TYPE_CHECKING:
    from rise_py.dsge.analysis import Analysis


class Target:
    """x -> a number or a vector, or a `Failure`. `path` is the method's name and then the labels."""

    def __init__(self, model: ModelCore, analysis: "Analysis", path: tuple[Any, ...], seed: int) -> None:
        self._model, self._analysis, self._path, self._seed = model, analysis, path, seed
        self(model.priors.start)  # a wrong label is an error now, not a failure at every point

    def __call__(self, x: Any) -> Any:
        point, labels = self._model._one_point(x), self._path[1:]
        broken = self._model._restrictions and self._model._restrictions(point)
        outcome = broken or self._analysis(point, np.random.default_rng(self._seed))
        if isinstance(outcome, Failure):
            return outcome
        if isinstance(outcome, Mapping):
            check_choice(f"part of {self._path[0]}", labels[0] if labels else None, outcome)
            outcome, labels = outcome[labels[0]](), labels[1:]
        values = outcome.pick(labels).ravel()
        return float(values[0]) if len(values) == 1 else values

    def _identity(self) -> dict[str, Any]:
        economy = self._model._dsge("a target")
        return self._model._identity() | {"target": repr([self._path, self._seed, economy.reporting.changes()])}

    def __repr__(self) -> str:
        return f"target{self._path}"
