"""The options of Dynare's commands, and what they mean for the solution and the likelihood."""

import re
from typing import Any, NamedTuple

from lark import Token

from rise_py.common.options import suggest
from rise_py.dsge.language.dynare.script import Statement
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
_FLAGS = {"logdata": "logdata", "diffuse_filter": "kf_diffuse"}
_DIFFUSE = {"kf_diffuse": True}
_ALLOWED_VALUES: dict[str, dict[int, dict[str, Any]]] = {
    "order": {1: {}},
    "lik_init": {1: {}, 2: {"kf_init_variance": 10.0}, 3: _DIFFUSE},
    "kalman_algo": {0: {}, 1: {}, 2: {}, 3: _DIFFUSE, 4: _DIFFUSE},
}

# Options of the optimiser, the sampler, the output and Dynare's own numerical methods.
_WITHOUT_EFFECT = re.compile(
    r"""(mh|mode|posterior|irf|filter|smoothed|lyapunov|dr|sylvester|consider|tarb|load|plot|graph)_\w+
    | optim | tex | nograph | graph | nodisplay | nodiagnostic | noprint | print | silent_optimizer | irf
    | bayesian_irf | relative_irf | moments_varendo | conditional_variance_decomposition | forecast | smoother
    | filtered_vars | selected_variables_only | contemporaneous_correlation | sub_draws | conf_sig | ar | dr
    | geweke_interval | taper_steps | raftery_lewis_\w+ | brooks_gelman_plotrows | mcmc_jumping_covariance
    | no_posterior_kernel_density | cova_compute | analytic_derivation(_mode)? | huge_number | solve_algo
    | fast_kalman_filter | kalman_tol | diffuse_kalman_tol | riccati_tol | qz_zero_threshold | lyapunov
    | sylvester | aim_solver | k_order_solver | use_univariate_filters_if_singularity_is_detected | dirname
    | rescale_prediction_error_covariance | use_penalized_objective_for_hessian | additional_optimizer_steps
    | keep_kalman_algo_if_singularity_is_detected | updated_covariance | smoother_redux | constant
    | parameter_set | noconstant | nocorr | nofunctions | nomoments | nodecomposition | hp_filter
    | periods | replic | drop | pruning
    | number_of_particles | resampling(_\w+)? | proposal_approximation | distribution_approximation | cpf_weights
    | particle_filter_options | nonlinear_filter_initialization | mcmc_\w+ | no_init_estimation_check_first_obs""",
    re.VERBOSE,
)


class Option(NamedTuple):
    text: str
    position: int


def option_texts(options: Node | None) -> dict[str, Option]:
    """The options in brackets, by their lower-case names."""
    texts = {}
    for name, *setting in (option.children for option in options.children) if options else ():
        words = ((part[1:-1] if part[0] in "'\"" else part) if isinstance(part, str) else "[...]" for part in setting)
        texts[name.lower()] = Option("".join(words), position(name))
    return texts


class Command(NamedTuple):
    source: Source
    statement: Statement
    options: dict[str, Option]
    names: list[Token]

    def allow(self, *allowed: str) -> None:
        for name, option in self.options.items():
            if name not in allowed:
                raise self.source.unsupported(option.position, f"the option {name!r} of {self.statement.word}")

    def number(self, name: str) -> float:
        text, where = self.options[name]
        if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eEdD][+-]?\d{1,2})?", text[:40]) or len(text) > 40:
            raise self.source.error(where, f"the option {name} takes one number; got {text!r}")
        return float(text.lower().replace("d", "e"))


def solution_options(command: Command) -> dict[str, Any]:
    """The model options that `stoch_simul` or `check` sets."""
    if "partial_information" in command.options:
        raise command.source.unsupported(command.options["partial_information"].position, "partial_information")
    return {"stability_criterion": command.number("qz_criterium")} if "qz_criterium" in command.options else {}


def estimation_options(command: Command) -> dict[str, Any]:
    """The model options that an `estimation` command sets. One that we cannot honour is refused."""
    options: dict[str, Any] = {}
    for name, (text, where) in command.options.items():
        if name in _NUMBERS:
            options[_NUMBERS[name]] = command.number(name)
        elif name in _ALLOWED_VALUES:
            if command.number(name) not in _ALLOWED_VALUES[name]:
                allowed = " or ".join(map(str, _ALLOWED_VALUES[name]))
                raise command.source.unsupported(where, f"estimation with {name}={text}", f"use {allowed}")
            options |= _ALLOWED_VALUES[name][int(command.number(name))]
        elif name in _FLAGS:
            options[_FLAGS[name]] = True
        elif name in ("xls_sheet", "xls_range"):
            options[name] = text
        elif name not in ("loglinear", "datafile") and not _WITHOUT_EFFECT.fullmatch(name):
            hint = suggest(name, [*_NUMBERS, *_ALLOWED_VALUES, *_FLAGS, "loglinear", "datafile"])
            raise command.source.unsupported(where, f"the estimation option {name!r}", hint)
    if "kf_diffuse" in options and "kf_init_variance" in options:
        raise command.source.error(command.statement.start, "lik_init=2 and a diffuse filter exclude each other")
    return options
