"""What a solved DSGE model implies: responses, simulations, filtered states, forecasts and decompositions."""

import numbers
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rise_py.common.failure import Cause, Failure
from rise_py.common.options import (
    accepts_pairs,
    check_choice,
    check_nargout,
    first_outputs,
    whole_number,
)
from rise_py.common.types import Array, Seed
from rise_py.engine.samplers.results import draws_of
from rise_py.model.core import ModelCore, SolveError
from rise_py.model.target import Target

if TYPE_CHECKING:
    from rise_py.dsge.analysis import Analysis

_QUANTILES = (0.05, 0.16, 0.5, 0.84, 0.95)
_BAND_OPTIONS = ["draws", "max_draws", "quantiles", "progress", "rng"]


class ModelDynamics(ModelCore):
    """Each method takes any option of `set`, for this call alone; docs/dynamics.md lists its own.

    With `draws`, a sampler's results or a matrix, it gives the `quantiles` of its result over `max_draws` of them.
    """

    def _analysis(self, method: str, names: Sequence[str]) -> "Analysis":
        from rise_py.dsge.analysis import Analysis

        return Analysis(method, self._dsge(method), names, self._starts())

    def _with(self, method: str, options: dict[str, Any]) -> Self:
        self._dsge(method)
        self._check_options(method, options, _BAND_OPTIONS if method != "print_solution" else ())
        return self.set(**options) if options else self

    def _result(
        self,
        method: str,
        *,
        draws: Any = None,
        max_draws: int = 200,
        quantiles: Sequence[float] = _QUANTILES,
        progress: bool = True,
        rng: Seed = 0,
        **options: Any,
    ) -> Any:
        """A frame, a dict of frames, or a `Failure`."""
        from rise_py.dsge.analysis.tables import Table

        model, generator = self._with(method, options), np.random.default_rng(rng)
        levels = sorted({float(level) for level in np.ravel(quantiles)})
        if not (levels and levels[0] >= 0 and levels[-1] <= 1):
            raise ValueError(f"quantiles must lie between 0 and 1; got {quantiles!r}")
        if draws is None:
            result = model._analysis(method, [])(np.empty(0), generator, model.__dict__.get("_solution"))
        else:
            if clash := [name for name in dict(options.get("parameters", ())) if name in model.names]:
                raise ValueError(
                    f"the draws give {', '.join(clash)} already; to hold it fixed, change that column of them"
                )
            points = _spread_over(draws, model.priors.names, whole_number("max_draws", max_draws, 1))
            result = model._analysis(method, model.names).bands(points, levels, generator, progress)
        descriptions = model._dsge(method).spec.descriptions
        if isinstance(result, Table):
            return (result.quantiles(result.values, levels) if result.sampled else result).frame(descriptions)
        if isinstance(result, Failure):
            return result
        return {name: (part() if callable(part) else part).frame(descriptions) for name, part in result.items()}

    def _required(self, method: str, options: dict[str, Any]) -> Any:
        result = self._result(method, **options)
        if isinstance(result, Failure):
            raise SolveError(result)
        return result

    @accepts_pairs
    def print_solution(self, variables: str | Sequence[str] | None = None, **options: Any) -> None:
        """Print each regime's solution: the steady state, then the responses to lagged variables and shocks."""
        print(self._with("print_solution", options)._solved().text(variables))

    @accepts_pairs
    def irf(self, **options: Any) -> Any:
        """Responses to a shock of one sd, as `r[shock][variable]`, from the impact to `irf_periods` later."""
        return self._required("irf", options)

    @accepts_pairs
    def simulate(self, *, nargout: int = 1, rng: Seed = None, **options: Any) -> Any:
        """A run of the variables and shocks; with `nargout`, also its regimes, counted from 1, and the retcode."""
        run = self._result("simulate", rng=rng, **options)
        if isinstance(run, Failure):
            if check_nargout(nargout, 3) < 3:
                raise SolveError(run)
            return None, None, run.cause
        states = run.iloc[:, -1] if self._dsge("simulate").spec.chains else run.iloc[:, 0] ** 0
        return first_outputs([run, states.rename("regime").astype(int), Cause.SUCCESS], nargout)

    @accepts_pairs
    def filter(self, *, nargout: int = 1, **options: Any) -> Any:
        """Predicted, updated and smoothed variables, shocks and regime probabilities, under RISE's names.

        With `nargout` up to 5 there follow the log likelihood, each period's term, the retcode and the model.
        """
        from rise_py.dsge.analysis.tables import Results

        for_bands = {name: options.pop(name) for name in _BAND_OPTIONS if name in options}
        model = self._with("filter", options)
        parts = model._result("filter", **for_bands)
        if isinstance(parts, Failure):
            if check_nargout(nargout, 5) < 4:
                raise SolveError(parts)
            return first_outputs([None, parts, None, parts.cause, model], nargout)
        parts["increments"] = terms = parts["increments"]["log_likelihood"]
        total = float(terms.sum()) if terms.ndim == 1 else model.log_likelihood()
        shown = "smoothed_state_probabilities" if "smoothed_state_probabilities" in parts else "smoothed_variables"
        results = Results("Filtered series", parts | {"log_likelihood": total}, shown)
        return first_outputs([results, total, terms, Cause.SUCCESS, model], nargout)

    @accepts_pairs
    def forecast(self, **options: Any) -> Any:
        """Every variable over the `forecast_nsteps` periods after the sample: means, or with uncertainty, quantiles."""
        if options.get("draws") is not None:
            options = {"forecast_shock_uncertainty": True, "forecast_draws": 20} | options
        return self._required("forecast", options)

    @accepts_pairs
    def variance_decomposition(self, **options: Any) -> Any:
        """Each shock's share of each variable's variance: `infinity`, and `conditional` by horizon."""
        from rise_py.dsge.analysis.tables import Results

        return Results("Variance decomposition", self._required("variance_decomposition", options), "conditional")

    @accepts_pairs
    def historical_decomposition(self, **options: Any) -> Any:
        """As `h[variable]`, a column for each shock and one for `init`, which add up to the smoothed variable."""
        return self._required("historical_decomposition", options)

    @accepts_pairs
    def theoretical_moments(self, **options: Any) -> Any:
        """Each variable's mean, sd, variance and first `autocorr_ar` autocorrelations."""
        return self._required("theoretical_moments", options)

    @accepts_pairs
    def theoretical_autocovariances(self, **options: Any) -> Any:
        """As `c[a][b]`, the covariance of a with b's earlier values, by lag from 0 to `autocov_ar`."""
        return self._required("theoretical_autocovariances", options)

    @accepts_pairs
    def theoretical_autocorrelations(self, **options: Any) -> Any:
        """As `c[a][b]`, the correlation of a with b's earlier values, by lag from 0 to `autocorr_ar`."""
        return self._required("theoretical_autocorrelations", options)

    def target(self, method: str, *labels: Any, rng: int = 0, **options: Any) -> Target:
        """A method's result under `labels`, as a function of the estimated parameters, to emulate or analyse.

        For example `m.target("irf", "e", "y", irf_periods=20)`. Random numbers are the same at every point.
        """
        from rise_py.dsge.analysis import METHODS

        check_choice("method", method, METHODS)
        model = self._with(method, options)
        return Target(model, model._analysis(method, model.priors.names), (method, *labels), whole_number("rng", rng))

    def _target(self, target: Any) -> Callable[[Array], Any]:
        return self.target(*target) if isinstance(target, tuple | list) and target else super()._target(target)


def _spread_over(draws: Any, names: Sequence[str], count: int) -> Array:
    """Up to `count` evenly spaced rows."""
    if isinstance(draws, numbers.Number):
        raise TypeError(
            f"draws takes the results of m.sample, or a matrix of points; for a count, set max_draws={draws}"
        )
    points = draws_of(draws, names)
    return points[np.linspace(0, len(points) - 1, min(count, len(points))).round().astype(int)]
