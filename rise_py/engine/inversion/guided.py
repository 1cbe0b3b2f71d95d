"""Delayed acceptance behind a posterior that is cheap for many points at once."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density
from rise_py.engine.inversion.cloud import Cloud
from rise_py.engine.samplers.contract import Sampler, Walker, in_blocks, log_uniforms

_SCREENED_STEPS = 12


class _Guided(Walker):
    """Several independence steps on the screen make one reversible proposal (Liu 2001), which the target judges."""

    def __init__(self, density: Density, f: float, offers: Iterator[Any], start: Any, rng: np.random.Generator) -> None:
        self.density, self.f, self._offers, self._drops = density, f, offers, log_uniforms(rng)
        self.x, self._height, self._odds = start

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
        self._screen, self._cloud = screen, Cloud(self.starts)

    def _default_burnin(self, tuning: bool) -> int:
        return 25

    def _assess(self, X: Array) -> Iterator[Any]:
        heights = self._screen(X)
        return zip(X, heights, heights - self._cloud.log_density(X))

    def _walker(self, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> Walker:
        density, offers = self.density.fresh(), in_blocks(lambda n: self._assess(self._cloud.draw(n, rng)))
        return _Guided(density, density.at_start(x0, self.names), offers, next(self._assess(x0[None])), rng)
