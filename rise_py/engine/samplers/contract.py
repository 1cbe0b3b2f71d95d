"""What every sampler shares: its arguments, and the call that runs its chains."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from rise_py.common.files import FilePath
from rise_py.common.options import accepts_pairs, check_option_names, flag, gather_options, whole_number
from rise_py.common.points import as_numbers, as_rows
from rise_py.common.reports import warn
from rise_py.common.types import Array, Seed
from rise_py.engine.evaluation import Density, Limits, Objective, Sharing, Target
from rise_py.engine.evaluation.density import read_bounds
from rise_py.engine.evaluation.identity import Identity, identify
from rise_py.engine.evaluation.ledger import Ledger
from rise_py.engine.samplers.course import Helpers, Schedule, Walker
from rise_py.engine.samplers.results import Chains
from rise_py.engine.samplers.run import Run, check_room
from rise_py.priors import JointPrior

# Where a run takes place, and for how long. All but the limits may also be given to `sample`.
RUNNING_OPTIONS = dict.fromkeys([*Sharing.__annotations__, "checkpoint", "MaxFunEvals", "MaxTime"])


class Sampler(ABC):
    """Draws from exp(target) within [lb, ub]. `x0` is a start, or a row of starts, one for each chain.

    Options follow as keywords, pairs or a dict; docs/samplers.md lists them.
    """

    own_options: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    tunes_by_default = True
    default_chains = 1

    def __init__(
        self, target: Target | Objective, x0: Any, lb: Any = None, ub: Any = None, *pairs: Any, **keywords: Any
    ) -> None:
        given, name = gather_options(pairs, keywords), type(self).__name__
        if "da_surrogate" not in self.own_options and given.pop("da_surrogate", None) is not None:
            raise ValueError(f"{name} does not support delayed acceptance (da_surrogate); use rwmh or imh")
        shared = {"N": 2000, "burnin": None, "thinning": 1, "nchain": None, "names": None, "priors": None}
        defaults = shared | RUNNING_OPTIONS | self.own_options
        check_option_names(name, given, defaults)
        options: dict[str, Any] = defaults | given
        self.options = options
        self.priors = None if options["priors"] is None else JointPrior(options["priors"])
        self.names = parameter_names(x0, options["names"], self.priors)
        self.starts = np.array(as_rows(x0, self.names))
        self._objective = objective = described(target, options.get("gradient"))
        self.density = Density(objective.function, *read_bounds(lb, ub, len(self.names)), None, objective.with_gradient)
        self.N = whole_number("N", options["N"], 1)
        self.thinning = whole_number("thinning", options["thinning"], 1)
        self.burnin = None if options["burnin"] is None else whole_number("burnin", options["burnin"])
        chains = max(self.default_chains, len(self.starts)) if options["nchain"] is None else options["nchain"]
        self.nchain = whole_number("nchain", chains, 1)
        check_room(self.N, self.nchain, len(self.names))
        self._helpers: Helpers = {}
        Limits.from_now(options["MaxFunEvals"], options["MaxTime"])  # a wrong one is refused now

    @abstractmethod
    def _walker(self, run: Run, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> Walker: ...

    def _walkers(self, run: Run, burnin: int, tuning: bool, rng: np.random.Generator) -> Iterator[Walker]:
        for k, stream in enumerate(rng.spawn(self.nchain)):
            yield self._walker(run, self.starts[k % len(self.starts)].copy(), burnin, tuning, stream)

    def _default_burnin(self, tuning: bool) -> int:
        d = len(self.names)
        return max(1000, 25 * d * d) if tuning or self.options.get("da_surrogate") is not None else 0

    def _identify(self, burnin: int, tuning: bool) -> Identity:
        """All that decides the draws, apart from the seed."""
        own = {name: self.options[name] for name in self.own_options if name not in ("cost", "gradient")}
        rounded = " ".join(f"{end:.7g}" for end in (*self.density.lb, *self.density.ub))
        run = {"sampler": type(self).__name__, "x0": self.starts, "nchain": self.nchain, "thinning": self.thinning}
        tuned = {"burnin": burnin, "do_tuning": tuning}
        return identify(self.density.target, names=self.names, bounds=rounded, **run, **tuned, **own)

    @accepts_pairs
    def sample(
        self,
        *,
        do_tuning: bool | None = None,
        checkpoint: FilePath | None = None,
        progress: bool = True,
        rng: Seed = None,
        **sharing: Unpack[Sharing],
    ) -> Chains:
        """Run the chains. With `do_tuning`, the proposal adapts during burn-in and is then frozen.

        With a `checkpoint` file, the same call goes on from where the last one ended; see docs/long-runs.md.
        """
        tuning = self.tunes_by_default if do_tuning is None else flag("do_tuning", do_tuning)
        burnin = self._default_burnin(tuning) if self.burnin is None else self.burnin
        if do_tuning and self.burnin == 0:
            warn("do_tuning adapts during burn-in, and burnin is 0, so nothing is tuned")
        options = self.options
        schedule, limits = Schedule(self.N, self.thinning), Limits.from_now(options["MaxFunEvals"], options["MaxTime"])
        running = {name: options[name] for name in Sharing.__annotations__} | sharing
        run = Run(self.density, self.names, self.priors, self._helpers, schedule, progress, limits, **running)
        with contextlib.ExitStack() as stack:
            if (file := options["checkpoint"] if checkpoint is None else checkpoint) is not None:
                from rise_py.engine.samplers.checkpoint import Checkpoint

                ledger = stack.enter_context(contextlib.closing(Ledger(file, "checkpoint")))
                identity = partial(self._identify, burnin, tuning)
                blank = replace(run.blank, density=run.density)  # whose target keeps to the timeout
                run.checkpoint, rng = Checkpoint.claimed(ledger, identity, blank, self.thinning, rng)
                stack.callback(run.checkpoint.flush)
            walkers = partial(self._walkers, run, burnin, tuning, np.random.default_rng(rng))
            return run.finish(partial(run.start, walkers, burnin))


def described(target: Target | Objective, gradient: Any) -> Objective:
    if not (gradient is None or callable(gradient)):
        raise TypeError("gradient must be a function that gives the target's derivatives at a point")
    objective = Objective.of(target)
    return objective if gradient is None else replace(objective, gradient=gradient, joint=None)


def parameter_names(x0: Any, names: Sequence[str] | None, priors: JointPrior | None) -> list[str]:
    if names is not None or priors is not None or hasattr(x0, "keys"):
        return list(names if names is not None else priors or x0.keys())
    shape = as_numbers(x0, "x0").shape
    d = shape[-1] if len(shape) == 2 and shape[1] > 1 else math.prod(shape)
    return [f"x{i + 1}" for i in range(d)]
