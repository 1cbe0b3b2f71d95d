"""What every sampler returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density
from rise_py.priors import JointPrior

if TYPE_CHECKING:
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
class Chain:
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


@dataclass(frozen=True, eq=False, repr=False)
class Chains(Sequence[Chain]):
    """The chains of one run. They print as their summary."""

    chains: tuple[Chain, ...]
    names: list[str]
    density: Density
    priors: JointPrior | None = None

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

    def plot(self) -> Any:
        """The posterior of each parameter, against its prior if there is one."""
        return self.mcmc.plot()

    def __repr__(self) -> str:
        return repr(self.mcmc)

    def _repr_html_(self) -> str:
        return self.mcmc._repr_html_()
