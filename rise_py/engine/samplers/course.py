"""One chain on its way: its walker, its counts, and the one loop that moves it."""

import importlib
import time
from abc import ABC, abstractmethod
from collections import Counter
from typing import Any, NamedTuple, Self

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density, Limits
from rise_py.engine.samplers.streams import State, generator_at

Helpers = dict[str, Any]  # the functions besides the target that a walker needs, and that no file can hold

# The names on the left are in saved files.
_WALKERS = {
    "rwmh": "samplers.metropolis.RandomWalk",
    "imh": "samplers.metropolis.Independence",
    "apt": "samplers.tempering.Ladder",
    "slice": "samplers.slicing.Slicer",
    "ensemble": "samplers.walkers.Ensemble",
    "surrogate_transition": "samplers.automatic.transition.SurrogateTransition",
    "guided": "inversion.guided.Guided",
}
_MOST_ROWS = 10_000  # in one stretch
GO_ON_LATER = (
    "MaxTime or MaxFunEvals ran out before the first draw; the checkpoint holds the work, and the call goes on from it"
)


class LimitReached(ValueError):
    """MaxFunEvals or MaxTime ran out before there was a draw to return."""


class Walker(ABC):
    """The moving state of a chain: its point `x`, which is replaced and never changed, and the target's value `f`.

    An ensemble's `x` and `f` have a row for each member. `screened` counts proposals that passed a screen, and
    `confirmed` those of them that the target accepted. `cautions` are for the user, wherever the walker runs.
    """

    kind: str
    x: Array
    f: Any
    density: Density
    rng: np.random.Generator
    screened = confirmed = 0
    most_calls = 1  # that a step is known to take
    cautions: tuple[str, ...] = ()

    @abstractmethod
    def step(self) -> Any:
        """One transition that leaves the target as it is. Returns whether it moved."""

    def warm_up(self) -> None:
        """One step of burn-in, in which the walker may also change how it moves."""
        self.step()

    def freeze(self) -> None:  # noqa: B027 (most walkers have nothing to do)
        """Burn-in is over."""

    def proposal(self) -> tuple[Array | None, float]:
        """RISE's (SIG, c)."""
        return None, 1.0

    @abstractmethod
    def state(self) -> State:
        """After burn-in, all that the next steps depend on besides `rng`; see docs/file-format.md."""

    @classmethod
    @abstractmethod
    def restored(cls, state: State, density: Density, rng: np.random.Generator, helpers: Helpers) -> Self:
        """The walker that had this `state`. It calls no target."""


def needed(helpers: Helpers, name: str) -> Any:
    if helpers.get(name) is None:
        raise ValueError(f"these chains were run with {name}, which no file can hold; pass it again as {name}=")
    return helpers[name]


class Schedule(NamedTuple):
    N: int
    thinning: int


class Course:
    """`burnin` counts the steps of it that are left, and is None once the walker is frozen."""

    def __init__(self, number: int, walker: Walker, burnin: int | None, seconds: float = 0.0) -> None:
        self.number, self.walker, self.burnin = number, walker, burnin
        self.burnin_limits = Limits()
        self.steps = self.warmup_calls = 0
        self.moves: Any = 0
        self.seconds, self._earlier_seconds, self._warmup_seconds = seconds, 0.0, 0.0

    def steps_left(self, schedule: Schedule) -> int:
        return (self.burnin or 0) + max(schedule.N * schedule.thinning - self.steps, 0)

    def is_over(self, schedule: Schedule) -> bool:
        if self.burnin is not None:
            return False
        return self.walker.density.is_short_of(self.walker.most_calls) or not self.steps_left(schedule)

    def advance(self, schedule: Schedule, seconds: float) -> tuple[Self, Array]:
        """Go on for about `seconds`, or to the end of burn-in. Where a stretch ends changes no draw.

        Returns the course, for a worker to send back, and the kept points and values: axes (draw, member, d + 1).
        """
        walker, density, clock, thinning = self.walker, self.walker.density, time.perf_counter, schedule.thinning
        start, points, values = clock(), [], []
        if self.burnin is None:
            step, steps, moves, calls = walker.step, self.steps, self.moves, density.calls
            last = min(schedule.N * thinning, steps + _MOST_ROWS * thinning)
            pause, most_calls = start + min(seconds, density.limits.deadline - time.time()), density.limits.calls
            while steps < last:
                moves, steps = moves + step(), steps + 1
                if steps % thinning == 0:
                    points.append(walker.x)
                    values.append(walker.f)
                if density.calls - calls > walker.most_calls:
                    walker.most_calls = density.calls - calls
                if (calls := density.calls) + walker.most_calls > most_calls or clock() > pause:
                    break
            self.steps, self.moves = steps, moves
        else:
            while self.burnin and not self._is_burnin_cut():
                calls = density.calls
                walker.warm_up()
                self.burnin, walker.most_calls = self.burnin - 1, max(walker.most_calls, density.calls - calls)
                if clock() > start + seconds:
                    break
            if not self.burnin:
                walker.freeze()
                walker.screened = walker.confirmed = 0
                self.burnin, self.warmup_calls = None, density.calls
                self._warmup_seconds = self.seconds + clock() - start
        self.seconds += clock() - start
        shape = (len(points), np.size(walker.f))
        return self, np.dstack([np.reshape(points, (*shape, len(density.lb))), np.reshape(values, shape)])

    def _is_burnin_cut(self) -> bool:
        walker, limits = self.walker, self.burnin_limits
        if walker.density.calls + walker.most_calls <= limits.calls and time.time() <= limits.deadline:
            return False
        if walker.density.journal is not None:
            raise LimitReached(GO_ON_LATER)
        self.burnin, walker.cautions = 0, (*walker.cautions, "MaxTime or MaxFunEvals cut the burn-in short")
        return True

    def state(self) -> State:
        walker, (SIG, c) = self.walker, self.walker.proposal()
        return {
            "sampler": walker.kind,
            "walker": walker.state(),
            "rng": walker.rng.bit_generator.state,
            "steps": self.steps,
            "moves": np.resize(self.moves, np.size(walker.f)).astype(np.int64),
            "screened": walker.screened,
            "confirmed": walker.confirmed,
            "calls": walker.density.calls,
            "warmup_calls": self.warmup_calls,
            "failures": dict(walker.density.failures),
            "seconds": self._earlier_seconds + self.seconds,
            "warmup_seconds": self._warmup_seconds,
            "SIG": SIG,
            "c": c,
        }

    @classmethod
    def restored(cls, number: int, state: State, density: Density, helpers: Helpers) -> Self:
        module, _, name = _WALKERS[state["sampler"]].rpartition(".")
        kind = getattr(importlib.import_module(f"rise_py.engine.{module}"), name)
        walker = kind.restored(state["walker"], density, generator_at(state["rng"]), helpers)
        walker.screened, walker.confirmed = state["screened"], state["confirmed"]
        density.calls, density.failures = state["calls"], Counter(state["failures"])
        course = cls(number, walker, None)
        course.steps, course.warmup_calls = state["steps"], state["warmup_calls"]
        course.moves = state["moves"] if len(state["moves"]) > 1 else int(state["moves"][0])
        course._earlier_seconds, course._warmup_seconds = state["seconds"], state["warmup_seconds"]
        return course
