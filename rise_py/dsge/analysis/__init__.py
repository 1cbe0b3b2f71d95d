"""The methods of a solved model, each as a function of the estimated parameters."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rise_py.common.failure import Failure
from rise_py.common.reports import warn, with_progress
from rise_py.common.types import Array
from rise_py.dsge.analysis import forecast, history, moments, responses
from rise_py.dsge.analysis.scene import Scene
from rise_py.dsge.analysis.tables import Parts, Table
from rise_py.dsge.economy import Economy
from rise_py.dsge.solution import Solution

Outcome = Table | Parts | Failure

_FROM_SOLUTION: dict[str, Callable[[Scene], Outcome]] = {
    method.__name__: method
    for method in (
        *(responses.irf, responses.simulate, moments.variance_decomposition, moments.theoretical_moments),
        *(moments.theoretical_autocovariances, moments.theoretical_autocorrelations),
    )
}
_FROM_DATA: dict[str, Callable[[Scene], Outcome]] = {
    "filter": history.filter,
    "historical_decomposition": history.historical_decomposition,
}
METHODS = [*_FROM_SOLUTION, *_FROM_DATA, "forecast"]


class Analysis:
    """(x, rng) -> a method's result when the parameters `names` are x."""

    def __init__(self, method: str, economy: Economy, names: Sequence[str], starts: Mapping[str, float]) -> None:
        self._method, self._economy = method, economy if method in _FROM_SOLUTION else economy.observed
        self._solve: Callable[[Array], Solution | Failure] = (
            economy.solutions(names, starts) if method in _FROM_SOLUTION else economy.likelihood(names, starts).solution
        )

    @cached_property
    def _compute(self) -> Callable[[Scene], Outcome]:
        return (_FROM_SOLUTION | _FROM_DATA).get(self._method) or forecast.Forecaster(self._economy)

    def __call__(self, x: Array, rng: np.random.Generator, known: Solution | Failure | None = None) -> Outcome:
        """A `known` solution at `x` saves solving, except that a filter must check its start."""
        solution = known if known is not None and self._method in _FROM_SOLUTION else self._solve(x)
        return solution if isinstance(solution, Failure) else self._compute(Scene(self._economy, solution, rng))

    def bands(self, draws: Array, quantiles: Sequence[float], rng: np.random.Generator, progress: bool) -> Any:
        """The result's quantiles over `draws`: a table, or a dict of them. A `Failure` if every draw fails."""
        samples: dict[str, list[Array]] = {}
        tables: dict[str, Table] = {}
        failures = []
        for x in with_progress(draws, self._method, progress):
            outcome = self(x, rng)
            if isinstance(outcome, Failure):
                failures.append(outcome)
                continue
            tables = {"": outcome} if isinstance(outcome, Table) else {name: part() for name, part in outcome.items()}
            for name, table in tables.items():
                samples.setdefault(name, []).append(table.samples)
        if not tables:
            return failures[0]
        if failures:
            warn(f"the bands leave out {len(failures)} of {len(draws)} draws, which fail ({failures[0].reason})")
        bands = {name: table.quantiles(np.concatenate(samples[name]), quantiles) for name, table in tables.items()}
        return bands.get("", bands)
