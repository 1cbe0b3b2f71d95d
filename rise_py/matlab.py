"""The function form of each method, and RISE's dotted paths, so that MATLAB scripts translate line by line."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from rise_py.engine import samplers, surrogates
from rise_py.engine import sensitivity as views
from rise_py.model import Model

if TYPE_CHECKING:
    from rise_py.dsge.language import ModelFile


def _function_form(name: str, owner: type, first_argument: str) -> Callable[..., Any]:
    def function(subject: Any, /, *args: Any, **options: Any) -> Any:
        method = getattr(subject, name, None)
        if method is None:
            raise TypeError(f"the first argument of {name} must be {first_argument}; got {type(subject).__name__}")
        return method(*args, **options)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = getattr(owner, name).__doc__
    return function


set = _function_form("set", Model, "a model")
get = _function_form("get", Model, "a model")
solve = _function_form("solve", Model, "a model")
log_posterior_kernel = _function_form("log_posterior_kernel", Model, "a model")
log_prior_density = _function_form("log_prior_density", Model, "a model")
pull_objective = _function_form("pull_objective", Model, "a model")
emulate = _function_form("emulate", Model, "a model; wrap a function as Model(f, priors=...)")
estimate = _function_form("estimate", Model, "a model")
sensitivity = _function_form("sensitivity", Model, "a model; wrap a function as Model(f, priors=...)")
morris = _function_form("morris", Model, "a model")
saltelli = _function_form("saltelli", Model, "a model")
print_estimation_results = _function_form("print_estimation_results", Model, "a model")
metamodel = _function_form("metamodel", views.hdmr, "an hdmr")
plot_fit = _function_form("plot_fit", views.hdmr, "an hdmr")
first_order_effect = _function_form("first_order_effect", views.hdmr, "an hdmr")
cdf_plot = _function_form("cdf_plot", views.mcf, "an mcf")
correlation_patterns_plot = _function_form("correlation_patterns_plot", views.mcf, "an mcf")
sample = _function_form("sample", samplers.Sampler, "a sampler or a model")
fit = _function_form("fit", surrogates.Surrogate, "a surrogate")
predict = _function_form("predict", surrogates.Surrogate, "a surrogate or a model")
sobol = _function_form("sobol", surrogates.Surrogate, "a surrogate or a model")
refine = _function_form("refine", surrogates.Surrogate, "a surrogate or a model")
holdout_r2 = _function_form("holdout_r2", surrogates.Surrogate, "a surrogate")


invert = Model.from_surrogate


class _Rise:
    """`rise(file, ...)` loads a model, and `rise.engine...` are RISE's package paths."""

    engine = SimpleNamespace(
        surrogates=surrogates, samplers=samplers, sensitivity=views, estimation=SimpleNamespace(rsamplers=samplers)
    )

    def __call__(self, file: "ModelFile", *pairs: Any, **options: Any) -> Model:
        return Model.from_file(file, *pairs, **options)


rise = _Rise()
