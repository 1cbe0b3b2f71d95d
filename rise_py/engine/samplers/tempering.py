"""Adaptive parallel tempering (Miasojedow, Moulines and Vihola 2013), for targets with several peaks."""

import math
from typing import Any, Self

import numpy as np

from rise_py.common.options import flag, whole_number
from rise_py.common.types import Array
from rise_py.engine.evaluation import Density
from rise_py.engine.samplers.contract import Sampler
from rise_py.engine.samplers.course import Helpers, Walker
from rise_py.engine.samplers.metropolis import BEST_RATE, RandomWalk
from rise_py.engine.samplers.run import Run
from rise_py.engine.samplers.streams import State, log_uniforms
from rise_py.engine.samplers.tuning import PROPOSAL_OPTIONS, Steps, Tuner, first_covariance

# Hotter than this, a target is flat within any bounds, and without bounds its walk would overflow.
_HOTTEST = 1e6


class Ladder(Walker):
    """Walks at falling powers of the target, of which the first is kept. Neighbours swap points."""

    kind = "apt"

    def __init__(
        self, rungs: list[RandomWalk], fixed: Steps, options: dict[str, Any], rng: np.random.Generator
    ) -> None:
        self._rungs, self._fixed, self._options, self.rng = rungs, fixed, options, rng
        self.density, self.x, self.f = rungs[0].density, rungs[0].x, rungs[0].f
        self._gaps = np.full(len(rungs) - 1, math.log(math.log1p(2.4 / math.sqrt(fixed.d))))
        self._thresholds, self._sweeps = log_uniforms(rng), 0
        self._log_fixed = math.log(options["rwm_fixed_p"]) if options["rwm_fixed_p"] else -math.inf
        self._set_powers()

    def _set_powers(self) -> None:
        self._gaps = np.minimum(self._gaps, math.log(math.log(_HOTTEST) / max(len(self._gaps), 1)))
        for rung, power in zip(self._rungs[1:], np.exp(-np.cumsum(np.exp(self._gaps))).tolist()):
            rung.power = power

    def _swap(self) -> list[tuple[int, float]]:
        """Offer swaps to every other pair, in turn the odd and the even ones. Returns their chances."""
        self._sweeps += 1
        chances = []
        for k in range(self._sweeps % 2, len(self._rungs) - 1, 2):
            cool, hot = self._rungs[k], self._rungs[k + 1]
            log_ratio = (cool.power - hot.power) * (hot.f - cool.f)
            if next(self._thresholds) <= log_ratio:
                cool.x, cool.f, hot.x, hot.f = hot.x, hot.f, cool.x, cool.f
            chances.append((k, math.exp(min(log_ratio, 0.0))))
        self.x, self.f = self._rungs[0].x, self._rungs[0].f
        return chances

    def step(self) -> bool:
        for rung in self._rungs:
            steps = self._fixed if next(self._thresholds) < self._log_fixed else rung.steps
            rung.move_to(rung.x + steps.next()[0])
        moved = self._rungs[0].x is not self.x
        self._swap()
        return moved

    def warm_up(self) -> None:
        for rung in self._rungs:
            rung.warm_up()
        chances = self._swap()
        if self._rungs[0].tuner is not None and not self._options["fixed_temperatures"]:
            for k, chance in chances:
                self._gaps[k] += (chance - self._options["alpha_swap"]) / self._sweeps ** self._options["sw_exp_rm"]
            self._set_powers()

    def proposal(self) -> tuple[Array, float]:
        return self._rungs[0].proposal()

    def freeze(self) -> None:
        for rung in self._rungs:
            rung.freeze()

    def state(self) -> State:
        return {
            "rungs": [rung.state() for rung in self._rungs],
            "fixed_steps": self._fixed.state(),
            "fixed_share": self._options["rwm_fixed_p"],
            "sweeps": self._sweeps,
            "thresholds": self._thresholds.state(),
        }

    @classmethod
    def restored(cls, state: State, density: Density, rng: np.random.Generator, helpers: Helpers) -> Self:
        rungs = [RandomWalk.restored(rung, density, rng, helpers) for rung in state["rungs"]]
        ladder = cls(rungs, Steps.restored(state["fixed_steps"], rng), {"rwm_fixed_p": state["fixed_share"]}, rng)
        for rung, saved in zip(rungs, state["rungs"]):
            rung.power = saved["power"]
        ladder._sweeps = state["sweeps"]
        ladder._thresholds.restore(state["thresholds"])
        return ladder


class apt(Sampler):
    """Parallel tempering over `H` temperatures, each with its own adaptive random walk."""

    own_options = PROPOSAL_OPTIONS | {
        "H": 12,
        "alpha": BEST_RATE,
        "alpha_swap": BEST_RATE,
        "rwm_exp": 0.6,
        "sw_exp_rm": 0.6,
        "rwm_fixed_p": 0.0,
        "fixed_temperatures": False,
        "ram_adapt": False,
        "separate_shape_adaptation": True,
    }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        given = self.options
        self._covariance = first_covariance(given, self.starts[0], self.density)
        self._height = whole_number("H", given["H"], 1)
        for name in ("alpha", "alpha_swap", "rwm_exp", "sw_exp_rm", "rwm_fixed_p"):
            if not (0 < given[name] <= 1 or (name, given[name]) == ("rwm_fixed_p", 0)):
                raise ValueError(f"{name} must lie between 0 and 1; got {given[name]!r}")
        flag("fixed_temperatures", given["fixed_temperatures"])
        for name in ("ram_adapt", "separate_shape_adaptation"):
            if flag(name, given[name]) != self.own_options[name]:
                raise ValueError(f"{name}={given[name]} is not supported: each temperature learns its own covariance")

    def _walker(self, run: Run, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> Walker:
        density, options = run.density.share(), self.options
        value = density.at_start(x0, self.names)
        fixed, *own = (
            Steps(self._covariance, options["c"], options["proposal"] != "normal", rng) for _ in range(self._height + 1)
        )
        tuners = (Tuner(steps, burnin, options["alpha"], options["rwm_exp"], rng) for steps in own)
        rungs = [RandomWalk(density, x0, value, steps, next(tuners) if tuning else None, rng) for steps in own]
        return Ladder(rungs, fixed, {name: options[name] for name in self.own_options}, rng)
