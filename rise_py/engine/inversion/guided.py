"""Delayed acceptance behind a posterior that is cheap for many points at once."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density
from rise_py.engine.samplers.contract import Sampler
from rise_py.engine.samplers.course import Helpers, Walker
from rise_py.engine.samplers.run import Run
from rise_py.engine.samplers.smc.cloud import Cloud
from rise_py.engine.samplers.streams import State, Stream, log_uniforms

_SCREENED_STEPS = 12


def _assess(screen: Callable[[Array], Array], cloud: Cloud, X: Array) -> Iterator[Any]:
    heights = screen(X)
    return zip(X, heights, heights - cloud.log_density(X))


class Guided(Walker):
    """Several independence steps on the screen make one reversible proposal (Liu 2001), which the target judges."""

    kind = "guided"

    def __init__(
        self, density: Density, x: Array, f: float, draws: Array, rng: np.random.Generator, helpers: Helpers
    ) -> None:
        screen, cloud = helpers["screen"], Cloud(draws)
        self.density, self.f, self.rng, self._draws, self._drops = density, f, rng, draws, log_uniforms(rng)
        self._offers = Stream(lambda rng, n: _assess(screen, cloud, cloud.draw(n, rng)), rng)
        self.x, self._height, self._odds = next(_assess(screen, cloud, x[None]))

    def state(self) -> State:
        place = {"x": self.x, "f": self.f, "height": self._height, "odds": self._odds}
        return place | {"draws": self._draws, "offers": self._offers.state(), "drops": self._drops.state()}

    @classmethod
    def restored(cls, state: State, density: Density, rng: np.random.Generator, helpers: Helpers) -> Self:
        if "screen" not in helpers:
            raise ValueError("a file cannot hold these chains' surrogate; run them with checkpoint= to go on later")
        walker = cls(density, state["x"], state["f"], state["draws"], rng, helpers)
        walker._height, walker._odds = state["height"], state["odds"]
        walker._offers.restore(state["offers"])
        walker._drops.restore(state["drops"])
        return walker

    def step(self) -> bool:
        y, height, odds = self.x, self._height, self._odds
        for _ in range(_SCREENED_STEPS):
            offer = next(self._offers)
            if offer[2] - odds > next(self._drops):
                y, height, odds = offer
        if y is self.x:
            return False
        self.screened += 1
        value = self.density(y)
        if not value - self.f - (height - self._height) > next(self._drops):
            return False
        self.confirmed += 1
        self.x, self.f, self._height, self._odds = y, value, height, odds
        return True


class guided(Sampler):
    """`screen` is a log density that takes rows. `x0` holds many draws from it; the first few start the chains."""

    def __init__(self, *args: Any, screen: Callable[[Array], Array], **options: Any) -> None:
        super().__init__(*args, **options)
        self._helpers["screen"] = screen

    def _default_burnin(self, tuning: bool) -> int:
        return 25

    def _walker(self, run: Run, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> Walker:
        density = run.density.share()
        return Guided(density, x0, density.at_start(x0, self.names), self.starts, rng, run.helpers)
