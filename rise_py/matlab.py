"""The function form of each method, and RISE's dotted paths, so that MATLAB scripts translate line by line."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from rise_py.common.options import gather_options
from rise_py.common.reports import Report
from rise_py.engine import samplers, surrogates
from rise_py.engine import sensitivity as views
from rise_py.model import Model

if TYPE_CHECKING:
    from rise_py.dsge.language import ModelFile


def _function_form(name: str, owner: type, first_argument: str) -> Callable[..., Any]:
    def function(subject: Any, /, *args: Any, **options: Any) -> Any:
        method = getattr(subject, name, None)
        if not callable(method):
            raise TypeError(f"the first argument of {name} must be {first_argument}; got {type(subject).__name__}")
        return method(*args, **options)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = getattr(owner, name).__doc__
    return function


def _of_model_or_function(name: str) -> Callable[..., Any]:
    """A plain function with `priors` is the target itself. As a model's likelihood it would gain the log prior."""
    of_model = _function_form(name, Model, "a model, or a function with priors=")

    @functools.wraps(of_model)
    def function(subject: Any, /, *args: Any, **options: Any) -> Any:
        if not callable(subject):
            return of_model(subject, *args, **options)
        options = gather_options(args, options)
        if "priors" not in options:
            raise TypeError(f"{name} of a function needs its inputs' ranges, as in priors={{'a': (0.5, 0, 1)}}")
        return of_model(Model(subject, options.pop("priors")), target=subject, **options)

    return function


set = _function_form("set", Model, "a model")
get = _function_form("get", Model, "a model")
solve = _function_form("solve", Model, "a model")
log_posterior_kernel = _function_form("log_posterior_kernel", Model, "a model")
log_likelihood = _function_form("log_likelihood", Model, "a model")
log_likelihood_gradient = _function_form("log_likelihood_gradient", Model, "a model")
log_posterior_gradient = _function_form("log_posterior_gradient", Model, "a model")
log_prior_density = _function_form("log_prior_density", Model, "a model")
pull_objective = _function_form("pull_objective", Model, "a model")
estimate = _function_form("estimate", Model, "a model")
print_estimation_results = _function_form("print_estimation_results", Model, "a model")
mode_curvature = _function_form("mode_curvature", Model, "a model")
print_solution = _function_form("print_solution", Model, "a model")
irf = _function_form("irf", Model, "a model")
simulate = _function_form("simulate", Model, "a model")
filter = _function_form("filter", Model, "a model")
forecast = _function_form("forecast", Model, "a model")
variance_decomposition = _function_form("variance_decomposition", Model, "a model")
historical_decomposition = _function_form("historical_decomposition", Model, "a model")
theoretical_moments = _function_form("theoretical_moments", Model, "a model")
theoretical_autocovariances = _function_form("theoretical_autocovariances", Model, "a model")
theoretical_autocorrelations = _function_form("theoretical_autocorrelations", Model, "a model")
identification = _function_form("identification", Model, "a model")
target = _function_form("target", Model, "a model")

emulate = _of_model_or_function("emulate")
sensitivity = _of_model_or_function("sensitivity")
morris = _of_model_or_function("morris")
saltelli = _of_model_or_function("saltelli")

predict = _function_form("predict", surrogates.Surrogate, "a surrogate or a model")
sobol = _function_form("sobol", surrogates.Surrogate, "a surrogate or a model")
refine = _function_form("refine", surrogates.Surrogate, "a surrogate or a model")

fit = _function_form("fit", surrogates.Surrogate, "a surrogate")
holdout_r2 = _function_form("holdout_r2", surrogates.Surrogate, "a surrogate")
outside = _function_form("outside", surrogates.Surrogate, "a surrogate")
as_sklearn = _function_form("as_sklearn", surrogates.Surrogate, "a surrogate")
plot_errors = _function_form("plot_errors", surrogates.Surrogate, "a surrogate")
plot_slices = _function_form("plot_slices", surrogates.Surrogate, "a surrogate")

to_chaospy = _function_form("to_chaospy", surrogates.pce, "a pce")

covariance = _function_form("covariance", surrogates.Curves, "a surrogate of curves")
plot_curve = _function_form("plot_curve", surrogates.Curves, "a surrogate of curves")

plot_by_output = _function_form("plot_by_output", surrogates.SobolIndices, "Sobol' indices")

check_nesting = _function_form("check_nesting", surrogates.hierarchical, "a hierarchical emulator")
missing_partners = _function_form("missing_partners", surrogates.hierarchical, "a hierarchical emulator")
base = _function_form("base", surrogates.hierarchical, "a hierarchical emulator")
difference = _function_form("difference", surrogates.hierarchical, "a hierarchical emulator")
interval = _function_form("interval", surrogates.hierarchical, "a hierarchical emulator")
ratio = _function_form("ratio", surrogates.hierarchical, "a hierarchical emulator")
near_off = _function_form("near_off", surrogates.hierarchical, "a hierarchical emulator")
only = _function_form("only", surrogates.hierarchical, "a hierarchical emulator")
plot_difference = _function_form("plot_difference", surrogates.hierarchical, "a hierarchical emulator")

metamodel = _function_form("metamodel", views.hdmr, "an hdmr")
plot_fit = _function_form("plot_fit", views.hdmr, "an hdmr")
first_order_effect = _function_form("first_order_effect", views.hdmr, "an hdmr")

cdf = _function_form("cdf", views.mcf, "an mcf")
kolmogorov_smirnov_test = _function_form("kolmogorov_smirnov_test", views.mcf, "an mcf")
correlations = _function_form("correlations", views.mcf, "an mcf")
cdf_plot = _function_form("cdf_plot", views.mcf, "an mcf")
correlation_patterns_plot = _function_form("correlation_patterns_plot", views.mcf, "an mcf")
scatter = _function_form("scatter", views.mcf, "an mcf")

sample = _function_form("sample", samplers.Sampler, "a sampler or a model")

extend = _function_form("extend", samplers.Chains, "a sampler's results")
reweight = _function_form("reweight", samplers.Chains, "a sampler's results")
prior_sensitivity = _function_form("prior_sensitivity", samplers.Chains, "a sampler's results")

summary = _function_form("summary", samplers.mcmc, "an mcmc")
to_pandas = _function_form("to_pandas", samplers.mcmc, "an mcmc")
to_arviz = _function_form("to_arviz", samplers.mcmc, "an mcmc")
traceplot = _function_form("traceplot", samplers.mcmc, "an mcmc")
meanplot = _function_form("meanplot", samplers.mcmc, "an mcmc")
autocorrplot = _function_form("autocorrplot", samplers.mcmc, "an mcmc")
densplot = _function_form("densplot", samplers.mcmc, "an mcmc")
priorplot = _function_form("priorplot", samplers.mcmc, "an mcmc")
scatterplot = _function_form("scatterplot", samplers.mcmc, "an mcmc")

laplace = _function_form("laplace", samplers.mdd, "an mdd")
laplace_mcmc = _function_form("laplace_mcmc", samplers.mdd, "an mdd")
mhm = _function_form("mhm", samplers.mdd, "an mdd")
importance = _function_form("importance", samplers.mdd, "an mdd")
is_ = _function_form("is_", samplers.mdd, "an mdd")
bridge = _function_form("bridge", samplers.mdd, "an mdd")
cj = _function_form("cj", samplers.mdd, "an mdd")

to_csv = _function_form("to_csv", Report, "a result with a table")
to_latex = _function_form("to_latex", Report, "a result with a table")
plot = _function_form("plot", surrogates.Surrogate, "a result that has a picture")
plot.__doc__ = "The picture of a result, as a matplotlib figure."


def doe(*args: Any, **options: Any) -> Any:
    """A design: `doe(lb, ub, n)` over a box or priors, or `doe(h, ...)` for a hierarchical emulator."""
    return (surrogates.hierarchical.doe if _of_hierarchy(args) else surrogates.doe)(*args, **options)


def compare(*args: Any, **options: Any) -> Any:
    """Scores on held-out runs: `compare(train, held_out)` of the families, or `compare(h, ...)` of a hierarchy."""
    return (surrogates.hierarchical.compare if _of_hierarchy(args) else surrogates.compare)(*args, **options)


def _of_hierarchy(args: tuple[Any, ...]) -> bool:
    return bool(args) and isinstance(args[0], surrogates.hierarchical)


invert = Model.from_surrogate


class _Rise:
    """`rise(file, ...)` loads a model, and `rise.engine...` are RISE's package paths."""

    engine = SimpleNamespace(
        surrogates=surrogates, samplers=samplers, sensitivity=views, estimation=SimpleNamespace(rsamplers=samplers)
    )

    def __call__(self, file: "ModelFile", *pairs: Any, **options: Any) -> Model:
        return Model.from_file(file, *pairs, **options)


rise = _Rise()
