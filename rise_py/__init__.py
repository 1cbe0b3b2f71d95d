"""Emulators and sensitivity analysis for DSGE models and other expensive functions."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rise_py.common.failure import Cause, Failure, decipher
    from rise_py.common.files import SavedFileError
    from rise_py.common.reports import RiseWarning
    from rise_py.dsge.data.dates import ts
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
    "dsge.data.dates": ["ts"],
    "dsge.specification": ["ModelFileError"],
    "engine.evaluation": ["Interrupted", "forget_target"],
    "engine.saving": ["load", "save"],
    "examples": ["example"],
    "matlab": [
        *("rise", "get", "solve", "log_posterior_kernel", "log_prior_density", "pull_objective"),
        *("emulate", "fit", "predict", "sobol", "holdout_r2", "refine"),
        *("estimate", "print_estimation_results", "sample", "sensitivity", "morris", "saltelli", "invert"),
        *("metamodel", "plot_fit", "first_order_effect", "cdf_plot", "correlation_patterns_plot"),
    ],
    "model": ["Model", "SolveError"],
    "model.exchange": ["read_design", "write_design"],
    "priors": ["JointPrior"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    # `set` is public but stays out of __all__, so that a star import leaves Python's own alone.
    home = "matlab" if name == "set" else next((home for home, names in _HOMES.items() if name in names), None)
    if home is None:
        raise AttributeError(f"module 'rise_py' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"rise_py.{home}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "set"]
