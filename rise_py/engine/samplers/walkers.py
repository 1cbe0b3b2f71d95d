"""emcee's ensemble sampler, with differential-evolution moves."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from rise_py.common.types import Array, Mask
from rise_py.engine.evaluation import Density
from rise_py.engine.samplers.contract import Sampler, Walker
from rise_py.engine.samplers.tuning import first_covariance, square_root


class _Ensemble(Walker):
    def __init__(self, density: Density, X: Array, f: Array, moves: Any, rng: np.random.Generator) -> None:
        import emcee

        self.density, self.x, self.f = density, X, f
        self._free = free = density.lb < density.ub

        def log_density(values: Array) -> float:
            x = density.lb.copy()
            x[free] = values
            return float(density(x))

        sampler = emcee.EnsembleSampler(len(X), int(free.sum()), log_density, moves=moves or emcee.moves.DEMove())
        seeded = np.random.RandomState(rng.integers(2**32)).get_state()
        state = emcee.State(X[:, free], log_prob=f.copy(), random_state=seeded)
        self._states = sampler.sample(state, iterations=sys.maxsize, store=False, skip_initial_state_check=True)

    def step(self) -> Mask:
        state = next(self._states)
        moved = (state.coords != self.x[:, self._free]).any(axis=1)
        self.x[:, self._free], self.f = state.coords, state.log_prob
        return moved


class ensemble(Sampler):
    """`nchain` walkers that move together, each returned as a chain. `moves` are emcee's.

    They start from the rows of `x0`, or are scattered around one row by `tunedCov`.
    """

    own_options = {"tunedCov": None, "moves": None}  # noqa: RUF012

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        d = len(self.names)
        if self.options["nchain"] is None and len(self.starts) == 1:
            self.nchain = max(4 * d, 12)
        if self.nchain < max(2 * d, 4):
            raise ValueError(f"an ensemble in {d} parameters needs at least {max(2 * d, 4)} walkers; raise nchain")
        self._root = square_root(first_covariance(self.options, self.starts[0], self.density))

    def _default_burnin(self, tuning: bool) -> int:
        return max(300, 60 * len(self.names))

    def _walkers(self, burnin: int, tuning: bool, rng: np.random.Generator, progress: bool) -> Iterator[Walker]:
        yield self._walker(self.starts, burnin, tuning, rng)

    def _walker(self, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> Walker:
        density = self.density.fresh()
        members = [(x, density.at_start(x, self.names)) for x in x0[: self.nchain]]
        reach = 1.0
        while len(members) < self.nchain:
            x = x0[len(members) % len(x0)] + reach * self._root @ rng.standard_normal(x0.shape[1])
            if (value := density(x)) > -np.inf:
                members.append((x, value))
            reach = 1.0 if value > -np.inf else 0.8 * reach
        points, values = map(np.array, zip(*members))
        return _Ensemble(density, points, values, self.options["moves"], rng)
