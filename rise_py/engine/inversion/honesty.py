"""Whether posteriors made with a surrogate hold the truth as often as they claim."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from rise_py.common.options import accepts_pairs, check_choice, whole_number
from rise_py.common.reports import Report, warn, with_progress
from rise_py.common.types import Array, Seed
from rise_py.engine.evaluation import Running, Target, evaluate, seed_for
from rise_py.engine.inversion.likelihood import ERRORS, SurrogateLikelihood
from rise_py.engine.samplers.smc.vectorised import particles
from rise_py.engine.saving import Saveable
from rise_py.engine.surrogates import Curves, doe
from rise_py.engine.surrogates.noise import Noise

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Coverage(Report, Saveable):
    """`ranks` is, for each repeat, the smallest highest-density region that holds the truth; it should be uniform.

    `volumes` has a row for each repeat and a column for each of `levels`.
    """

    levels: Array
    ranks: Array
    volumes: Array
    error: str

    @property
    def covered(self) -> Array:
        """For each of `levels`, the share of repeats whose region held the truth."""
        return np.mean(self.ranks[:, None] <= self.levels, axis=0)

    @property
    def table(self) -> "pd.DataFrame":
        """The coverage at each level, its margin of error and the median volume."""
        import pandas as pd

        margin = 1.96 * np.sqrt(self.levels * (1 - self.levels) / len(self.ranks))
        volume = np.median(self.volumes, axis=0)
        return pd.DataFrame({"level": self.levels, "covered": self.covered, "margin": margin, "median_volume": volume})

    def _title(self) -> str:
        return f"Coverage over {len(self.ranks)} repeats, with error={self.error!r}"

    def _format(self, number: float) -> str:
        return f"{number:.3g}"

    def plot(self, ax: Any = None) -> Any:
        """Coverage against the level, with the band of an honest posterior. Returns the matplotlib figure."""
        from rise_py.plots.curves import plot_coverage

        return plot_coverage(self.ranks, f"error={self.error!r}", ax)


@accepts_pairs
def coverage(
    s: Curves,
    simulator: Target,
    noise: Any,
    *,
    repeats: int = 100,
    error: str = "local",
    known: Sequence[str] = (),
    levels: Sequence[float] = (0.5, 0.9),
    progress: bool = True,
    rng: Seed = None,
    **running: Unpack[Running],
) -> Coverage:
    """Draw a truth from the prior, run `simulator` once, add noise, and invert with `s`; `repeats` times.

    The parameters that are `known` are given their true values.
    """
    check_choice("error", error, ERRORS)
    rng = seed_for(running.get("store"), rng)
    generator, priors, wanted = np.random.default_rng(rng), s.priors, np.array(levels, dtype=float)
    white = Noise(noise, len(s.design.y[0]))
    for name in known:
        check_choice("parameter", name, s.names)
    given = np.isin(s.names, list(known))
    X = doe(n=whole_number("repeats", repeats, 1), priors=priors, rng=generator)
    runs = evaluate(simulator, X, priors, progress=progress, curves=True, **running)
    if runs.failures:
        warn(f"{runs.failures}. They are left out")
    ranks, volumes = [], []
    for row in with_progress(np.flatnonzero(runs.valid), "inverting", progress):
        likelihood = SurrogateLikelihood(s, runs.y[row] + white.draw(generator), noise, error)
        prior = priors.within(np.where(given, X[row], priors.lb), np.where(given, X[row], priors.ub))
        drawn = particles(likelihood.at_rows, prior, generator)
        ranks.append(np.mean(drawn.log_densities > likelihood(X[row]) + prior.logpdf(X[row])))
        # Each draw stands for a volume of 1 / (number of draws * density).
        filled = np.cumsum(np.exp(drawn.log_evidences[0] - np.sort(drawn.log_densities)[::-1])) / len(drawn.X)
        volumes.append(np.quantile(filled, wanted))
    return Coverage(wanted, np.array(ranks), np.array(volumes), error)
