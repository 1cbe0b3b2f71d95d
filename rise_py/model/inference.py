"""`Model`, with the calls that hand its posterior to the engine."""

import copy
from typing import TYPE_CHECKING, Any

from rise_py.common.failure import Failure
from rise_py.common.files import FilePath
from rise_py.common.options import accepts_pairs, check_choice, check_nargout, check_option_names, first_outputs
from rise_py.common.types import Array, Seed
from rise_py.engine import inversion, samplers, surrogates
from rise_py.engine import sensitivity as views
from rise_py.engine.evaluation import Density, Limits, Objective, RestrictedPrior, Sharing, Workers
from rise_py.engine.evaluation.journal import open_journal
from rise_py.engine.optimization import Estimation, estimate_mode
from rise_py.engine.samplers.results import draws_of
from rise_py.engine.saving import load
from rise_py.model.dynamics import ModelDynamics
from rise_py.model.target import Target
from rise_py.priors import JointPrior, as_prior

if TYPE_CHECKING:
    from rise_py.dsge.scores import SimulatedScores


class Model(ModelDynamics):
    """A log likelihood with priors: any Python function of a parameter vector, or a DSGE model from `rise`.

    Models are values: `set` and `solve` return new ones. Only `surrogate`, the latest emulator of the log
    posterior, changes in place.
    """

    @classmethod
    @accepts_pairs
    def from_surrogate(
        cls, surrogate: surrogates.Surrogate, data: Any, noise: Any, *, error: str = "local", priors: Any = None
    ) -> "Model":
        """The inverse problem `data` = simulator(x) + normal noise, with `surrogate` for the simulator.

        `noise` is an sd, one for each output, or a covariance matrix. The surrogate's own error is added to it:
        its "local" covariance, its "global" one, or "none". `priors` default to the surrogate's.
        """
        likelihood = inversion.SurrogateLikelihood(surrogate, data, noise, error)
        given = surrogate.priors if priors is None else priors
        return cls(likelihood, as_prior(surrogate.priors.lb, surrogate.priors.ub, given, surrogate.names))

    @accepts_pairs
    def estimate(
        self,
        *,
        estim_parallel: int | None = None,
        estim_max_trials: int = 500,
        mode_file: FilePath | Estimation | None = None,
        checkpoint: FilePath | None = None,
        MaxFunEvals: float | None = None,
        MaxTime: float | None = None,
        progress: bool = True,
        rng: Seed = 0,
        **options: Any,
    ) -> "Model":
        """The model at its posterior mode, found from `estim_parallel` starts. Its `estimation` has the results.

        A `mode_file`, from `m.estimation.save`, takes the place of the search. With a `checkpoint` file, a search
        that was stopped goes on. `MaxFunEvals` and `MaxTime`, in seconds, end it at its best point so far.
        """
        own = ["estim_parallel", "estim_max_trials", "mode_file", "checkpoint", "MaxFunEvals", "MaxTime", "rng"]
        check_option_names("estimate", options, [*self._option_names(), *own, *Sharing.__annotations__])
        limits = Limits.from_now(MaxFunEvals, MaxTime)
        sharing = {name: options.pop(name) for name in Sharing.__annotations__ if name in options}
        model = self.set(**options) if options else self
        priors = model.priors
        model._likelihood  # noqa: B018 (as in pull_objective)
        if mode_file is None:
            objective, workers = model._described(None), Workers(model._log_posterior, **sharing)
            with_gradient = workers.send_guarded(objective.with_gradient)
            with open_journal(checkpoint, workers.target, priors.names, "estimate") as journal:
                density = Density(workers.target, priors.lb, priors.ub, journal, with_gradient, limits)
                search = estim_parallel, estim_max_trials, objective.joint is None
                found = estimate_mode(density, workers, priors, *search, progress, rng)
        else:
            saved = mode_file if isinstance(mode_file, Estimation) else load(mode_file)
            if not isinstance(saved, Estimation):
                raise ValueError(f"mode_file must come from m.estimation.save; this one holds a {type(saved).__name__}")
            found = saved.confirmed(model._log_posterior, priors)
        estimated = copy.copy(model)
        if model._economy is not None:
            estimated._economy = model._economy.at(dict(zip(priors, found.mode.tolist())))
            estimated.__dict__.pop("_solution", None)
        estimated._estimation = found
        return estimated

    def print_estimation_results(self) -> None:
        """Print `estimation`: the mode, its standard deviations and the marginal data density."""
        print(self.estimation)

    @accepts_pairs
    def mode_curvature(self, pname: Any = None) -> Any:
        """A figure of slices through the mode, as Dynare's `mode_check`: for a name or several, by default all.

        Each parameter moves by up to three of its sds given the others. Both curves are 0 at the mode.
        """
        from rise_py.plots.estimation import plot_mode_slices

        return plot_mode_slices(self.estimation.slices(self._log_posterior, pname))

    @accepts_pairs
    def sample(
        self, N: int = 2000, *, sampler: str = "automatic", progress: bool = True, rng: Seed = None, **options: Any
    ) -> Any:
        """`N` exact posterior draws in each of four chains, with no tuning; see docs/sampling.md for the options.

        `start` is an earlier run's results, to warm up from after more data or another prior. With `sampler="smc"`,
        `N` particles give the draws and the marginal data density.
        """
        check_choice("sampler", sampler, ["automatic", "smc"])
        objective = self._described(None)
        if sampler == "smc":
            return samplers.smc(objective, N=N, **options).sample(progress=progress, rng=rng)
        priors, found = self.priors, self._estimation
        defaults: dict[str, Any] = {} if found is None else {"starts": 1}
        if objective.seconds is not None:
            defaults["cost"] = objective.seconds
        starts = priors.start if found is None else found.modes
        chains = samplers.automatic(objective, starts, priors.lb, priors.ub, defaults | options, N=N, priors=priors)
        return chains.sample(progress=progress, rng=rng)

    @accepts_pairs
    def emulate(self, *, target: Any = None, nargout: int = 1, **options: Any) -> Any:
        """An emulator of the log posterior over the prior, or `over` a sampler's results. It unpacks as `s, design`.

        `target` is another function of the parameter vector to emulate, or "log_likelihood". The options are
        those of `rise_py.engine.surrogates.emulation.fit_target`; see docs/emulators.md.
        """
        if options.get("method") == "hierarchical":
            target = target or "log_likelihood"  # priors would break the nesting
        check_option_names("emulate", options, [*surrogates.EMULATE_OPTIONS, "target", "nargout"])
        check_nargout(nargout, 2)
        surrogate = surrogates.emulate_function(
            self._described(target), self._admitted_prior(), **self._placed(options)
        )
        if target is None or target == "log_posterior":
            self.surrogate = surrogate
        return first_outputs((surrogate, surrogate.design), nargout)

    @accepts_pairs
    def sensitivity(self, *, target: Any = None, **options: Any) -> views.Sensitivity:
        """Sobol' indices, HDMR and Monte Carlo filtering of the log posterior or of `target`, from one design.

        It takes `emulate`'s options, with method="auto" as the default; see docs/sensitivity.md.
        """
        objective, posterior = self._described(target), None
        if objective.is_log_density:
            scores = None if self._economy is None else self._scores()
            posterior = views.Posterior(target != "log_likelihood", self.priors, scores, self._estimation)
        return views.analyse(objective, self._admitted_prior(), posterior, **self._placed(options))

    @accepts_pairs
    def identification(
        self, *, draws: int | None = None, progress: bool = True, rng: Seed = 0, **options: Any
    ) -> views.Identification:
        """What the data can say about each parameter, from the information matrix at `draws` of the prior.

        A model from a file takes any option of `set`, and needs no data. A Python likelihood is emulated instead,
        with the options of `sensitivity`. See docs/identification.md.
        """
        if self._economy is None:
            sizes = {} if draws is None else {"nsamples": draws}
            found = self.sensitivity(progress=progress, rng=rng, **sizes, **options).identification
            if found is None:
                raise TypeError("identification is of the likelihood over the prior; leave out target and over")
            return found
        self._check_options("identification", options, ["draws", "progress", "rng"])
        model = self.set(**options) if options else self
        return views.identify(model._scores(), model._admitted_prior(), model._estimation, draws, progress, rng)

    def _scores(self) -> "SimulatedScores":
        from rise_py.dsge.scores import SimulatedScores

        return SimulatedScores(self._dsge("identification"), self.priors.names, self._starts())

    def __objective__(self) -> Objective:
        """How the engine takes a model for a target: as its log posterior."""
        return self._described(None)

    def _described(self, target: Any) -> Objective:
        """The target, with its gradient and its cost where this model knows them."""
        function, economy = self._target(target), self._economy
        is_own = target is None or isinstance(target, str)
        seconds = economy.seconds_per_evaluation() if economy and (is_own or isinstance(function, Target)) else None
        if not is_own:
            return Objective(function, seconds=seconds)
        has_prior, has_gradient = target != "log_likelihood", economy is not None or self._gradient is not None
        gradient = self._posterior_gradient if has_prior else self._likelihood_gradient
        joint = self.log_posterior_gradient if has_prior else self.log_likelihood_gradient
        log_prior = self.priors if has_prior else None
        return Objective(
            function, gradient if has_gradient else None, True, log_prior, seconds, joint if economy else None
        )

    def _posterior_gradient(self, x: Array) -> Array | Failure:
        gradient = self._likelihood_gradient(x)
        return gradient if isinstance(gradient, Failure) else gradient + self.priors.logpdf_gradient(x)

    def _likelihood_gradient(self, x: Array) -> Array | Failure:
        if self._economy is None:  # the engine has the value already, and a second call may take hours
            return self._given_gradient(x)
        value, gradient = self.log_likelihood_gradient(x)
        return value if isinstance(value, Failure) else gradient

    def _placed(self, options: dict[str, Any]) -> dict[str, Any]:
        """The options, with `over` as a matrix of draws."""
        over = options.get("over")
        if isinstance(over, str):
            check_choice("over, unless it is a sampler's results,", over, ["prior", "posterior"])
            sampling = {key: options[key] for key in ("progress", "rng") if key in options}
            over = None if over == "prior" else self.sample(**sampling)
        return options | {"over": None if over is None else draws_of(over, self.priors.names)}

    @accepts_pairs
    def morris(self, *, target: Any = None, **options: Any) -> views.Screening:
        """Morris's screening on the true log posterior or `target`, under the priors."""
        return views.morris(self._target(target), self._admitted_prior(), **options)

    @accepts_pairs
    def saltelli(self, *, target: Any = None, **options: Any) -> surrogates.SobolIndices:
        """Sobol' indices of the true log posterior or `target` by Saltelli's estimator, under the priors."""
        return views.saltelli(self._target(target), self._admitted_prior(), **options)

    def _admitted_prior(self) -> JointPrior:
        """The prior, given the model's restrictions: the measure of its designs and indices."""
        if self._economy is None or self._restrictions is None:
            return self.priors
        from rise_py.common.algebra import substitute
        from rise_py.dsge.specification import parameter

        calibration = self._economy.calibration(self._starts())
        held = {parameter(name): value for name, value in calibration.items() if name not in self.priors}
        margins = [substitute(formula, held) for formula in self._economy.restrictions.formulas]
        return RestrictedPrior(self.priors, [*map(parameter, self.names)], margins)

    def _emulator(self) -> surrogates.Surrogate:
        if self.surrogate is None:
            raise ValueError("this model has no emulator of its log posterior yet; call emulate first")
        return self.surrogate

    def predict(self, *args: Any, **options: Any) -> Any:
        """`predict` of the latest emulator of the log posterior."""
        return self._emulator().predict(*args, **options)

    def sobol(self, *args: Any, **options: Any) -> surrogates.SobolIndices:
        """`sobol` of the latest emulator of the log posterior."""
        return self._emulator().sobol(*args, **options)

    @accepts_pairs
    def refine(self, nadd: int, **options: Any) -> surrogates.Surrogate:
        """Refine the latest emulator of the log posterior with `nadd` evaluations, and return the new one."""
        self.surrogate = self._emulator().refine(self._log_posterior, nadd, **options)
        return self.surrogate
