"""Calibrate, emulate, sample (Cleary et al. 2021): spend a simulator's runs where the posterior is."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from rise_py.common.options import accepts_pairs, flag, whole_number
from rise_py.common.types import Array, Seed
from rise_py.engine.evaluation import Running, Target, seed_for, verified_once
from rise_py.engine.inversion.guided import guided
from rise_py.engine.inversion.likelihood import Data, SurrogateLikelihood
from rise_py.engine.samplers import Chains
from rise_py.engine.samplers.smc.vectorised import assess, particles
from rise_py.engine.surrogates import Curves


def _posterior_draws(s: Curves, data: Any, noise: Any, rng: np.random.Generator) -> Array:
    # A well-explored ridge is a needle beside the places of large error. The global error shows the way to it.
    local, wider = (SurrogateLikelihood(s, data, noise, error).at_rows for error in ("local", "global"))
    return particles(local, s.priors, rng, via=wider).X


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """`surrogate` has been refined around the posterior of `data`."""

    surrogate: Curves
    simulator: Target
    data: Any
    noise: Any

    @accepts_pairs
    def sample(
        self, N: int = 2000, *, exact: bool = False, progress: bool = True, rng: Seed = None, **options: Any
    ) -> Chains:
        """Draws from the posterior that allows for the surrogate's error, at no run of the simulator.

        With `exact`, that posterior only screens proposals, and the simulator confirms those that pass.
        """
        priors = self.surrogate.priors
        generator = np.random.default_rng(seed_for(options.get("checkpoint"), rng, "checkpoint"))
        likelihood, observed = SurrogateLikelihood(self.surrogate, self.data, self.noise), Data(self.data, self.noise)
        draws = _posterior_draws(self.surrogate, self.data, self.noise, generator)

        def screen(X: Array) -> Array:
            return assess(likelihood.at_rows, priors, X).sum(axis=0)

        def true(x: Array) -> float:
            return observed.log_likelihood(self.simulator(x))

        log_likelihood = true if flag("exact", exact) else likelihood

        def target(x: Array) -> float:
            return log_likelihood(x) + priors.assess(x)[0]

        options = {"N": N, "priors": priors, "nchain": 4} | options
        sampler = guided(target, draws, priors.lb, priors.ub, screen=screen, **options)
        return sampler.sample(progress=progress, rng=generator)

    def __repr__(self) -> str:
        return f"Calibration after {len(self.surrogate.design)} runs\n{self.surrogate}"


@accepts_pairs
def calibrate(
    s: Curves,
    simulator: Target,
    data: Any,
    noise: Any,
    *,
    rounds: int = 3,
    nadd: int = 10,
    progress: bool = True,
    rng: Seed = None,
    **running: Unpack[Running],
) -> Calibration:
    """In each of `rounds`, find the posterior with `s`, run `simulator` at `nadd` points around it, and refit."""
    generator = np.random.default_rng(seed_for(running.get("store"), rng))
    running = verified_once(running)
    for _ in range(whole_number("rounds", rounds)):
        draws = _posterior_draws(s, data, noise, generator)
        s = s.refine(simulator, nadd, focus=draws, rounds=1, progress=progress, rng=generator, **running)
        s = s.focused_on(draws)
    return Calibration(s, simulator, data, noise)
