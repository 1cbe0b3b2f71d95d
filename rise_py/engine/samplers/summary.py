"""What a run's draws say, and whether to believe them."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rise_py.common.options import accepts_pairs, chosen_names, is_left_out
from rise_py.common.reports import Report
from rise_py.common.types import Array, Mask
from rise_py.engine.samplers.convergence import SMALLEST_ESS, diagnose, highest_density_interval
from rise_py.engine.samplers.results import Chain, Chains, Draw

if TYPE_CHECKING:
    import pandas as pd

_LARGEST_RHAT = 1.05


class mcmc(Report):
    """Diagnostics of a sampler's `results`. `draws` has axes (chain, draw, parameter).

    `subset` is (draw indices, chain indices), counted from 0, either of which may be None.
    """

    @accepts_pairs
    def __init__(
        self, results: Any, pnames: Sequence[str] | None = None, subset: Any = None, *, level: float = 0.9
    ) -> None:
        chains = [results] if isinstance(results, Chain) else list(results)
        if not chains or not all(isinstance(chain, Chain) for chain in chains):
            raise TypeError("mcmc takes what sample returns, or a list of its chains")
        if not 0 < level < 1:
            raise ValueError(f"level is a probability, such as 0.9; got {level!r}")
        rows, which = (slice(None) if is_left_out(part) else part for part in subset or (None, None))
        self.chains = [chains[k] for k in np.atleast_1d(np.arange(len(chains))[which])]
        shortest = min(len(chain.draws) for chain in self.chains)
        self.draws: Array = np.array([chain.draws[:shortest][rows] for chain in self.chains])
        self.log_post: Array = np.array([chain.log_post[:shortest][rows] for chain in self.chains])
        self.nchains, self.npop, self.nparams = self.draws.shape
        self.level, self.run = level, results if isinstance(results, Chains) else None
        unnamed = [f"x{i + 1}" for i in range(self.nparams)]
        self.pnames = list(pnames) if pnames is not None else self.run.names if self.run else unnamed
        if len(self.pnames) != self.nparams:
            raise ValueError(f"{len(self.pnames)} names were given for {self.nparams} parameters")
        self._free = self.run.density.lb < self.run.density.ub if self.run else np.ones(self.nparams, dtype=bool)

    @cached_property
    def _diagnostics(self) -> Array:
        rows = [diagnose(self.draws[..., j]) if free else [np.nan] * 4 for j, free in enumerate(self._free)]
        return np.transpose(rows)

    @property
    def psrf(self) -> Array:
        """Each parameter's R-hat."""
        return self._diagnostics[0]

    @property
    def ess(self) -> Array:
        """Each parameter's bulk effective sample size."""
        return self._diagnostics[1]

    @property
    def inefficiency_factors(self) -> Array:
        return self.nchains * self.npop / self.ess

    @property
    def best(self) -> Draw:
        place = np.unravel_index(self.log_post.argmax(), self.log_post.shape)
        return Draw(self.draws[place], float(self.log_post[place]))

    @property
    def _stuck(self) -> list[int]:
        return [k for k, draws in enumerate(self.draws) if self.npop > 1 and not np.ptp(draws, axis=0).any()]

    @property
    def _doubtful(self) -> Mask:
        rhat, bulk, tail, _ = self._diagnostics
        return (rhat > _LARGEST_RHAT) | (np.minimum(bulk, tail) < SMALLEST_ESS)

    @property
    def problems(self) -> list[str]:
        """Reasons not to trust the draws; none if all looks well."""
        rhat, bulk, tail, _ = self._diagnostics
        names, found, stuck, doubtful = np.array(self.pnames), [], self._stuck, self._doubtful
        if stuck:
            found.append(f"Chain {', '.join(map(str, stuck))} never moved: shrink the proposal, or set do_tuning.")
        if doubtful.any():
            worst, least = np.max(rhat[self._free]), np.nanmin([bulk, tail])
            reasons = [f"R-hat reaches {worst:.3g} (above {_LARGEST_RHAT} is bad)"] * bool(worst > _LARGEST_RHAT)
            if least < SMALLEST_ESS:
                reasons.append(f"the effective sample size falls to {least:.0f} (below {SMALLEST_ESS} is bad)")
            found.append(
                f"Not converged, or mixing poorly, in {', '.join(names[doubtful])}: {' and '.join(reasons)}. "
                "Raise N and burnin."
            )
        exceptions = sum(chain.stats.failures.get("exception", 0) for chain in self.chains)
        if exceptions:
            found.append(f"The target raised an exception at {exceptions:,} proposals, which were rejected.")
        return found

    @property
    def converged(self) -> bool:
        """Whether every chain moved, every R-hat is at most 1.05, and every bulk and tail ESS is at least 100."""
        return not (self._stuck or self._doubtful.any())

    def summary(self) -> "pd.DataFrame":
        """By name: moments, percentiles, the HPD interval, the mean's Monte Carlo error, ESS and R-hat."""
        import pandas as pd

        pooled = self.draws.reshape(-1, self.nparams)
        rhat, bulk, tail, for_mean = self._diagnostics
        percents = (2.5, 25, 50, 75, 97.5)
        low, high = np.transpose([highest_density_interval(column, self.level) for column in pooled.T])
        columns = {
            "mean": pooled.mean(axis=0),
            "sd": pooled.std(axis=0),
            **{f"{percent}%": row for percent, row in zip(percents, np.percentile(pooled, percents, axis=0))},
            **{"hpd_low": low, "hpd_high": high, "mcse": pooled.std(axis=0) / np.sqrt(for_mean)},
            **{"ess_bulk": bulk, "ess_tail": tail, "r_hat": rhat},
        }
        return pd.DataFrame(columns, pd.Index(self.pnames, name="param"))

    @property
    def table(self) -> "pd.DataFrame":
        brief = self.summary().drop(columns=["2.5%", "25%", "50%", "75%", "97.5%"])
        return brief.round({"ess_bulk": 0, "ess_tail": 0, "r_hat": 3}).reset_index()

    def _title(self) -> str:
        return f"Posterior from {self.nchains} x {self.npop:,} draws, with {self.level:.0%} HPD intervals"

    def _format(self, number: float) -> str:
        return f"{number:.0f}" if abs(number) >= 1e4 else f"{number:.4g}"

    def _notes(self) -> list[str]:
        stats = [chain.stats for chain in self.chains]
        failures = sum((Counter(each.failures) for each in stats), Counter[str]())
        causes = ", ".join(f"{count:,} {cause}" for cause, count in failures.most_common())
        return [
            f"Acceptance {np.mean([each.accept_ratio for each in stats]):.2f}; "
            f"{sum(each.funevals for each in stats):,} true evaluations, "
            f"{sum(each.warmup_funevals for each in stats):,} of them in warm-up.",
            *[f"{failures.total():,} evaluations failed, and count as density 0: {causes}."] * bool(failures),
            *self.problems,
        ]

    def to_pandas(self) -> "pd.DataFrame":
        """A column for each parameter, and a row for each (chain, draw)."""
        import pandas as pd

        index = pd.MultiIndex.from_product([range(self.nchains), range(self.npop)], names=["chain", "draw"])
        return pd.DataFrame(self.draws.reshape(-1, self.nparams), index, self.pnames)

    def to_arviz(self) -> Any:
        """The draws as ArviZ holds them, with axes (chain, draw)."""
        try:
            import arviz
        except ImportError:
            raise ImportError("this needs ArviZ; install it with: pip install arviz") from None
        groups = {"posterior": self._by_name(None, None), "sample_stats": {"lp": self.log_post}}
        return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)

    def _by_name(self, pname: str | Sequence[str] | None, chain: Any) -> dict[str, Array]:
        names = chosen_names(pname, self.pnames)
        draws = self.draws if is_left_out(chain) else self.draws[np.atleast_1d(chain)]
        return {name: draws[..., self.pnames.index(name)] for name in names}

    @property
    def _bounds(self) -> dict[str, tuple[float, float]]:
        return dict(zip(self.pnames, zip(self.run.density.lb, self.run.density.ub))) if self.run else {}

    def traceplot(self, pname: Any = None, chain: Any = None) -> Any:
        """Each plot takes a name or several, and a chain or several; by default all. It returns the figure."""
        from rise_py.plots.chains import plot_traces

        return plot_traces(self._by_name(pname, chain))

    def meanplot(self, pname: Any = None, chain: Any = None) -> Any:
        """Each chain's running mean."""
        from rise_py.plots.chains import plot_traces

        counts = np.arange(1, self.npop + 1)
        return plot_traces({name: x.cumsum(axis=1) / counts for name, x in self._by_name(pname, chain).items()})

    def autocorrplot(self, pname: Any = None, chain: Any = None) -> Any:
        """Each chain's autocorrelations."""
        from rise_py.plots.chains import plot_autocorrelations

        return plot_autocorrelations(self._by_name(pname, chain))

    def densplot(self, pname: Any = None, chain: Any = None, *, others: dict[str, "mcmc"] | None = None) -> Any:
        """Posterior densities; `others` adds those of other runs, by label."""
        from rise_py.plots.chains import plot_densities

        runs = {"posterior": self, **(others or {})}
        return plot_densities({label: run._by_name(pname, chain) for label, run in runs.items()}, self._bounds, {})

    def priorplot(self, pname: Any = None, chain: Any = None) -> Any:
        """Each posterior against its prior."""
        from rise_py.plots.chains import plot_densities

        if self.run is None or self.run.priors is None:
            raise ValueError("these draws have no priors; use m.sample, or give the sampler priors=")
        cdfs = {name: marginal.cdf for name, marginal in zip(self.pnames, self.run.priors.values())}
        return plot_densities({"posterior": self._by_name(pname, chain)}, self._bounds, cdfs)

    def scatterplot(self, pname: Any = None, chain: Any = None) -> Any:
        """Pairs of parameters."""
        from rise_py.plots.chains import plot_pairs

        return plot_pairs(self._by_name(pname, chain))

    def plot(self) -> Any:
        """The posterior of each parameter, against its prior if there is one."""
        return self.priorplot() if self.run and self.run.priors else self.densplot()
