"""The summary and the picture of draws that have weights."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rise_py.common.reports import Report
from rise_py.common.types import Array
from rise_py.engine.samplers.convergence import SMALLEST_ESS
from rise_py.engine.saving import Saveable
from rise_py.priors import JointPrior

if TYPE_CHECKING:
    import pandas as pd


class WeightedDraws(Report, Saveable):
    """`draws` may be used as they are. The summary is from `_weighted` points, which is more precise."""

    names: list[str]
    priors: JointPrior | None
    draws: Array

    @property
    def _weighted(self) -> tuple[Array, Array]:
        """Points, and weights that sum to 1."""
        raise NotImplementedError

    def _errors(self, centred: Array) -> Array:
        """The Monte Carlo error of each column's weighted mean, which is 0."""
        raise NotImplementedError

    def _faults(self) -> list[str]:
        raise NotImplementedError

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        X, weights = self._weighted
        centred = (X - (mean := weights @ X)) * (np.ptp(X, axis=0) > 0)
        return mean, np.sqrt(weights @ centred**2), self._errors(centred)

    @property
    def ess(self) -> Array:
        """The effective sample size of each parameter's mean; NaN for one that is held fixed."""
        _, sd, error = self._moments
        return np.divide(sd**2, error**2, out=np.full(len(sd), np.nan), where=error > 0)

    @property
    def problems(self) -> list[str]:
        """Reasons not to trust the draws; none if all looks well."""
        few = ", ".join(np.array(self.names)[self.ess < SMALLEST_ESS])
        return self._faults() or [f"The effective sample size is below {SMALLEST_ESS} in {few}. Raise N."] * bool(few)

    @property
    def converged(self) -> bool:
        return not self.problems

    def summary(self) -> "pd.DataFrame":
        """By name: moments, percentiles, and the mean's Monte Carlo error and effective sample size."""
        import pandas as pd

        (X, weights), (mean, sd, error), percents = self._weighted, self._moments, (2.5, 5, 25, 50, 75, 95, 97.5)
        rows = np.percentile(X, percents, axis=0, weights=weights, method="inverted_cdf")
        columns = {"mean": mean, "sd": sd, **{f"{percent}%": row for percent, row in zip(percents, rows)}}
        return pd.DataFrame(columns | {"mcse": error, "ess": self.ess}, pd.Index(self.names, name="param"))

    @property
    def table(self) -> "pd.DataFrame":
        return self.summary()[["mean", "sd", "5%", "50%", "95%", "mcse", "ess"]].round({"ess": 0}).reset_index()

    def _format(self, number: float) -> str:
        return f"{number:.0f}" if abs(number) >= 1e4 else f"{number:.4g}"

    def plot(self) -> Any:
        """The posterior of each parameter, against its prior if there is one."""
        from rise_py.plots.chains import plot_densities

        priors = dict(self.priors or {})
        bounds, cdfs = ({name: getattr(prior, part) for name, prior in priors.items()} for part in ("bounds", "cdf"))
        return plot_densities({"posterior": dict(zip(self.names, self.draws.T))}, bounds, cdfs)
