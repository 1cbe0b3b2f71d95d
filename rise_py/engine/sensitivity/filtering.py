"""Monte Carlo filtering: which parameters decide whether a draw behaves."""

import itertools
import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
import scipy

from rise_py.common.options import accepts_pairs, check_choice, chosen_names
from rise_py.common.points import as_numbers, as_rows
from rise_py.common.reports import Report, warn
from rise_py.common.types import Array, Seed
from rise_py.engine.evaluation import Running, evaluate, seed_for
from rise_py.engine.saving import Saveable
from rise_py.engine.surrogates.designs import SCHEMES, doe
from rise_py.priors import as_prior

if TYPE_CHECKING:
    import pandas as pd

_MOST_SCATTERS = 16


class Cdfs(NamedTuple):
    """One parameter's cdfs at `x`, among the draws that behave (`x_good`) and among the rest (`x_bad`)."""

    x: Array
    f_behave: Array
    f_non_behave: Array
    x_good: Array
    x_bad: Array
    lb: float
    ub: float


class mcf(Report, Saveable):
    """`behaviour` is a function from a draw to True or False, or a vector of those for the given draws.

    `draws` has a row for each, or is their number, to be drawn on [lb, ub] or from `priors` by `procedure`:
    "uniform", "latin_hypercube", "sobol" or "halton". A draw on which the function fails does not behave.
    """

    @accepts_pairs
    def __init__(
        self,
        behaviour: Any,
        draws: Any,
        lb: Any = None,
        ub: Any = None,
        names: Sequence[str] | None = None,
        procedure: str = "uniform",
        *,
        priors: Any = None,
        rng: Seed = None,
        **running: Unpack[Running],
    ) -> None:
        check_choice("procedure", procedure, ["uniform", *SCHEMES])
        is_count = isinstance(draws, numbers.Real)
        if not is_count:
            points = as_numbers(draws, "draws").reshape(len(draws), -1)
            if not callable(behaviour) and len(points) != np.size(behaviour) == points.shape[1]:
                raise ValueError("the draws are the wrong way round: here a row is a point, unlike in RISE")
            if lb is None and priors is None:
                lb, ub = points.min(axis=0), points.max(axis=0)
        if names is None and priors is None:
            names = [f"p_{i + 1}" for i in range(np.size(lb))]
        prior, rng = as_prior(lb, ub, priors, names), seed_for(running.get("store"), rng)
        if not is_count:
            self.samples = np.array(as_rows(draws, prior.names))
        elif procedure == "uniform":
            self.samples = prior.sample(int(draws), rng)
        else:
            self.samples = doe(n=draws, priors=prior, scheme=procedure, rng=rng)
        if callable(behaviour):
            design = evaluate(behaviour, self.samples, prior, **running)
            if design.failures:
                warn(f"{design.failures}. They count as not behaving")
            behaviour = np.nan_to_num(design.y)
        verdicts = np.ravel(behaviour)
        if len(verdicts) != len(self.samples) or not np.isin(verdicts, (0, 1)).all():
            raise ValueError(f"behaviour must give True or False for each of the {len(self.samples)} draws")
        self.is_behaved = verdicts.astype(bool)
        self.parameter_names, self.lb, self.ub = list(prior.names), prior.lb, prior.ub
        self.ks, self.pvalues, self._locations = np.full((3, len(prior)), np.nan)
        if 0 < self.is_behaved.sum() < len(verdicts):
            for j, column in enumerate(self.samples.T):
                test = scipy.stats.ks_2samp(column[self.is_behaved], column[~self.is_behaved], method="asymp")
                self.ks[j], self.pvalues[j], self._locations[j] = test.statistic, test.pvalue, test.statistic_location
        else:
            warn(f"{'all' if self.is_behaved.all() else 'none'} of the draws behave, so there is nothing to compare")

    def _columns(self, names: str | Sequence[str] | None) -> list[int]:
        return [self.parameter_names.index(name) for name in chosen_names(names, self.parameter_names)]

    def cdf(self, name: str) -> Cdfs:
        """One parameter's cdfs among the draws that behave and among the rest."""
        (j,) = self._columns(name)
        x, good, bad = (np.sort(self.samples[rows, j]) for rows in (slice(None), self.is_behaved, ~self.is_behaved))
        f_good, f_bad = (np.searchsorted(part, x, side="right") / max(len(part), 1) for part in (good, bad))
        return Cdfs(x, f_good, f_bad, good, bad, self.lb[j], self.ub[j])

    def kolmogorov_smirnov_test(self, name: str) -> tuple[float, float, float]:
        """The p-value, the largest gap between the two cdfs, and where it lies."""
        (j,) = self._columns(name)
        return self.pvalues[j], self.ks[j], self._locations[j]

    def correlations(self, names: Any = None, type: str | None = None, cutoff: float = 0.05) -> "pd.DataFrame":
        """Among all draws, or those of `type` "behave" or "non-behave". NaN where p is above `cutoff`."""
        import pandas as pd

        columns = self._columns(names)
        table = pd.DataFrame(self._of_type(type)[:, columns], columns=[self.parameter_names[j] for j in columns])
        found, freedom = table.corr(), max(len(table) - 2, 1)
        critical = scipy.stats.t.isf(cutoff / 2, freedom)
        return found.where(found.abs() >= critical / np.hypot(critical, freedom**0.5))

    def _of_type(self, type: str | None) -> Array:
        if not type:
            return self.samples
        check_choice("type", type, ["behave", "non-behave"])
        return self.samples[self.is_behaved == (type == "behave")]

    def cdf_plot(self, names: Any = None) -> Any:
        """Those cdfs, a panel for each of `names`. Returns the matplotlib figure."""
        from rise_py.plots.sensitivity import plot_cdfs

        good, bad = self._of_type("behave"), self._of_type("non-behave")
        return plot_cdfs(
            {self.parameter_names[j]: (good[:, j], bad[:, j], self.pvalues[j]) for j in self._columns(names)}
        )

    plot = cdf_plot

    def correlation_patterns_plot(self, names: Any = None, type: str | None = None, cutoff: float = 0.05) -> Any:
        """A map of `correlations`. Returns the matplotlib figure."""
        from rise_py.plots.sensitivity import plot_correlations

        found = self.correlations(names, type, cutoff)
        return plot_correlations(list(found), found.to_numpy(), f"{type or 'all'} draws, p < {cutoff:g}")

    def scatter(self, names: Any = None, type: str | None = None, cutoff: float = 0.05) -> Any:
        """The pairs that are significantly correlated, strongest first."""
        from rise_py.plots.sensitivity import plot_scatters

        found, draws = self.correlations(names, type, cutoff), dict(zip(self.parameter_names, self._of_type(type).T))
        pairs = [pair for pair in itertools.combinations(found, 2) if not np.isnan(found.loc[pair])]
        if not pairs:
            raise ValueError(f"no correlation is significant at {cutoff:g}; raise cutoff to see the pairs")
        pairs.sort(key=lambda pair: -abs(found.loc[pair]))
        return plot_scatters([(a, draws[a], b, draws[b]) for a, b in pairs[:_MOST_SCATTERS]])

    @property
    def table(self) -> "pd.DataFrame":
        """Each parameter's Kolmogorov-Smirnov distance and its p-value."""
        import pandas as pd

        return pd.DataFrame({"param": self.parameter_names, "ks": self.ks, "pvalue": self.pvalues})

    def _title(self) -> str:
        return f"Monte Carlo filtering: {self.is_behaved.sum()} of {len(self.is_behaved)} draws behave"

    def _format(self, number: float) -> str:
        return f"{number:.3g}"
