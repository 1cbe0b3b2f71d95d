"""emcee's ensemble sampler, with differential-evolution moves."""

import sys
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from rise_py.common.types import Array, Mask
from rise_py.engine.evaluation import Density
from rise_py.engine.samplers.contract import Sampler
from rise_py.engine.samplers.course import Helpers, Walker, needed
from rise_py.engine.samplers.run import Run
from rise_py.engine.samplers.streams import State
from rise_py.engine.samplers.tuning import first_covariance, square_root


class Ensemble(Walker):
    """It stays in this process, and workers share the points of each move. `random` is the state of emcee's numbers."""

    kind = "ensemble"

    def __init__(
        self, density: Density, X: Array, f: Array, random: State, rng: np.random.Generator, helpers: Helpers
    ) -> None:
        import emcee

        self.density, self.x, self.f, self.rng = density, X, f, rng
        self._free, self._has_own_moves = density.lb < density.ub, helpers.get("moves") is not None
        self._random = "MT19937", random["key"], random["position"], random["has_gauss"], random["gauss"]

        def log_density(values: Array) -> Array:
            return density.at_rows(self._points(values), helpers["workers"])

        moves = helpers.get("moves") or emcee.moves.DEMove()
        sampler = emcee.EnsembleSampler(len(X), int(self._free.sum()), log_density, moves=moves, vectorize=True)
        state = emcee.State(X[:, self._free], log_prob=f.copy(), random_state=self._random)
        self._states = sampler.sample(state, iterations=sys.maxsize, store=False, skip_initial_state_check=True)

    def _points(self, values: Array) -> Array:
        X = np.tile(self.density.lb, (len(values), 1))
        X[:, self._free] = values
        return X

    def step(self) -> Mask:
        state, before = next(self._states), self.x
        self.x, self.f, self._random = self._points(state.coords), state.log_prob.copy(), state.random_state
        return np.asarray((self.x != before).any(axis=1))

    def state(self) -> State:
        return {"x": self.x, "f": self.f, "random": _by_name(self._random), "has_own_moves": self._has_own_moves}

    @classmethod
    def restored(cls, state: State, density: Density, rng: np.random.Generator, helpers: Helpers) -> Self:
        moves = needed(helpers, "moves") if state["has_own_moves"] else None
        return cls(density, state["x"], state["f"], state["random"], rng, helpers | {"moves": moves})


def _by_name(random_state: Any) -> State:
    return dict(zip(("key", "position", "has_gauss", "gauss"), random_state[1:]))


class ensemble(Sampler):
    """`nchain` walkers that move together, each returned as a chain. `moves` are emcee's.

    They start from the rows of `x0`, or are scattered around one row by `tunedCov`.
    """

    own_options = {"tunedCov": None, "moves": None}  # noqa: RUF012

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        d, self._helpers["moves"] = len(self.names), self.options["moves"]
        if self.options["nchain"] is None and len(self.starts) == 1:
            self.nchain = max(4 * d, 12)
        if self.nchain < max(2 * d, 4):
            raise ValueError(f"an ensemble in {d} parameters needs at least {max(2 * d, 4)} walkers; raise nchain")
        self._root = square_root(first_covariance(self.options, self.starts[0], self.density))

    def _default_burnin(self, tuning: bool) -> int:
        return max(300, 60 * len(self.names))

    def _walkers(self, run: Run, burnin: int, tuning: bool, rng: np.random.Generator) -> Iterator[Walker]:
        yield self._walker(run, self.starts, burnin, tuning, rng)

    def _walker(self, run: Run, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> Walker:
        density = run.density.share()
        members = [(x, density.at_start(x, self.names)) for x in x0[: self.nchain]]
        reach = 1.0
        while len(members) < self.nchain:
            x = x0[len(members) % len(x0)] + reach * self._root @ rng.standard_normal(x0.shape[1])
            if (value := density(x)) > -np.inf:
                members.append((x, value))
            reach = 1.0 if value > -np.inf else 0.8 * reach
        points, values = map(np.array, zip(*members))
        random = _by_name(np.random.RandomState(rng.integers(2**32)).get_state())
        return Ensemble(density, points, values, random, rng, run.helpers)
