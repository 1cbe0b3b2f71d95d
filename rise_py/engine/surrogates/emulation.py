"""From a function and a prior to a fitted surrogate: draw a design, evaluate it, fit."""

import inspect
import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rise_py.common.options import accepts_pairs, check_choice, check_option_names, flag, whole_number
from rise_py.common.types import Seed
from rise_py.engine.evaluation import PENALTIES, Design, DesignError, Target, evaluate, seed_for
from rise_py.engine.surrogates.chaos import pce
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.curves import COMPRESSION_OPTIONS
from rise_py.engine.surrogates.designs import doe
from rise_py.engine.surrogates.diagnostics import choose_by_validation
from rise_py.engine.surrogates.gaussian.emulator import gp
from rise_py.engine.surrogates.nested.emulator import hierarchical
from rise_py.engine.surrogates.nested.runs import sizes_for
from rise_py.priors import JointPrior, as_prior

SETTINGS = {"pce": ("order", "qnorm"), "gp": ("kernel", "trend", "warp", "restarts")}
_NESTING = ("switches", "extra", "exponents")
_NESTED_DESIGN = ("base", "extended", "interactions", "near", "check_nesting")
# For method="auto": the most points that the default design gives to a full quadratic.
_LARGEST_AUTO_DESIGN = 1000
# With Q2 below this and Spearman above it, a few extreme values decide the squared error, and ranks tell more.
_TELLING = 0.5


@accepts_pairs
def emulate_function(
    target: Target,
    priors: Any,
    *,
    method: str = "pce",
    nsamples: int | None = None,
    oversampling: float = 3.0,
    scheme: str | None = None,
    use_priors: bool = True,
    design: Design | None = None,
    penalty: Any = PENALTIES,
    progress: bool = True,
    use_parallel: bool | None = None,
    n_jobs: int | None = None,
    store: Any = None,
    timeout: float | None = None,
    rng: Seed = None,
    **settings: Any,
) -> Surrogate:
    """A surrogate of `target` over `priors`, or over their bounds if `use_priors` is false.

    `method` is "pce", "gp", "auto" for whichever validates best, or "hierarchical"; `settings` go to that family.
    Given an evaluated `design`, this refits it and calls nothing. Values equal to a `penalty` count as failures.
    `use_parallel`, `n_jobs`, `store` and `timeout` say how the design is run, as in `evaluate`.
    """
    check_option_names("emulate", settings, EMULATE_OPTIONS)
    asked = {"use_parallel": use_parallel, "n_jobs": n_jobs, "store": store, "timeout": timeout}
    running: dict[str, Any] = {key: value for key, value in asked.items() if value is not None}
    prior = as_prior(None, None, priors)
    prior = prior if flag("use_priors", use_priors) else prior.flattened()
    compression = {key: settings.pop(key) for key in COMPRESSION_OPTIONS if key in settings}
    layout = {key: settings.pop(key) for key in _NESTED_DESIGN if key in settings and method == "hierarchical"}
    families = candidates(method, prior, settings)
    if design is None:
        rng = seed_for(store, rng)
        _check_oversampling(oversampling)
        if isinstance(family := families[0], hierarchical):
            checks = flag("check_nesting", layout.pop("check_nesting", True))
            layout = sizes_for(family.structure, nsamples, oversampling, layout)
            X = family.doe(scheme="sobol" if scheme is None else scheme, rng=rng, **layout)
            if checks:
                family.check_nesting(target, penalty=penalty, **running)
        else:
            n = _design_size(families, nsamples, oversampling)
            X = doe(n=n, priors=prior, scheme="latin_hypercube" if scheme is None else scheme, rng=rng)
        curves = method != "hierarchical"
        design = evaluate(target, X, prior, penalty=penalty, progress=progress, curves=curves, **running)
    elif not isinstance(design, Design):
        raise TypeError("design must come from an earlier emulate; for your own points use fit(pce(...), X, y)")
    return best_of(
        fit_each([family.for_outputs_of(design, compression) for family in families], design)
    ).with_warnings()


EMULATE_OPTIONS = [
    *list(inspect.signature(emulate_function).parameters)[2:-1],
    *SETTINGS["pce"],
    *SETTINGS["gp"],
    *_NESTING,
    *_NESTED_DESIGN,
    *COMPRESSION_OPTIONS,
]


def candidates(method: str, prior: JointPrior, settings: dict[str, Any]) -> list[Surrogate]:
    """The unfitted surrogates that `method` stands for."""
    owners = SETTINGS | {"hierarchical": (*_NESTING, *_NESTED_DESIGN, *SETTINGS["gp"])}
    check_choice("method", method, [*owners, "auto"])
    own: dict[str, Any] = {
        family: {key: settings[key] for key in keys if key in settings} for family, keys in owners.items()
    }
    for key in settings.keys() - (own["pce"] | own["gp"] if method == "auto" else own[method]).keys():
        other = next(family for family in own if key in own[family])
        raise TypeError(f"{key} is an option of method={other!r}, not of method={method!r}")
    if method != "auto":
        return [{"pce": pce, "gp": gp, "hierarchical": hierarchical}[method](priors=prior, **own[method])]
    families = [gp(priors=prior, **own["gp"]), pce(priors=prior, **own["pce"] | {"order": "auto"})]
    if "order" in settings or len(prior) < 100:
        families.append(pce(priors=prior, **own["pce"]))
    return families


def _check_oversampling(oversampling: float) -> None:
    if not (isinstance(oversampling, numbers.Real) and 1 <= oversampling < math.inf):
        raise ValueError(f"oversampling is the number of points for each term, at least 1; got {oversampling!r}")


def _design_size(families: Sequence[Surrogate], nsamples: int | None, oversampling: float) -> int:
    first, *others = (family.design_size(oversampling) for family in families)
    default = max(first, *(min(size, _LARGEST_AUTO_DESIGN) for size in others), 0)
    n = default if nsamples is None else whole_number("nsamples", nsamples, 1)
    refusals = []
    for family in families:
        try:
            family.check_size(n)
            return n
        except ValueError as error:
            refusals.append(error)
    raise refusals[0]


def fit_each(families: Sequence[Surrogate], design: Design) -> list[Surrogate]:
    """Those of `families` that the design can fit, fitted."""
    fits, refusals = [], []
    for family in families:
        try:
            fits.append(family.fit_quietly(design))
        except DesignError as error:
            refusals.append(error)
    if not fits:
        raise refusals[0]
    return fits


def best_of(fits: Sequence[Surrogate]) -> Surrogate:
    """The fit that validates best, with diagnostics that allow for the choice."""
    checked = [fit.diagnostics for fit in fits]
    if len(fits) == 1:
        return fits[0]
    if checked[0].y.ndim == 2:
        return min(fits, key=lambda fit: fit.diagnostics.rmse)
    ranks = np.nan_to_num([diagnostics.spearman for diagnostics in checked])
    if ranks.max() > _TELLING and not any(diagnostics.Q2 > _TELLING for diagnostics in checked):
        return fits[int(ranks.argmax())]
    best, held_out = choose_by_validation(checked[0].y, [each.held_out for each in checked], checked[0].weights)
    return fits[best].with_diagnostics(replace(checked[best], held_out=held_out))
