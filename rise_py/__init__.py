"""Emulators and sensitivity analysis for DSGE models and other expensive functions."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rise_py.common.failure import Cause, Failure, decipher
    from rise_py.common.files import SavedFileError
    from rise_py.common.reports import RiseWarning
    from rise_py.dsge.data import read_data
    from rise_py.dsge.data.dates import date2obs, obs2date, pages2struct, ts
    from rise_py.dsge.specification import ModelFileError
    from rise_py.engine.evaluation import Interrupted, forget_target
    from rise_py.engine.saving import load, save
    from rise_py.examples import example
    from rise_py.matlab import *  # noqa: F403
    from rise_py.model import Model, SolveError
    from rise_py.model.exchange import read_design, write_design
    from rise_py.priors import JointPrior

# Each name is imported on first use, which keeps `import rise_py` quick.
_HOMES = {
    "common.failure": ["Cause", "Failure", "decipher"],
    "common.reports": ["RiseWarning"],
    "common.files": ["SavedFileError"],
    "dsge.data": ["read_data"],
    "dsge.data.dates": ["date2obs", "obs2date", "pages2struct", "ts"],
    "dsge.specification": ["ModelFileError"],
    "engine.evaluation": ["Interrupted", "forget_target"],
    "engine.saving": ["load", "save"],
    "examples": ["example"],
    "matlab": """
        rise invert set get solve log_posterior_kernel log_likelihood log_prior_density pull_objective estimate
        log_likelihood_gradient log_posterior_gradient identification mode_curvature reweight prior_sensitivity
        print_estimation_results morris saltelli print_solution irf simulate filter forecast variance_decomposition
        historical_decomposition theoretical_moments theoretical_autocovariances theoretical_autocorrelations target
        emulate sensitivity predict sobol refine fit holdout_r2 outside as_sklearn plot_errors plot_slices
        to_chaospy covariance plot_curve plot_by_output check_nesting missing_partners base difference interval
        ratio near_off only plot_difference metamodel plot_fit first_order_effect cdf kolmogorov_smirnov_test
        correlations cdf_plot correlation_patterns_plot scatter sample extend summary to_pandas to_arviz traceplot
        meanplot autocorrplot densplot priorplot scatterplot laplace laplace_mcmc mhm importance is_ bridge cj plot
        to_csv to_latex doe compare
    """.split(),
    "model": ["Model", "SolveError"],
    "model.exchange": ["read_design", "write_design"],
    "priors": ["JointPrior"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
# A star import leaves Python's `set` and `filter` alone, and matplotlib's `plot` and `scatter`.
__all__ = [name for name in _HOME_OF if name not in ("set", "filter", "plot", "scatter")]


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'rise_py' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"rise_py.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(_HOME_OF)
