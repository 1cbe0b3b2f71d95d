"""`Model`: a likelihood, its priors, and the calls that users make on them."""

import copy
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rise_py.common.failure import Cause, Failure, retcode_of
from rise_py.common.options import accepts_pairs, check_nargout, check_option_names, first_outputs, suggest
from rise_py.common.points import as_points
from rise_py.common.types import Array, Seed
from rise_py.engine import inversion, samplers, surrogates
from rise_py.engine import sensitivity as views
from rise_py.engine.evaluation import as_outcome, attempt
from rise_py.engine.optimization import Estimation, estimate_mode
from rise_py.priors import JointPrior, as_prior
from rise_py.priors.marginal import PRIOR_TRUNC

if TYPE_CHECKING:
    from rise_py.dsge.economy import Economy
    from rise_py.dsge.language import ModelFile
    from rise_py.dsge.solution import Solution

_PRIOR_OPTIONS = ["priors", "estim_priors", "prior_trunc"]
_OUT_OF_BOUNDS = Failure(Cause.OUT_OF_BOUNDS, "a parameter is outside its prior's bounds")


class Kernel(NamedTuple):
    """The log posterior up to a constant, and its two terms. A failed value is -inf and carries its cause."""

    log_post: Any
    log_lik: Any
    log_prior: Any


class SolveError(RuntimeError):
    """The model has no unique stable solution at its parameters."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.retcode = failure.cause

    def __str__(self) -> str:
        return f"the model does not solve at these parameters ({self.args[0].reason})"


class Model:
    """A log likelihood with priors: any Python function of a parameter vector, or a DSGE model from `rise`.

    Models are values: `set` and `solve` return new ones. Only `surrogate`, the latest emulator of the log
    posterior, changes in place.
    """

    @accepts_pairs
    def __init__(
        self,
        log_likelihood: Callable[[Array], float],
        priors: Any = None,
        *,
        prior_trunc: float = PRIOR_TRUNC,
    ) -> None:
        if not callable(log_likelihood):
            raise TypeError("Model takes a function of the parameter vector; load a model file with rise(file)")
        self._function = log_likelihood
        self._economy: Economy | None = None
        self._prior_trunc = prior_trunc
        self._priors = None if priors is None else JointPrior(priors, prior_trunc)
        self.surrogate: surrogates.Surrogate | None = None
        self._estimation: Estimation | None = None

    @classmethod
    @accepts_pairs
    def from_surrogate(
        cls, surrogate: surrogates.Curves, data: Any, noise: Any, *, error: str = "local", priors: Any = None
    ) -> "Model":
        """The inverse problem `data` = simulator(x) + normal noise, with `surrogate` for the simulator.

        `noise` is an sd, one for each output, or a covariance matrix. The surrogate's own error is added to it:
        its "local" covariance, its "global" one, or "none". `priors` default to the surrogate's.
        """
        likelihood = inversion.SurrogateLikelihood(surrogate, data, noise, error)
        given = surrogate.priors if priors is None else priors
        return cls(likelihood, as_prior(surrogate.priors.lb, surrogate.priors.ub, given, surrogate.names))

    @classmethod
    @accepts_pairs
    def from_file(cls, file: "ModelFile", **options: Any) -> "Model":
        """Load a RISE (.rs, .rz, .dsge) or Dynare (.mod) file, then `set` the options."""
        from rise_py.dsge.economy import Economy

        model = cls.__new__(cls)
        model._economy = Economy.from_file(file)
        spec = model._economy.spec
        model._prior_trunc = spec.options.get("prior_trunc", PRIOR_TRUNC)
        model._priors = None
        own_priors = {"priors": spec.priors} if spec.priors and "estim_priors" not in options else {}
        return model.set(**own_priors | options)

    @accepts_pairs
    def set(self, **options: Any) -> "Model":
        """A new model with other `priors`, `parameters`, `data` or settings; see docs/models.md."""
        check_option_names("set", options, self._option_names())
        if "priors" in options and "estim_priors" in options:
            raise TypeError("priors and estim_priors are one option; give it once")
        model = copy.copy(self)
        model.surrogate = model._estimation = None
        for cached in ("_likelihood", "_solution"):
            model.__dict__.pop(cached, None)

        priors = options.pop("priors", options.pop("estim_priors", None))
        model._prior_trunc = options.pop("prior_trunc", self._prior_trunc)
        if priors is not None or (self._priors and model._prior_trunc != self._prior_trunc):
            model._priors = JointPrior(self._priors if priors is None else priors, model._prior_trunc)
        if self._economy is not None:
            if priors is not None:
                self._economy.check_varied(model.names)
            model._economy = self._economy.set(**options)
        return model

    def _option_names(self) -> list[str]:
        if self._economy is None:
            return _PRIOR_OPTIONS
        from rise_py.dsge.economy import OPTION_NAMES

        return [*_PRIOR_OPTIONS, *OPTION_NAMES]

    @property
    def priors(self) -> JointPrior:
        if self._priors is None:
            raise ValueError(
                "the model has no priors; give them with set(priors={'rho': (0.7, 0.5, 0.2, 'beta'), ...})"
                + (" or in its file" if self._economy else "")
            )
        return self._priors

    @property
    def names(self) -> list[str]:
        """The estimated parameters, in vector order."""
        return [] if self._priors is None else list(self._priors.names)

    def _starts(self) -> dict[str, float]:
        return {} if self._priors is None else dict(zip(self.names, self._priors.start.tolist()))

    def _dsge(self, what: str) -> "Economy":
        if self._economy is None:
            raise TypeError(f"{what} needs a model from a file; this one wraps a Python function")
        return self._economy

    @cached_property
    def _solution(self) -> "Solution | Failure":
        return self._dsge("solving").solve(self._starts())

    def _solved(self) -> "Solution":
        if isinstance(self._solution, Failure):
            raise SolveError(self._solution)
        return self._solution

    @accepts_pairs
    def solve(self, *, nargout: int = 1, **options: Any) -> Any:
        """The model, solved at first order. Failure raises `SolveError`, or with `nargout=2` gives a retcode."""
        model = self.set(**options) if options else copy.copy(self)
        if check_nargout(nargout, 2) == 2:
            return model, retcode_of(model._solution)
        model._solved()
        return model

    def get(self, key: str) -> Any:
        """A fact about the model, such as "sstate", "parameters" or a parameter's name; see docs/models.md."""
        facts: dict[str, Callable[[], Any]] = {
            "priors": lambda: self.priors,
            "mode": lambda: dict(zip(self.names, self.estimation.mode.tolist())),
            "start": lambda: dict(zip(self.priors, self.priors.start.tolist())),
            "prior_mean": lambda: {name: marginal.mean for name, marginal in self.priors.items()},
        }
        if (economy := self._economy) is not None:
            spec = economy.spec
            facts |= {
                "parameters": self._parameters,
                "sstate": lambda: self._solved().steady_state,
                "solution": lambda: self._solved().table,
                "definitions": lambda: self._solved().definitions,
                "endo_list": spec.variables.copy,
                "exo_list": spec.shocks.copy,
                "obs_list": spec.observables.copy,
                "par_list": lambda: list(spec.parameters),
                "tex": spec.descriptions.copy,
                "data": lambda: None if economy.data is None else economy.data.copy(),
            }
            if key not in facts and key in spec.parameters:
                return self._parameters()[key]
        if key not in facts:
            known = [*facts, *(economy.parameters if economy else ())]
            raise ValueError(f"get does not know {key!r}; {suggest(key, known)}")
        return facts[key]()

    def _parameters(self) -> dict[str, float]:
        solution = self.__dict__.get("_solution")
        if solution is not None and not isinstance(solution, Failure):
            return solution.parameters
        return self._dsge("a calibration").calibration(self._starts())

    @cached_property
    def _likelihood(self) -> Callable[[Array], float]:
        if self._economy is not None:
            return self._economy.likelihood(self.names, self._starts())
        return partial(_call_on_copy, self._function)

    def _kernel(self, point: Array) -> tuple[float, float, float]:
        log_prior, inside = self.priors.assess(point)
        log_lik = self._likelihood(point) if inside else _OUT_OF_BOUNDS
        return log_lik if isinstance(log_lik, Failure) else log_lik + log_prior, log_lik, log_prior

    def _log_posterior(self, x: Any) -> float:
        return self._kernel(self._one_point(x))[0]

    def _one_point(self, x: Any) -> Array:
        point = as_points(x, self.priors.names)
        if point.size != point.shape[-1]:
            raise ValueError(f"this call takes one point, not {len(point)}")
        return point if point.ndim == 1 else point[0]

    @accepts_pairs
    def log_posterior_kernel(self, x: Any = None, *, nargout: int = 3) -> Any:
        """(log_post, log_lik, log_prior) at `x`, or at the priors' starts. A matrix gives a value for each row.

        Where the model fails or `x` breaks a bound, the first two are a `Failure`: -inf, with a cause.
        With `nargout` up to 6 there follow each period's log likelihood, the retcode, and the model at `x`.
        """
        points = self.priors.start if x is None else as_points(x, self.priors.names)
        if points.ndim == 1:
            kernel = Kernel(*self._kernel(points))
        else:
            kernel = Kernel(*np.array([self._kernel(row) for row in points]).reshape(-1, 3).T)
        if nargout == 3:
            return kernel
        if check_nargout(nargout, 6) < 3:
            return first_outputs(kernel, nargout)
        point = self._one_point(points)
        increments = getattr(self._likelihood, "increments", lambda point: None)(point)
        outputs: list[Any] = [*kernel, increments, retcode_of(kernel.log_post), self]
        if nargout == 6 and self._economy is not None:
            outputs[5] = self.set()
            outputs[5]._economy = self._economy.at(dict(zip(self.names, point.tolist())))
        return first_outputs(outputs, nargout)

    def log_likelihood(self, x: Any = None) -> float:
        """The log likelihood at one point, whatever the priors' bounds; without `x`, at the calibration."""
        if x is None and self._economy is not None:
            return self._economy.likelihood([], self._starts())(np.empty(0))
        return self._likelihood(self.priors.start if x is None else self._one_point(x))

    def log_prior_density(self, x: Any) -> Any:
        """The log prior at a point or at each row; -inf outside the bounds."""
        return self.priors.logpdf(x)

    def _objective(self, x: Any) -> float:
        return -attempt(self._log_posterior, self._one_point(x))

    @accepts_pairs
    def pull_objective(self, *, nargout: int = 3, **options: Any) -> Any:
        """(ff, lb, ub), where ff is minus the log posterior, and +inf where the model fails.

        With `nargout=5` there follow the mode and its covariance or, before `estimate`, the priors' starts and
        variances.
        """
        model = self.set(**options) if options else self
        priors = model.priors
        model._likelihood  # noqa: B018 (missing data or parameters are errors now, not failures later)
        found = model._estimation
        outputs = [model._objective, priors.lb, priors.ub, priors.start if found is None else found.mode]
        if check_nargout(nargout, 5) == 5:
            outputs.append(found.vcov.copy() if found else np.diag([marginal.sd**2 for marginal in priors.values()]))
        return first_outputs(outputs, nargout)

    @property
    def estimation(self) -> Estimation:
        if self._estimation is None:
            raise ValueError("this model is not estimated; estimate returns a new one, so write m = m.estimate()")
        return self._estimation

    @accepts_pairs
    def estimate(
        self,
        *,
        estim_parallel: int | None = None,
        estim_max_trials: int = 500,
        progress: bool = True,
        rng: Seed = 0,
        **options: Any,
    ) -> "Model":
        """The model at its posterior mode, found from `estim_parallel` starts. Its `estimation` has the results."""
        check_option_names("estimate", options, [*self._option_names(), "estim_parallel", "estim_max_trials", "rng"])
        model = self.set(**options) if options else self
        priors = model.priors
        model._likelihood  # noqa: B018 (as in pull_objective)
        found = estimate_mode(model._log_posterior, priors, estim_parallel, estim_max_trials, progress, rng)
        estimated = copy.copy(model)
        if model._economy is not None:
            estimated._economy = model._economy.at(dict(zip(priors, found.mode.tolist())))
            estimated.__dict__.pop("_solution", None)
        estimated._estimation = found
        return estimated

    def print_estimation_results(self) -> None:
        print(self.estimation)

    @accepts_pairs
    def sample(self, N: int = 2000, *, progress: bool = True, rng: Seed = None, **options: Any) -> samplers.Chains:
        """`N` exact posterior draws in each of four chains, with no tuning; see docs/sampling.md for the options."""
        priors, found = self.priors, self._estimation
        self._likelihood  # noqa: B018 (as in pull_objective)
        defaults: dict[str, Any] = {} if found is None else {"starts": 1}
        if self._economy is not None:
            defaults["cost"] = self._economy.seconds_per_evaluation()
        starts = priors.start if found is None else found.modes
        sampler = samplers.automatic(
            self._log_posterior, starts, priors.lb, priors.ub, defaults | options, N=N, priors=priors
        )
        return sampler.sample(progress=progress, rng=rng)

    @accepts_pairs
    def emulate(self, *, target: Any = None, nargout: int = 1, **options: Any) -> Any:
        """Fit an emulator of the log posterior over the prior. It unpacks as `s, design`.

        `target` is another function of the parameter vector to emulate, or "log_likelihood". The options are
        those of `rise_py.engine.surrogates.emulate_function`; see docs/emulators.md.
        """
        check_option_names("emulate", options, [*surrogates.EMULATE_OPTIONS, "target", "nargout"])
        check_nargout(nargout, 2)
        surrogate = surrogates.emulate_function(self._target(target), self.priors, **options)
        if target is None or target == "log_posterior":
            self.surrogate = surrogate
        return first_outputs((surrogate, surrogate.design), nargout)

    def _target(self, target: Any) -> Callable[[Array], Any]:
        if callable(target):
            return target
        named = {"log_posterior": self._log_posterior, "log_likelihood": self.log_likelihood}
        if target is not None and not (isinstance(target, str) and target in named):
            raise ValueError(f"target must be a function of the parameter vector; or {suggest(target, named)}")
        self.priors, self._likelihood  # noqa: B018 (as in pull_objective)
        return named[target or "log_posterior"]

    @accepts_pairs
    def sensitivity(self, *, target: Any = None, **options: Any) -> views.Sensitivity:
        """Sobol' indices, HDMR and Monte Carlo filtering of the log posterior or of `target`, from one design.

        It takes `emulate`'s options, with method="auto" as the default; see docs/sensitivity.md.
        """
        function, posterior = self._target(target), None
        if target is None or isinstance(target, str):
            implied = getattr(self._likelihood, "implied_moments", None)
            posterior = views.Posterior(target != "log_likelihood", self.priors, implied, self._estimation)
        return views.analyse(function, self.priors, posterior, **options)

    @accepts_pairs
    def morris(self, *, target: Any = None, **options: Any) -> views.Screening:
        """Morris's screening on the true log posterior or `target`, under the priors."""
        return views.morris(self._target(target), self.priors, **options)

    @accepts_pairs
    def saltelli(self, *, target: Any = None, **options: Any) -> surrogates.SobolIndices:
        """Sobol' indices of the true log posterior or `target` by Saltelli's estimator, under the priors."""
        return views.saltelli(self._target(target), self.priors, **options)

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

    def __repr__(self) -> str:
        if self._economy is None:
            head = f"Model of the function {getattr(self._function, '__name__', type(self._function).__name__)}"
        else:
            head = self._economy.describe()
        return f"{head}\n{self._priors or 'No priors'}"


def _call_on_copy(function: Callable[[Array], float], x: Array) -> float:
    return as_outcome(function(x.copy()))
