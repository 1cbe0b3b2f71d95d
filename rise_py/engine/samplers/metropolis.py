"""Random-walk and independence Metropolis-Hastings, with delayed acceptance (Christen and Fox 2005)."""

import math
from typing import Any, Self

import numpy as np

from rise_py.common.options import flag
from rise_py.common.points import as_points
from rise_py.common.reports import warn
from rise_py.common.types import Array
from rise_py.engine.evaluation import Density
from rise_py.engine.samplers.contract import Sampler
from rise_py.engine.samplers.course import Helpers, Walker, needed
from rise_py.engine.samplers.run import Run
from rise_py.engine.samplers.screens import Screen
from rise_py.engine.samplers.streams import State, log_uniforms
from rise_py.engine.samplers.tuning import PROPOSAL_OPTIONS, Steps, Tuner, blend, first_covariance

BEST_RATE = 0.234
_USELESS_SCREEN = "the screen does not predict the target even when corrected, so delayed acceptance is off"


class RandomWalk(Walker):
    """A walk on exp(power * target), through `screen` once that is trusted."""

    kind = "rwmh"

    def __init__(
        self, density: Density, x: Array, f: float, steps: Steps, tuner: Tuner | None, rng: np.random.Generator
    ) -> None:
        self.density, self.x, self.f, self.steps, self.tuner = density, x, f, steps, tuner
        self.rng, self.power = rng, 1.0
        self.screen: Screen | None = None
        self._screen_value = math.nan
        self._learner: Screen | None = None
        self._thresholds = log_uniforms(rng)
        self._recent: list[float] = []

    def use_screen(self, screen: Screen, learn: bool) -> None:
        """To `learn` is to go without it during burn-in, and to correct it by what the target then gives."""
        if learn:
            self._learner = screen
        else:
            self.screen, self._screen_value = screen, screen(self.x)

    def move_to(self, y: Array, bias: float = 0.0) -> float:
        """Accept or reject `y`, where `bias` is the log ratio of the proposal densities back and forth.

        Returns the chance of acceptance at the last stage reached, or 0 if a screen or a bound refused.
        """
        if not self.density.contains(y):
            return 0.0
        if self.screen is not None:
            screen_value = self.screen(y)
            gain = screen_value - self._screen_value
            # Where the screen fails at either point, the step is a plain one. That rule is symmetric, so exact.
            if gain == gain:
                if next(self._thresholds) > gain + bias:
                    return 0.0
                bias = -gain  # the second stage undoes the first one's ratio
            self.screened += 1
        value = self.density.inside(y)
        if self._learner is not None:
            self._learner.record(y, value)
        log_ratio = self.power * (value - self.f) + bias
        if next(self._thresholds) <= log_ratio:
            self.x, self.f = y, value
            if self.screen is not None:
                self._screen_value = screen_value
                self.confirmed += 1
        return math.exp(min(log_ratio, 0.0))

    def step(self) -> bool:
        y = self.x + self.steps.next()[0]
        self.move_to(y)
        return self.x is y

    def warm_up(self) -> None:
        if self.tuner is None:
            self.step()
        else:
            chance = self.move_to(self.x + self.tuner.next())
            self.tuner.record(self.x, chance)
        if self._learner is not None:
            self._recent.append(self.f)

    def freeze(self) -> None:
        screen, self._learner = self._learner, None
        if screen is not None:
            # Below this, a proposal is refused whatever the screen's error, so it need not be fitted.
            lowest = float(np.quantile(self._recent[len(self._recent) // 2 :], 0.05)) - 5
            if screen.learn(lowest):
                self.use_screen(screen, learn=False)
            else:
                self.cautions = (_USELESS_SCREEN,)
        self.tuner, self._recent = None, []

    def proposal(self) -> tuple[Array, float]:
        return self.steps.SIG, self.steps.c

    def state(self) -> State:
        return {
            "x": self.x,
            "f": self.f,
            "power": self.power,
            "steps": self.steps.state(),
            "thresholds": self._thresholds.state(),
            "screen": self.screen and self.screen.state(),
        }

    @classmethod
    def restored(cls, state: State, density: Density, rng: np.random.Generator, helpers: Helpers) -> Self:
        walker = cls(density, state["x"], state["f"], Steps.restored(state["steps"], rng), None, rng)
        walker.power = state["power"]
        walker._thresholds.restore(state["thresholds"])
        if state["screen"] is not None:
            screen = Screen(needed(helpers, "da_surrogate"), density.lb, density.ub)
            screen.restore(state["screen"])
            walker.use_screen(screen, learn=False)
        return walker


class Independence(RandomWalk):
    """Proposes around `centre` wherever it is. Tuning is a random walk, whose draws then give the proposal."""

    kind = "imh"

    def centre_on(self, centre: Array) -> None:
        self._centre = centre
        self._log_proposal = self.steps.log_density(self.x - centre)

    def step(self) -> bool:
        step, log_proposal = self.steps.next()
        y = self._centre + step
        self.move_to(y, self._log_proposal - log_proposal)
        if self.x is y:
            self._log_proposal = log_proposal
        return self.x is y

    def freeze(self) -> None:
        if self.tuner is not None:
            points = self.tuner.settled
            # Heavier tails than the target's are what keep an independence chain from sticking.
            self.steps.heavy, self.steps.c = True, 1.0
            self.steps.reshape(blend(points, self.steps.SIG, len(np.unique(points, axis=0))))
            self.centre_on(np.where(self.steps.SIG.diagonal() > 0, points.mean(axis=0), self.x))
        super().freeze()

    def state(self) -> State:
        return super().state() | {"centre": self._centre, "log_proposal": self._log_proposal}

    @classmethod
    def restored(cls, state: State, density: Density, rng: np.random.Generator, helpers: Helpers) -> Self:
        walker = super().restored(state, density, rng, helpers)
        walker._centre, walker._log_proposal = state["centre"], state["log_proposal"]
        return walker


class rwmh(Sampler):
    """Random-walk Metropolis-Hastings with proposal covariance `c * tunedCov`.

    Tuning aims at the rate of acceptance `alpha`. `da_surrogate` is a cheap stand-in for the target that screens each
    proposal. The draws stay exact.
    """

    own_options = PROPOSAL_OPTIONS | {"alpha": BEST_RATE, "da_surrogate": None, "correct_screen": True}
    tunes_by_default = False
    _kind = RandomWalk

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._covariance = first_covariance(self.options, self.starts[0], self.density)
        if not 0 < self.options["alpha"] < 1:
            raise ValueError(
                f"alpha is the rate of acceptance to tune to, between 0 and 1; got {self.options['alpha']!r}"
            )
        self._correct = flag("correct_screen", self.options["correct_screen"])
        screen = self.options["da_surrogate"]
        self._helpers["da_surrogate"] = getattr(screen, "predict", screen)
        if not (screen is None or callable(self._helpers["da_surrogate"])):
            raise TypeError(f"da_surrogate must be a function or a surrogate; got {type(screen).__name__}")
        self.tunes_by_default = self.options["tunedCov"] is None and self.burnin != 0

    def _walker(self, run: Run, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> RandomWalk:
        density = run.density.share()
        steps = Steps(self._covariance, self.options["c"], self.options["proposal"] != "normal", rng)
        tuner = Tuner(steps, burnin, self.options["alpha"], 0.6, rng) if tuning and burnin else None
        walker = self._kind(density, x0, density.at_start(x0, self.names), steps, tuner, rng)
        if run.helpers["da_surrogate"] is not None:
            screen = Screen(run.helpers["da_surrogate"], density.lb, density.ub)
            if math.isnan(screen(x0)):
                warn("the screen fails at the chain's start, so delayed acceptance is off for this chain")
            else:
                walker.use_screen(screen, learn=self._correct and burnin > 0)
        return walker


class imh(rwmh):
    """Independence Metropolis-Hastings: proposals are drawn around `mu`, by default the start."""

    own_options = rwmh.own_options | {"mu": None}
    _kind = Independence

    def _walker(self, run: Run, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> RandomWalk:
        walker = super()._walker(run, x0, burnin, tuning, rng)
        assert isinstance(walker, Independence)
        centre = self.options["mu"]
        walker.centre_on(x0 if centre is None else as_points(centre, self.names).reshape(len(x0)))
        return walker
