"""The public sampler: likelihood tempering as in Herbst and Schorfheide (2014), with adaptive powers."""

import math
from functools import partial
from typing import Any, Unpack

import numpy as np

from rise_py.common.files import FilePath
from rise_py.common.options import accepts_pairs, check_option_names, gather_options, whole_number
from rise_py.common.reports import progress_bar, warn
from rise_py.common.types import Array, Seed
from rise_py.engine.evaluation import Density, Limits, Objective, Sharing, Target, Workers, seed_for
from rise_py.engine.evaluation.density import read_bounds
from rise_py.engine.evaluation.journal import open_journal
from rise_py.engine.samplers.contract import RUNNING_OPTIONS, described, parameter_names
from rise_py.engine.samplers.run import check_room
from rise_py.engine.samplers.smc.mutation import HamiltonianMoves, PopulationMoves
from rise_py.engine.samplers.smc.results import Particles
from rise_py.engine.samplers.smc.tempering import Mutation, temper
from rise_py.engine.samplers.smc.vectorised import assess
from rise_py.priors import JointPrior, as_prior

_OPTIONS = {
    "N": 2000,
    "groups": 8,
    "ess_share": 0.5,
    "mutations": None,
    "gradient": None,
    "names": None,
    "priors": None,
}
_LEAST_IN_A_GROUP = 20


def _with_gradient(priors: JointPrior, x: Array) -> tuple[float, Array]:
    return priors.assess(x)[0], priors.logpdf_gradient(x)


class smc:
    """Draws from exp(target), and its integral, by `N` particles that start from the prior.

    `target` is a model, or a log posterior that includes the log of `priors`. Without priors it is any log density,
    and the particles start evenly within finite bounds. `x0` only names the parameters. Options follow as keywords,
    pairs or a dict; docs/samplers.md lists them.
    """

    def __init__(
        self, target: Target | Objective, x0: Any = None, lb: Any = None, ub: Any = None, *pairs: Any, **keywords: Any
    ) -> None:
        given, defaults = gather_options(pairs, keywords), _OPTIONS | RUNNING_OPTIONS
        check_option_names("smc", given, defaults)
        options: dict[str, Any] = defaults | given
        self.options, self._objective = options, described(target, options["gradient"])
        priors = self._objective.log_prior if options["priors"] is None else JointPrior(options["priors"])
        if priors is None and (lb is None or ub is None):
            raise ValueError("smc starts from the prior, so give it priors=, or finite lb and ub")
        names = parameter_names(lb if x0 is None else x0, options["names"], priors)
        low, high = read_bounds(lb, ub, len(names))
        self.priors = as_prior(None if lb is None else low, None if ub is None else high, priors, names)
        if not np.isfinite(self.priors.ub - self.priors.lb).all():
            raise ValueError("smc starts from the prior, so each parameter needs a proper one, or finite bounds")
        self._groups = whole_number("groups", options["groups"], 2)
        self.N = whole_number("N", options["N"], _LEAST_IN_A_GROUP * self._groups) // self._groups * self._groups
        check_room(self.N, 1, len(names))
        if not 0 < options["ess_share"] < 1:
            raise ValueError(
                f"ess_share lies between 0 and 1, and more gives more stages; got {options['ess_share']!r}"
            )
        self._mutations = options["mutations"] and whole_number("mutations", options["mutations"], 1)

    def _mutation(self, density: Density, evaluate: Any, workers: Workers) -> Mutation:
        fixed, d = self._mutations, int(np.sum(density.lb < density.ub))
        if density.has_gradient:
            return HamiltonianMoves(density, partial(_with_gradient, self.priors), workers, fixed or 1, fixed)
        return PopulationMoves(evaluate, fixed or 2 + d, fixed or 10 * (2 + d))

    @accepts_pairs
    def sample(
        self, *, checkpoint: FilePath | None = None, progress: bool = True, rng: Seed = None, **sharing: Unpack[Sharing]
    ) -> Particles:
        """Run the particles. With a `checkpoint` file, the same call goes on from where the last one ended."""
        options, priors = self.options, self.priors
        limits, file = Limits.from_now(options["MaxFunEvals"], options["MaxTime"]), checkpoint or options["checkpoint"]
        if limits.calls < self.N:
            raise ValueError(
                f"MaxFunEvals must allow a call for each of the {self.N:,} particles; raise it, or lower N"
            )
        running: dict[str, Any] = {key: options[key] for key in Sharing.__annotations__} | sharing
        workers = Workers(self._objective.function, **running)
        generator = np.random.default_rng(seed_for(file, rng, "checkpoint"))
        with (
            open_journal(file, workers.target, priors.names, "smc") as journal,
            progress_bar(None, "tempering", progress) as bar,
        ):
            with_gradient = workers.send_guarded(self._objective.with_gradient)
            density = Density(workers.target, priors.lb, priors.ub, journal, with_gradient, limits)

            def log_likelihood(X: Array) -> Array:
                if density.calls and density.is_short_of(len(X)):
                    return np.full(len(X), -math.inf)
                return density.at_rows(X, workers) - priors.logpdf(X)

            def goal(X: Array) -> float:
                bar.update()
                return 0.0 if density.was_cut else 1.0

            evaluate = partial(assess, log_likelihood, priors)
            values = evaluate(X := priors.sample(self.N, generator))
            self._check_start(values[0], density)
            mutation = self._mutation(density, evaluate, workers)
            found = temper(X, values, mutation, generator, goal, self._groups, options["ess_share"])
        evidences, powers = found.log_evidences + priors.log_mass, np.array(found.powers)
        results = Particles(priors.names, priors, found.X, found.log_densities, evidences, powers, density.calls)
        for problem in results.problems:
            warn(problem)
        return results

    def _check_start(self, values: Array, density: Density) -> None:
        working = np.count_nonzero(values.reshape(self._groups, -1) > -math.inf, axis=1)
        if working.min() < 2:
            reason = "" if density.first_failure is None else f" ({density.first_failure.reason})"
            raise ValueError(
                f"the target works at only {working.sum()} of {self.N:,} draws of the prior{reason}; raise N, or "
                "narrow the priors"
            )
