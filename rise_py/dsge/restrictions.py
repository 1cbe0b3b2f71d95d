"""Inequalities between parameters that estimation keeps to, such as those that label the regimes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rise_py.common.failure import Cause, Failure
from rise_py.common.symbolic import CompiledFunction
from rise_py.common.types import Array
from rise_py.dsge.filling import Filling
from rise_py.dsge.language.restrictions import read_restrictions
from rise_py.dsge.specification import Specification, parameter


class Restrictions:
    """The file's, and then the `further` ones, which are text in RISE's language."""

    def __init__(self, spec: Specification, further: Any = None) -> None:
        self._restrictions = [*spec.restrictions, *(read_restrictions(spec, further) if further else ())]
        self.formulas = [restriction.residual for restriction in self._restrictions]
        self.margins = CompiledFunction([*map(parameter, spec.parameters)], self.formulas)
        self.failures = [Failure(Cause.OUT_OF_BOUNDS, f"{broken.label} is broken") for broken in self._restrictions]

    def on(self, names: Sequence[str], calibration: Mapping[str, float]) -> "Restricted | None":
        return Restricted(self, names, calibration) if self.formulas else None


class Restricted:
    """x -> the first restriction that is broken when the parameters `names` are x."""

    def __init__(self, restrictions: Restrictions, names: Sequence[str], calibration: Mapping[str, float]) -> None:
        self._restrictions, self._at = restrictions, Filling(np.array([*calibration.values()]), calibration, names)

    def __call__(self, x: Array) -> Failure | None:
        margins = self._restrictions.margins(self._at(x)).tolist()
        return next((failure for margin, failure in zip(margins, self._restrictions.failures) if not margin >= 0), None)
