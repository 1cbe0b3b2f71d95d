"""The sampler that needs no tuning: many cheap steps on a learnt screen for each true evaluation."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rise_py.common.options import whole_number
from rise_py.common.types import Array
from rise_py.engine.evaluation.identity import Identity
from rise_py.engine.optimization.search import check_gradient, choose_starts, default_starts, find_modes
from rise_py.engine.optimization.transform import TransformedDensity
from rise_py.engine.samplers.contract import Sampler
from rise_py.engine.samplers.course import LimitReached, Walker
from rise_py.engine.samplers.results import Chains, draws_of
from rise_py.engine.samplers.run import Run
from rise_py.engine.samplers.streams import State, generator_at

if TYPE_CHECKING:
    from rise_py.engine.samplers.automatic.pilot import Ready

_COST = 1e-3
_MOST_TRIALS = 500
_EARLIER_STARTS = 8  # draws of an earlier run from which to look for modes
_SEARCH_SHARE, _WARM_UP_SHARE = 0.3, 0.5  # of what is left of MaxFunEvals and MaxTime


class automatic(Sampler):
    """Finds the modes, learns a screen around them, and samples exactly.

    `gradient` is that of the target. `warmup` is the number of true evaluations to learn from, `starts` the number of
    starts of the search for modes, and `cost` the seconds that one true evaluation takes, which sets how many cheap
    steps it is worth. `start` is an earlier run's results, on a like posterior, to warm up from.
    """

    own_options = {"cost": _COST, "warmup": None, "starts": None, "start": None, "gradient": None}  # noqa: RUF012
    default_chains = 4

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.options["nchain"] is None:
            self.nchain = self.default_chains
        for name, least in (("warmup", 0), ("starts", 1)):
            if self.options[name] is not None:
                self.options[name] = whole_number(name, self.options[name], least)
        if not 0 <= self.options["cost"] < math.inf:
            raise ValueError(f"cost is the time of one evaluation in seconds; got {self.options['cost']!r}")
        self._earlier = self.options["start"]
        if self._earlier is not None:
            X = draws_of(self._earlier, self.names)
            self.options["start"] = X = X[np.all((self.density.lb <= X) & (self.density.ub >= X), axis=1)]
            if not len(X):
                raise ValueError("no draw of start lies within the present bounds; leave it out")

    def _default_burnin(self, tuning: bool) -> int:
        return 50  # the chains start from nearly posterior draws

    def _identify(self, burnin: int, tuning: bool) -> Identity:
        """Without the starts: after `estimate` they are its modes, whose last digits vary between releases."""
        return {part: digest for part, digest in super()._identify(burnin, tuning).items() if part != "x0"}

    def _scatter(self, n: int, rng: np.random.Generator) -> Array:
        if self.priors is not None:
            return self.priors.scatter(n, rng)
        lb, ub, x0 = self.density.lb, self.density.ub, self.starts[0]
        reach = (1 + np.abs(x0)) * 10 ** rng.uniform(0, 1.3, (n, 1))
        return rng.uniform(np.maximum(lb, x0 - reach), np.minimum(ub, x0 + reach), (n, len(x0)))

    def _ready(self, f: TransformedDensity, run: Run, rng: np.random.Generator) -> "Ready":
        from rise_py.engine.samplers.automatic.reuse import reused

        options, given = self.options, self.starts
        if (X := options["start"]) is not None:
            with run.stage(f.density, _SEARCH_SHARE):
                ready = isinstance(self._earlier, Chains) and reused(
                    f, self._earlier, X, options["cost"], run.workers, rng
                )
            if ready:
                return ready
            given = np.vstack([given, rng.permutation(X)[:_EARLIER_STARTS]])
        count = options["starts"] or default_starts(len(f.transform.free))

        draw = partial(self._scatter, rng=rng)

        def starts() -> list[Array]:
            total = count + len(given) - len(self.starts)
            chosen = choose_starts(f, given, draw, total, _MOST_TRIALS)
            if self._objective.joint is None:
                check_gradient(f, chosen[0], self.names)
            return chosen

        return _searched_and_warmed(
            f, starts, draw if count > 1 else None, options["warmup"], options["cost"], run, rng
        )

    def _walkers(self, run: Run, burnin: int, tuning: bool, rng: np.random.Generator) -> Iterator[Walker]:
        from rise_py.engine.samplers.automatic.transition import SurrogateTransition

        # The first chain's counts include the work that all of them share.
        ready = self._ready(TransformedDensity(shared := run.density.share(), with_jacobian=True), run, rng)
        for k, stream in enumerate(rng.spawn(self.nchain)):
            point = ready.points[k % len(ready.points)]
            yield SurrogateTransition(ready.tuning, run.density.share() if k else shared, point, stream)

    def _walker(self, run: Run, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> Walker:
        raise NotImplementedError("the chains are made together")


def _searched_and_warmed(
    f: TransformedDensity,
    starts: Callable[[], list[Array]],
    draw: Callable[[int], Array] | None,
    calls_asked: int | None,
    cost: float,
    run: Run,
    rng: np.random.Generator,
) -> "Ready":
    from rise_py.engine.samplers.automatic.warmup import warm_up

    with run.stage(f.density, _SEARCH_SHARE):
        modes = find_modes(f, starts(), draw, rng, run.progress, run.workers)
    if not modes:
        raise LimitReached("MaxFunEvals or MaxTime ran out before the search for the mode had begun; raise it")
    with run.stage(f.density, _WARM_UP_SHARE):
        return warm_up(f, modes, calls_asked, cost, run.workers, rng, run.progress)


def migrated(states: Sequence[State | None], run: Run) -> list[State]:
    """States of the first release's sampler, as this one's: a new warm-up from where its draws lay.

    A checkpoint may lack a chain's state, or hold some that are migrated already.
    """
    from rise_py.engine.samplers.automatic.transition import SurrogateTransition

    old = [state for state in states if state and state["sampler"] == "automatic"]
    f = TransformedDensity(density := run.density.share(), with_jacobian=True)
    rng = np.random.default_rng(generator_at(old[0]["rng"]).integers(2**63))
    starts = [*(region["centre"] for region in old[0]["walker"]["regions"]), *(state["walker"]["u"] for state in old)]
    ready, renewed = _searched_and_warmed(f, lambda: starts, None, None, _COST, run, rng), list[State]()
    unused = dict.fromkeys(["steps", "screened", "confirmed", "calls", "warmup_calls"], 0) | {"moves": np.zeros(1, int)}
    for k, (state, stream) in enumerate(zip(states, rng.spawn(len(states)))):
        if state is None:
            state, point = old[0] | unused | {"rng": stream.bit_generator.state}, ready.points[k % len(ready.points)]
        else:
            point = f.point_of(state["walker"]["u"], state["walker"]["f"])
        if state["sampler"] == "automatic":
            walker = SurrogateTransition(ready.tuning, density, point, rng)
            counts = {name: state[name] + density.calls * (k == 0) for name in ("calls", "warmup_calls")}
            state = state | counts | {"sampler": walker.kind, "walker": walker.state()}
        renewed.append(state)
    return renewed
