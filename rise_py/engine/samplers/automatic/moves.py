"""A chain that mixes several exact moves, each costing at most one true evaluation."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from rise_py.common.types import Array
from rise_py.engine.evaluation import Density
from rise_py.engine.optimization.space import Space
from rise_py.engine.samplers.automatic.regions import Region
from rise_py.engine.samplers.course import Helpers, Walker
from rise_py.engine.samplers.streams import State, Stream, log_uniforms

# The glides, as (duration of a path, number of paths); a quarter turn of a normal lasts 1.57.
GLIDES = [(0.25, 1), (0.7, 1), (1.5, 1), (1.5, 3), (1.5, 12)]
WALK, JUMP, HOP = range(len(GLIDES), len(GLIDES) + 3)
_MOST_HOPS = 0.5


@dataclass
class Plan:
    """What all chains share. It changes between rounds of warm-up, and never afterwards."""

    space: Space
    regions: list[Region]
    shares: Array  # of each move but the hop

    @property
    def degrees(self) -> float:
        """Of the t distribution that jumps come from."""
        return 3.0 + len(self.space.free) / 2

    def log_t(self, u: Array) -> list[float]:
        """Each region's t density at `u`, up to a common constant."""
        degrees, whites = self.degrees, (region.whiten(u) for region in self.regions)
        return [
            -region.log_det - 0.5 * (degrees + len(u)) * math.log1p(z @ z / degrees)
            for region, z in zip(self.regions, whites)
        ]

    def masses(self) -> Array:
        """Rough shares of the posterior, flattened so that a poor guess at one does no harm."""
        logs = np.array([region.tolerated + region.screen(region.centre) + region.log_det for region in self.regions])
        return (
            special.softmax(np.maximum(logs - logs.max(), -20) / 2)
            if np.isfinite(logs).all()
            else np.full(len(logs), 1 / len(logs))
        )

    def region_of(self, u: Array) -> int:
        return int(np.argmax(self.log_t(u))) if len(self.regions) > 1 else 0


class Trial(NamedTuple):
    """One move, for the warm-up to learn from. `height` is NaN if the target was not called."""

    move: int
    region: int
    start: Array
    end: Array
    height: float
    chance: float
    screen_chance: float
    gradients: float


def _normals(shape: tuple[int, int], rng: np.random.Generator, n: int) -> Array:
    return rng.standard_normal((n // 4, *shape))


def _moves(shares: Array, rng: np.random.Generator, n: int) -> list[int]:
    return rng.choice(HOP, n, p=shares).tolist()


class Mixer(Walker):
    """The state is `u` in unbounded coordinates, with their log density `height` and the screen's value `level`.

    Where the target is far above the screen, every long glide is refused and the chain would stick. There it
    turns to plain steps. The acceptance ratio includes each move's chance of being chosen, so this is exact.
    A `power` below 1 flattens the target.
    """

    kind = "automatic"

    def __init__(
        self,
        plan: Plan,
        density: Density,
        u: Array,
        rng: np.random.Generator,
        power: float = 1.0,
        f: float | None = None,
    ) -> None:
        self.plan, self.density, self.rng, self._power = plan, density, rng, power
        self.u, (self.x, log_slope) = u, plan.space.point(u)
        self.f = density(self.x) if f is None else f
        self.height = self.f + log_slope
        self._thresholds = log_uniforms(rng)
        self._noises = [Stream(partial(_normals, (paths, len(u) + 3)), rng) for _, paths in GLIDES]
        self.follow_plan()

    def follow_plan(self) -> None:
        self.region = self.plan.region_of(self.u)
        self.level = self.plan.regions[self.region].screen(self.u)
        self._shares, self._masses = self.plan.shares.tolist(), self.plan.masses().tolist()
        self._moves = Stream(partial(_moves, self.plan.shares), self.rng)

    def _distress(self, height: float, level: float, region: int) -> float:
        """The chance of a plain step in place of the planned move."""
        return 0.7 / (1 + math.exp(min(1.5 * (self.plan.regions[region].tolerated + level - height), 50.0)))

    def _restlessness(self, region: int) -> float:
        """The chance of a hop in place of any other move. A light peak is left soon, and seldom sought."""
        return _MOST_HOPS * (1 - self._masses[region])

    def _share(self, move: int, distress: float, region: int) -> float:
        if move == HOP:
            return 1.0  # the chance of a hop to a peak is in proportion to its mass, and the proposal counts that
        return (1 - self._restlessness(region)) * ((1 - distress) * self._shares[move] + distress * (move == WALK))

    def _propose(self, move: int) -> tuple[Array, float, int | None]:
        """For a move that ignores the screen: a point, the log ratio of the proposal densities back and forth,
        and the region that it must land in, if any."""
        plan, u, rng = self.plan, self.u, self.rng
        region, z = plan.regions[self.region], next(self._noises[0])[0, : len(u)]
        if move == WALK:
            # Now and then a far longer step, in case the peak was a ripple on a wider hill.
            reach = math.exp(max(-4 * next(self._thresholds) - 6, 0.0) % 8) / math.sqrt(self._power)
            step = region.root @ (reach * region.walk * z)
            other = plan.regions[plan.region_of(u + step)]
            if other is region:
                return u + step, 0.0, None
            back = other.inverse @ step / (reach * other.walk)
            sizes = region.log_det - other.log_det + len(u) * math.log(region.walk / other.walk)
            return u + step, sizes + 0.5 * (z @ z - back @ back), None
        if move == JUMP:
            source = plan.regions[rng.integers(len(plan.regions))]
            v = source.centre + source.root @ (z / math.sqrt(rng.chisquare(plan.degrees) / plan.degrees))
            return v, np.logaddexp.reduce(plan.log_t(u)) - np.logaddexp.reduce(plan.log_t(v)), None
        # A hop goes to the like place around another peak, and is undone by the hop back.
        masses = np.where(np.arange(len(plan.regions)) == self.region, 0.0, self._masses)
        k = int(np.searchsorted(masses.cumsum(), masses.sum() * (1 - rng.random())))
        other, choice = plan.regions[k], math.log(self._masses[self.region] / self._masses[k])
        return other.centre + other.root @ region.whiten(u), other.log_det - region.log_det + choice, k

    def attempt(self) -> Trial:
        plan, start, home, power = self.plan, self.u, self.region, self._power
        distress = self._distress(self.height, self.level, home)
        if len(plan.regions) > 1 and math.exp(next(self._thresholds)) < self._restlessness(home):
            move = HOP
        else:
            move = WALK if math.exp(next(self._thresholds)) < distress else next(self._moves)
        required: int | None = home
        if move < WALK:
            v = start.copy()
            level, screen_chance, gradients = plan.regions[home].glide(
                v, GLIDES[move][0], next(self._noises[move]), power
            )
            # The paths are reversible under the screen, so the screen's ratio stands in for the proposal's.
            bias = power * (self.level - level) if v[0] != start[0] else math.nan
        else:
            (v, bias, required), screen_chance, gradients = self._propose(move), math.nan, 1.0
        landed = plan.region_of(v)
        x, log_slope = plan.space.point(v)
        height, chance = math.nan, 0.0
        if required in (None, landed) and math.isfinite(bias + log_slope) and not plan.space.rounds_off(x):
            value = self.density(x)
            height, level = value + log_slope, level if move < WALK else plan.regions[landed].screen(v)
            choice = self._share(move, self._distress(height, level, landed), landed) / self._share(
                move, distress, home
            )
            log_ratio = power * (height - self.height) + bias + math.log(choice)
            chance = math.exp(min(log_ratio, 0.0))
            self.screened += move < WALK
            if next(self._thresholds) <= log_ratio:
                self.u, self.x, self.f, self.height, self.level, self.region = v, x, value, height, level, landed
                self.confirmed += move < WALK
        return Trial(move, home, start, v, height, chance, screen_chance, gradients)

    def step(self) -> bool:
        return self.attempt().end is self.u

    def state(self) -> State:
        return {
            "regions": [region.state() for region in self.plan.regions],
            "shares": self.plan.shares,
            "u": self.u,
            "f": self.f,
            "level": self.level,
            "streams": [stream.state() for stream in (self._thresholds, self._moves, *self._noises)],
        }

    @classmethod
    def restored(cls, state: State, density: Density, rng: np.random.Generator, helpers: Helpers) -> Self:
        plan = Plan(Space(density.lb, density.ub), list(map(Region.restored, state["regions"])), state["shares"])
        walker = cls(plan, density, state["u"], rng, f=state["f"])
        walker.level = state["level"]
        for stream, saved in zip((walker._thresholds, walker._moves, *walker._noises), state["streams"], strict=True):
            stream.restore(saved)
        return walker
