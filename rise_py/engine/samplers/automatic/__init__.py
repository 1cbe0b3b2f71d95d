"""The sampler that needs no tuning: many cheap steps on a learnt screen for each true evaluation."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rise_py.common.options import whole_number
from rise_py.common.types import Array
from rise_py.engine.optimization.peaks import choose_starts, default_starts, search
from rise_py.engine.optimization.space import Space, Unbounded
from rise_py.engine.samplers.contract import Sampler
from rise_py.engine.samplers.course import Walker
from rise_py.engine.samplers.run import Run


class automatic(Sampler):
    """Finds the peaks, learns a screen around each, and samples exactly.

    `warmup` is the number of true evaluations to learn from, `starts` the number of starts for the search of
    peaks, and `cost` the seconds that one true evaluation takes, which sets how many cheap steps it is worth.
    """

    own_options = {"cost": 1e-3, "warmup": None, "starts": None}  # noqa: RUF012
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

    def _default_burnin(self, tuning: bool) -> int:
        return 50  # the chains have warmed up together; this lets them part

    def _scatter(self, n: int, rng: np.random.Generator) -> Array:
        if self.priors is not None:
            return self.priors.scatter(n, rng)
        lb, ub, x0 = self.density.lb, self.density.ub, self.starts[0]
        reach = (1 + np.abs(x0)) * 10 ** rng.uniform(0, 1.3, (n, 1))
        return rng.uniform(np.maximum(lb, x0 - reach), np.minimum(ub, x0 + reach), (n, len(x0)))

    def _walkers(self, run: Run, burnin: int, tuning: bool, rng: np.random.Generator) -> Iterator[Walker]:
        from rise_py.engine.samplers.automatic.moves import Mixer, Plan
        from rise_py.engine.samplers.automatic.warmup import add_regions, warm_up

        densities = [run.density.fresh() for _ in range(self.nchain)]
        space, options = Space(self.density.lb, self.density.ub), self.options
        # The first chain's counts include the work that all of them share.
        f = Unbounded(densities[0], space, as_density=True)
        count = options["starts"] or default_starts(len(space.free))
        starts = choose_starts(f, self.starts, lambda n: self._scatter(n, rng), count, 500)
        plan = Plan(space, [], np.empty(0))
        add_regions(plan, search(f, starts, rng, run.progress, run.workers, widely=count > 1), rng)
        chains = [
            Mixer(plan, density, plan.regions[k % len(plan.regions)].centre.copy(), stream)
            for k, (density, stream) in enumerate(zip(densities, rng.spawn(self.nchain)))
        ]
        warm_up(plan, chains, options["warmup"], options["cost"], rng, run.progress)
        yield from chains

    def _walker(self, run: Run, x0: Array, burnin: int, tuning: bool, rng: np.random.Generator) -> Walker:
        raise NotImplementedError("the chains are made together")
