"""Slice sampling (Neal 2003), along each axis of a covariance in turn."""

from typing import Any, Self

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density
from rise_py.engine.samplers.contract import Sampler
from rise_py.engine.samplers.course import Helpers, Walker
from rise_py.engine.samplers.run import Run
from rise_py.engine.samplers.streams import State, Stream, log_uniforms
from rise_py.engine.samplers.tuning import blend, first_covariance, square_root

_MOST_WIDTHS = 100


class Slicer(Walker):
    kind = "slice"

    def __init__(
        self, density: Density, x: Array, f: float, SIG: Array, tuning: bool, rng: np.random.Generator
    ) -> None:
        self.density, self.x, self.f, self._tuning, self.rng = density, x, f, tuning, rng
        self._uniforms, self._drops = Stream(lambda rng, n: rng.random(n).tolist(), rng), log_uniforms(rng)
        self._history: list[Array] = []
        self._reshape(SIG)

    def _reshape(self, SIG: Array) -> None:
        self._SIG, self._axes = SIG, 3 * square_root(SIG).T[SIG.diagonal() > 0]

    def _slide(self, axis: Array) -> None:
        level, density, x = self.f + next(self._drops), self.density, self.x
        left = -next(self._uniforms)
        right = left + 1
        # The limit on stepping out is split at random, which keeps the move reversible.
        to_the_left = int(_MOST_WIDTHS * next(self._uniforms))
        for _ in range(to_the_left):
            if density(x + left * axis) < level:
                break
            left -= 1
        for _ in range(_MOST_WIDTHS - 1 - to_the_left):
            if density(x + right * axis) < level:
                break
            right += 1
        while right - left > 1e-14:  # only a target that changes between calls shrinks this far
            along = left + (right - left) * next(self._uniforms)
            if (value := density(y := x + along * axis)) >= level:
                self.x, self.f = y, value
                return
            left, right = (along, right) if along < 0 else (left, along)

    def step(self) -> bool:
        before = self.x
        for axis in self._axes:
            self._slide(axis)
        return self.x is not before

    def warm_up(self) -> None:
        self.step()
        self._history.append(self.x)
        count = len(self._history)
        if self._tuning and count >= 8 and count.bit_count() <= 2:
            self._reshape(blend(np.array(self._history[count // 2 :]), self._SIG, 4 * count))

    def proposal(self) -> tuple[Array, float]:
        return self._SIG, 1.0

    def freeze(self) -> None:
        self._history = []

    def state(self) -> State:
        streams = {"uniforms": self._uniforms.state(), "drops": self._drops.state()}
        return {"x": self.x, "f": self.f, "SIG": self._SIG, **streams}

    @classmethod
    def restored(cls, state: State, density: Density, rng: np.random.Generator, helpers: Helpers) -> Self:
        walker = cls(density, state["x"], state["f"], state["SIG"], False, rng)
        walker._uniforms.restore(state["uniforms"])
        walker._drops.restore(state["drops"])
        return walker


class slice(Sampler):
    """A draw is one slice move along each axis of `tunedCov`, which burn-in adapts."""

    own_options = {"tunedCov": None}  # noqa: RUF012

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._covariance = first_covariance(self.options, self.starts[0], self.density)

    def _default_burnin(self, tuning: bool) -> int:
        return max(130, 20 * len(self.names)) * tuning

    def _walker(self, run: Run, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> Walker:
        density = run.density.share()
        return Slicer(density, x0, density.at_start(x0, self.names), self._covariance, tuning, rng)
