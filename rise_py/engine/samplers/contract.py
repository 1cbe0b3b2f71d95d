"""What every sampler shares: its arguments, and the one loop that runs a chain."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from rise_py.common.options import accepts_pairs, check_option_names, flag, gather_options, whole_number
from rise_py.common.points import as_numbers, as_rows
from rise_py.common.reports import warn, with_progress
from rise_py.common.types import Array, Seed
from rise_py.engine.evaluation import Density, Target
from rise_py.engine.evaluation.density import read_bounds
from rise_py.engine.samplers.results import Chain, Chains, Stats
from rise_py.priors import JointPrior

MAX_KEPT_NUMBERS = 1_000_000_000
_BLOCK = 256


def in_blocks(draw: Callable[[int], Any]) -> Iterator[Any]:
    """Random numbers one at a time, drawn many at a time, which is ten times quicker."""
    while True:
        yield from draw(_BLOCK)


def log_uniforms(rng: np.random.Generator) -> Iterator[float]:
    return in_blocks(lambda n: (-rng.standard_exponential(n)).tolist())


class Walker(ABC):
    """The moving state of a chain: its point `x` and the target's value `f` there.

    An ensemble's `x` and `f` have a row for each member. `screened` counts proposals that passed a screen, and
    `confirmed` those of them that the target accepted.
    """

    x: Array
    f: Any
    density: Density
    screened = confirmed = 0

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


class Sampler(ABC):
    """Draws from exp(target) within [lb, ub]. `x0` is a start, or a row of starts, one for each chain.

    Options follow as keywords, pairs or a dict; docs/samplers.md lists them.
    """

    own_options: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    tunes_by_default = True
    default_chains = 1

    def __init__(self, target: Target, x0: Any, lb: Any = None, ub: Any = None, *pairs: Any, **keywords: Any) -> None:
        given, name = gather_options(pairs, keywords), type(self).__name__
        if "da_surrogate" not in self.own_options and given.pop("da_surrogate", None) is not None:
            raise ValueError(f"{name} does not support delayed acceptance (da_surrogate); use rwmh or imh")
        shared = {"N": 2000, "burnin": None, "thinning": 1, "nchain": None, "names": None, "priors": None}
        defaults = shared | {"MaxTime": math.inf, "MaxFunEvals": math.inf} | self.own_options
        check_option_names(name, given, defaults)
        options: dict[str, Any] = defaults | given
        self.options = options
        self.priors = None if options["priors"] is None else JointPrior(options["priors"])
        self.names = _names(x0, options["names"], self.priors)
        self.starts = np.array(as_rows(x0, self.names))
        self.density = Density(target, *read_bounds(lb, ub, len(self.names)))
        self.N = whole_number("N", options["N"], 1)
        self.thinning = whole_number("thinning", options["thinning"], 1)
        self.burnin = None if options["burnin"] is None else whole_number("burnin", options["burnin"])
        chains = max(self.default_chains, len(self.starts)) if options["nchain"] is None else options["nchain"]
        self.nchain = whole_number("nchain", chains, 1)
        if self.N * self.nchain * len(self.names) > MAX_KEPT_NUMBERS:
            raise ValueError(f"the kept draws would pass {MAX_KEPT_NUMBERS:,} numbers; lower N and raise thinning")
        for limit in ("MaxTime", "MaxFunEvals"):
            if not options[limit] > 0:
                raise ValueError(f"{limit} must be positive; got {options[limit]!r}")

    @abstractmethod
    def _walker(self, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> Walker: ...

    def _walkers(self, burnin: int, tuning: bool, rng: np.random.Generator, progress: bool) -> Iterator[Walker]:
        for k, stream in enumerate(rng.spawn(self.nchain)):
            yield self._walker(self.starts[k % len(self.starts)].copy(), burnin, tuning, stream)

    def _default_burnin(self, tuning: bool) -> int:
        d = len(self.names)
        return max(1000, 25 * d * d) if tuning or self.options.get("da_surrogate") is not None else 0

    @accepts_pairs
    def sample(self, *, do_tuning: bool | None = None, progress: bool = True, rng: Seed = None) -> Chains:
        """Run the chains. With `do_tuning`, the proposal adapts during burn-in and is then frozen."""
        tuning = self.tunes_by_default if do_tuning is None else flag("do_tuning", do_tuning)
        burnin = self._default_burnin(tuning) if self.burnin is None else self.burnin
        if do_tuning and self.burnin == 0:
            warn("do_tuning adapts during burn-in, and burnin is 0, so nothing is tuned")
        chains: list[Chain] = []
        clock = time.perf_counter()
        for walker in self._walkers(burnin, tuning, np.random.default_rng(rng), progress):
            chains += self._run(walker, burnin, clock, progress)
            clock = time.perf_counter()
        results = Chains(tuple(chains), self.names, self.density, self.priors)
        if len(chains[-1].draws) < self.N:
            warn(f"MaxTime or MaxFunEvals stopped a chain after {len(chains[-1].draws):,} of {self.N:,} draws")
        for problem in results.mcmc.problems:
            warn(problem)
        return results

    def _run(self, walker: Walker, burnin: int, started: float, progress: bool) -> list[Chain]:
        density, thinning = walker.density, self.thinning
        most_calls, deadline = self.options["MaxFunEvals"], started + self.options["MaxTime"]
        is_limited = min(most_calls, deadline) < math.inf

        def is_spent() -> bool:
            return density.calls >= most_calls or time.perf_counter() > deadline

        for _ in with_progress(range(burnin), "burn-in", progress):
            if is_limited and is_spent():
                raise ValueError("MaxTime or MaxFunEvals ran out during burn-in; raise it, or lower burnin")
            walker.warm_up()
        walker.freeze()
        walker.screened = walker.confirmed = 0
        warmup_calls, warmup_time = density.calls, time.perf_counter() - started

        draws, values = np.empty((self.N, *walker.x.shape)), np.empty((self.N, *walker.x.shape[:-1]))
        step, moves, kept, steps = walker.step, 0, 0, 0
        for steps in with_progress(range(1, self.N * thinning + 1), "sampling", progress):
            moves += step()
            if steps % thinning == 0:
                draws[kept], values[kept] = walker.x, walker.f
                kept += 1
            if is_limited and kept and is_spent():
                break

        members = math.prod(walker.x.shape[:-1])
        draws, values = draws[:kept].reshape(kept, members, -1), values[:kept].reshape(kept, members)
        second_stage = walker.confirmed / walker.screened if walker.screened else math.nan
        return [
            Chain(
                np.ascontiguousarray(draws[:, k]),
                np.ascontiguousarray(values[:, k]),
                Stats(
                    float(np.resize(moves, members)[k]) / steps,
                    # An ensemble's calls are shared out, so that its members' counts add up.
                    (density.calls + k) // members,
                    (warmup_calls + k) // members,
                    (time.perf_counter() - started) / members,
                    warmup_time / members,
                    second_stage,
                    dict(density.failures) if k == 0 else {},
                ),
                *walker.proposal(),
            )
            for k in range(members)
        ]


def _names(x0: Any, names: Sequence[str] | None, priors: JointPrior | None) -> list[str]:
    if names is not None or priors is not None or hasattr(x0, "keys"):
        return list(names if names is not None else priors or x0.keys())
    shape = as_numbers(x0, "x0").shape
    d = shape[-1] if len(shape) == 2 and shape[1] > 1 else math.prod(shape)
    return [f"x{i + 1}" for i in range(d)]
