"""What every sampler returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from rise_py.common.files import FilePath
from rise_py.common.options import accepts_pairs, whole_number
from rise_py.common.points import as_points
from rise_py.common.types import Array
from rise_py.engine.evaluation import PENALTIES, Density, Objective, Sharing, Workers, attempt
from rise_py.engine.evaluation.identity import Identity, differences, identify
from rise_py.engine.evaluation.verification import discrepancy
from rise_py.engine.samplers.course import Helpers
from rise_py.engine.samplers.streams import State
from rise_py.engine.saving import Saveable
from rise_py.priors import JointPrior

if TYPE_CHECKING:
    import pandas as pd

    from rise_py.engine.samplers.power_scaling import PriorSensitivity
    from rise_py.engine.samplers.reweighting import Reweighted
    from rise_py.engine.samplers.summary import mcmc


class Draw(NamedTuple):
    x: Array
    f: float


@dataclass(frozen=True)
class Stats:
    """`funevals` counts all true calls, and `warmup_funevals` those before the first kept draw.

    The ratios are over the steps after burn-in. `second_stage_ratio` is the share of the proposals that passed
    a screen and were then accepted; it is NaN without a screen.
    """

    accept_ratio: float
    funevals: int
    warmup_funevals: int
    time_elapsed: float
    warmup_time: float
    second_stage_ratio: float
    failures: dict[str, int] = field(default_factory=dict)


class _Population(Sequence[Draw]):
    def __init__(self, draws: Array, values: Array) -> None:
        self._draws, self._values = draws, values

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, i: Any) -> Any:
        if isinstance(i, slice):
            return _Population(self._draws[i], self._values[i])
        return Draw(self._draws[i], float(self._values[i]))


@dataclass(frozen=True, eq=False, repr=False)
class Chain(Saveable):
    """`draws` has a row for each kept draw, and `log_post` the target there. `c * SIG` is the final proposal."""

    draws: Array
    log_post: Array
    stats: Stats
    SIG: Array | None = None
    c: float = 1.0

    @property
    def pop(self) -> Sequence[Draw]:
        """The draws as RISE gives them: pop[i].x and pop[i].f."""
        return _Population(self.draws, self.log_post)

    @property
    def best(self) -> Draw:
        return self.pop[int(self.log_post.argmax())]

    @property
    def m(self) -> Array:
        return self.draws.mean(axis=0)

    def __repr__(self) -> str:
        return f"Chain of {len(self.draws):,} draws; {self.stats}"


class Continuation(NamedTuple):
    """What chains need to go on: the state of each course, and the identity of the target."""

    states: list[State]
    thinning: int
    identity: Identity
    helpers: Helpers


def no_target(x: Array) -> float:
    """That of loaded chains, as a file holds no function."""
    raise ValueError("loaded chains have no target")


@dataclass(frozen=True, eq=False, repr=False)
class Chains(Sequence[Chain], Saveable):
    """The chains of one run. They print as their summary."""

    chains: tuple[Chain, ...]
    names: list[str]
    density: Density
    priors: JointPrior | None = None
    continuation: Continuation | None = None

    def __len__(self) -> int:
        return len(self.chains)

    def __getitem__(self, i: Any) -> Any:
        return self.chains[i]

    @property
    def draws(self) -> Array:
        """Those of all chains, a row each."""
        return np.vstack([chain.draws for chain in self.chains])

    @property
    def funevals(self) -> int:
        return sum(chain.stats.funevals for chain in self.chains)

    @cached_property
    def mcmc(self) -> "mcmc":
        from rise_py.engine.samplers.summary import mcmc

        return mcmc(self)

    @accepts_pairs
    def extend(
        self,
        N: int,
        target: Any = None,
        *,
        da_surrogate: Any = None,
        moves: Any = None,
        same_target: bool = False,
        progress: bool = True,
        **sharing: Unpack[Sharing],
    ) -> "Chains":
        """These chains with `N` more draws each, just as if they had never stopped.

        Loaded chains need their `target` again, the model or the function, and any `da_surrogate` or `moves`. A
        target that looks different is refused, unless you vouch that it is the `same_target`.
        """
        from rise_py.engine.samplers.run import extend

        if self.continuation is None:
            raise ValueError("these chains cannot go on, as they were cut short of their latest state; sample again")
        density = self.density
        if target is not None:
            objective = Objective.of(target)
            density = Density(objective.function, density.lb, density.ub, None, objective.with_gradient)
        function = density.target
        if function is no_target:
            raise ValueError("a file holds no function, so pass the model or the target: extend(N, m)")
        found = differences(self.continuation.identity, identify(function))
        if list(getattr(target, "names", self.names)) != self.names:
            raise ValueError(f"these chains have other parameter names: {', '.join(self.names)}")
        if not (found or same_target):
            guarded = Workers(function, **sharing).target
            ends = [(chain.draws[k], chain.log_post[k]) for chain in self.chains if len(chain.draws) for k in (0, -1)]
            found = discrepancy(lambda x: attempt(guarded, x, PENALTIES), ends)
        if found and not same_target:
            raise ValueError(f"these chains were run with {found}; if the values are the same, pass same_target=True")
        given = {"da_surrogate": getattr(da_surrogate, "predict", da_surrogate), "moves": moves}
        helpers = self.continuation.helpers | {name: each for name, each in given.items() if each is not None}
        return extend(self, whole_number("N", N, 1), density, helpers, progress, **sharing)

    @accepts_pairs
    def reweight(self, target: Any, *, progress: bool = True, **sharing: Unpack[Sharing]) -> "Reweighted":
        """These draws as draws of `target`, a model with another prior or more data, or any log density.

        Nothing is sampled. The result's `pareto_k` says whether its importance weights can be trusted.
        """
        from rise_py.engine.samplers.reweighting import reweight

        return reweight(self, target, progress, **sharing)

    @accepts_pairs
    def prior_sensitivity(self, *, scaled: Any = None, quantities: Any = None) -> "PriorSensitivity":
        """Which marginal posteriors rest on the prior, by power scaling, at no true evaluation.

        `scaled` names the parameters whose priors to scale; by default all. `quantities` adds rows: a dict of
        functions of the parameter vector, as `m.target` gives.
        """
        from rise_py.engine.samplers.power_scaling import prior_sensitivity

        log_post = np.concatenate([chain.log_post for chain in self.chains])
        return prior_sensitivity(self.draws, log_post, self.priors, scaled, quantities)

    def summary(self) -> "pd.DataFrame":
        """Moments, intervals and convergence figures by name; `mcmc` has the rest."""
        return self.mcmc.summary()

    def to_csv(self, path: FilePath | None = None) -> str:
        """The printed summary as CSV text, also written to `path` if one is given."""
        return self.mcmc.to_csv(path)

    def to_latex(self, path: FilePath | None = None) -> str:
        """The printed summary as a LaTeX tabular, also written to `path` if one is given."""
        return self.mcmc.to_latex(path)

    def plot(self) -> Any:
        """The posterior of each parameter, against its prior if there is one."""
        return self.mcmc.plot()

    def __repr__(self) -> str:
        return repr(self.mcmc)

    def _repr_html_(self) -> str:
        return self.mcmc._repr_html_()


def draws_of(results: Any, names: Sequence[str]) -> Array:
    """The rows of a sampler's results, of one chain, or of a matrix, with the chains one after another."""
    if list(own := getattr(results, "names", names)) != list(names) and set(own) != {
        f"x{i + 1}" for i in range(len(own))
    }:
        raise ValueError(f"these draws are of other parameters, or in another order: {', '.join(own)}")
    points = getattr(results, "draws", results)
    if isinstance(points, Sequence) and points and hasattr(points[0], "draws"):
        points = np.vstack([chain.draws for chain in points])
    if getattr(points, "ndim", 0) == 3:
        points = np.vstack(points)
    return np.atleast_2d(as_points(points, names))
