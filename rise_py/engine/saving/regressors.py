"""scikit-learn's regressors in saved files, without pickle.

A network is saved as its weights, since its training would not repeat on another machine. Any other is saved as
its settings and its data, and is fitted again.
"""

import functools
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from rise_py.common.reports import warn
from rise_py.common.types import Array
from rise_py.engine.saving.kinds import Fields, Kind
from rise_py.engine.saving.surrogates import family
from rise_py.engine.surrogates.regressors import Fits, regressor

_ACTIVATIONS = {"identity": np.positive, "tanh": np.tanh, "logistic": special.expit, "relu": lambda z: z * (z > 0)}


@functools.cache
def _classes() -> dict[str, Any]:
    """All that a file may name."""
    from sklearn import utils
    from sklearn.gaussian_process import kernels

    of_kernels = {name: c for name, c in vars(kernels).items() if inspect.isclass(c) and issubclass(c, kernels.Kernel)}
    return dict(utils.all_estimators()) | of_kernels


def _write_setting(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return {"tuple" if isinstance(value, tuple) else "list": [_write_setting(item) for item in value]}
    if value is None or isinstance(value, int | float | str | np.generic | np.ndarray):
        return value
    name = getattr(value, "__name__", type(value).__name__)
    if _classes().get(name) is not type(value):
        raise TypeError(
            f"this regressor uses {name}, which is not one of scikit-learn's estimators, and a file holds no code; "
            "save s.design, and fit it again after loading"
        )
    blank, given = inspect.signature(type(value)).parameters, _classes()[name].get_params(value, deep=False)
    changed = {key: each for key, each in given.items() if repr(each) != repr(blank[key].default) and key != "memory"}
    return {"class": name, "settings": {key: _write_setting(each) for key, each in changed.items()}}


def _read_setting(saved: Any) -> Any:
    match saved:
        case {"tuple": items}:
            return tuple(map(_read_setting, items))
        case {"list": items}:
            return list(map(_read_setting, items))
        case {"class": name, "settings": settings}:
            # A pipeline's memory is a folder of pickles.
            return _classes()[name](**{key: _read_setting(each) for key, each in settings.items() if key != "memory"})
    return saved


@dataclass
class _Network:
    """The part of a fitted MLPRegressor that predicts."""

    activation: str
    coefs_: list[Array]
    intercepts_: list[Array]
    out_activation_ = "identity"

    def predict(self, T: Array) -> Array:
        for weights, offsets in zip(self.coefs_[:-1], self.intercepts_):
            T = _ACTIVATIONS[self.activation](T @ weights + offsets)
        return T @ self.coefs_[-1] + self.intercepts_[-1]


def _write_fits(fits: Fits) -> Fields:
    fields = {"estimator": _write_setting(fits.estimator), "T": fits.T, "Y": fits.Y, "fitted": fits.predict(fits.T)}
    is_network = getattr(fits.models[0], "out_activation_", None) == "identity"
    networks = [
        {"activation": model.activation, "weights": model.coefs_, "offsets": model.intercepts_}
        for model in (fits.models if is_network else ())
    ]
    return fields | {"networks": networks}


def _read_fits(saved: Fields) -> Fits:
    networks = [_Network(each["activation"], each["weights"], each["offsets"]) for each in saved["networks"]]
    fits = Fits(_read_setting(saved["estimator"]), saved["T"], saved["Y"], networks)
    if (gap := np.abs(fits.predict(fits.T) - saved["fitted"]).max()) > 1e-6 * np.ptp(fits.Y):
        warn(f"this scikit-learn fits the saved regressor differently: predictions have moved by up to {gap:.3g}")
    return fits


def _read_regressor(s: regressor, saved: Fields) -> None:
    s._fits, s._column = saved["fits"], saved["column"]


KINDS = [
    Kind("regression", Fits, _write_fits, _read_fits),
    family(
        "regressor",
        regressor,
        lambda s: {"estimator": _write_setting(s.settings["estimator"])},
        lambda settings, priors: regressor(_read_setting(settings["estimator"]), priors=priors),
        lambda s: {"fits": s._fits, "column": s._column},
        _read_regressor,
    ),
]
