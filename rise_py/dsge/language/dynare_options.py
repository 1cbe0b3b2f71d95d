"""What the options of Dynare's `estimation` command mean for the likelihood."""

import re
from typing import Any

from rise_py.common.options import suggest
from rise_py.dsge.language.source import Source
from rise_py.dsge.language.syntax import Node, position

# Dynare's name -> ours, for options that pass straight through.
_NUMBERS = {
    "first_obs": "first_obs",
    "nobs": "nobs",
    "presample": "kf_presample",
    "prefilter": "data_demean",
    "prior_trunc": "prior_trunc",
    "qz_criterium": "stability_criterion",
}
_ALLOWED_VALUES = {"order": (1,), "lik_init": (1, 2), "kalman_algo": (0, 1, 2)}
_FLAGS = ("loglinear", "logdata", "datafile")

# Options of the optimiser, the sampler, the output and Dynare's own numerical methods.
_WITHOUT_EFFECT = re.compile(
    r"""(mh|mode|posterior|irf|filter|smoothed|lyapunov|dr|sylvester|consider|xls|tarb|load|plot|graph)_\w+
    | optim | tex | nograph | graph | nodisplay | nodiagnostic | noprint | print | silent_optimizer | irf
    | bayesian_irf | relative_irf | moments_varendo | conditional_variance_decomposition | forecast | smoother
    | filtered_vars | selected_variables_only | contemporaneous_correlation | sub_draws | conf_sig | ar | dr
    | geweke_interval | taper_steps | raftery_lewis_\w+ | brooks_gelman_plotrows | mcmc_jumping_covariance
    | no_posterior_kernel_density | cova_compute | analytic_derivation(_mode)? | huge_number | solve_algo
    | fast_kalman_filter | kalman_tol | diffuse_kalman_tol | riccati_tol | qz_zero_threshold | lyapunov
    | sylvester | aim_solver | k_order_solver | use_univariate_filters_if_singularity_is_detected | dirname
    | rescale_prediction_error_covariance | use_penalized_objective_for_hessian | additional_optimizer_steps
    | keep_kalman_algo_if_singularity_is_detected | updated_covariance | smoother_redux | constant""",
    re.VERBOSE,
)


def option_texts(options: Node | None) -> dict[str, tuple[str, int]]:
    """Each option's lower-case name -> its setting as text, and its position."""
    texts = {}
    for name, *setting in (option.children for option in options.children) if options else ():
        words = (str(part).strip("'\"") if isinstance(part, str) else "[...]" for part in setting)
        texts[name.lower()] = ("".join(words), position(name))
    return texts


def estimation_options(source: Source, given: dict[str, tuple[str, int]]) -> dict[str, Any]:
    """The model options that an `estimation` command sets. One that we cannot honour is refused."""
    options: dict[str, Any] = {}
    for name, (text, where) in given.items():
        if name in _FLAGS or _WITHOUT_EFFECT.fullmatch(name):
            continue
        if name not in _NUMBERS and name not in _ALLOWED_VALUES:
            hint = suggest(name, [*_NUMBERS, *_ALLOWED_VALUES, *_FLAGS])
            raise source.unsupported(where, f"the estimation option {name!r}", hint)
        try:
            value = float(text)
        except ValueError:
            raise source.error(where, f"the option {name} takes one number; got {text!r}") from None
        if name in _NUMBERS:
            options[_NUMBERS[name]] = value
        elif value not in _ALLOWED_VALUES[name]:
            allowed = " or ".join(map(str, _ALLOWED_VALUES[name]))
            raise source.unsupported(where, f"estimation with {name}={text}", f"use {allowed}")
        elif (name, value) == ("lik_init", 2):
            options["kf_init_variance"] = 10.0
    if "logdata" in given:
        options["logdata"] = True
    return options
