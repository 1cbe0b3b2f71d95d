"""Modes, sensitivity results and chains in saved files."""

import numpy as np

from rise_py.engine.evaluation import Density
from rise_py.engine.inversion import Coverage
from rise_py.engine.optimization import Estimation
from rise_py.engine.samplers.power_scaling import PriorSensitivity
from rise_py.engine.samplers.results import Chain, Chains, Continuation, Stats, no_target
from rise_py.engine.samplers.reweighting import Reweighted
from rise_py.engine.samplers.smc import Particles
from rise_py.engine.saving.kinds import Fields, Kind, plain
from rise_py.engine.sensitivity import Screening, Sensitivity, hdmr, mcf
from rise_py.engine.sensitivity.effects import strength_of
from rise_py.engine.sensitivity.identification import Identification
from rise_py.engine.surrogates import ActiveSubspace, Maximum, SobolIndices
from rise_py.engine.surrogates.decomposition import Shares
from rise_py.engine.surrogates.validation import Comparison

_OF_INDICES = (
    "names main total variance unexplained level notes main_by_output total_by_output scale over correlated".split()
)
_OF_IDENTIFICATION = "names strength verdicts confounded basis posterior likelihood effect".split()
_OF_SENSITIVITY = "surrogate sobol hdmr mcf groups identification".split()
_OF_PAIRS = "first second index low high".split()


def _write_indices(found: SobolIndices) -> Fields:
    """All that the emulator behind them would work out on demand is worked out now."""
    main, total = found._drawn
    pairs = None
    if "second_order" in vars(found) or (found._of_pairs is not None and len(found.names) > 1):
        pairs = {column: found.second_order[column].tolist() for column in _OF_PAIRS}
    shapley = None
    if found.has_shapley or "_shapley" in vars(found):
        shapley = {"effects": found._shapley.estimate, "draws": found._shapley_drawn}
    return {key: getattr(found, key) for key in _OF_INDICES} | {
        "shapley": shapley,
        "main_draws": main,
        "total_draws": total,
        "pairs": pairs,
    }


def _read_indices(saved: Fields) -> SobolIndices:
    import pandas as pd

    draws = np.hstack([saved["main_draws"], saved["total_draws"]])
    fields: Fields = {key: saved[key] for key in saved.keys() & _OF_INDICES} | {"notes": tuple(saved["notes"])}
    found = SobolIndices(**fields, _draw=draws.copy)
    if saved["pairs"] is not None:
        vars(found)["second_order"] = pd.DataFrame(saved["pairs"], columns=_OF_PAIRS)
    if (shapley := saved.get("shapley")) is not None:
        vars(found)["_shapley"] = Shares(shapley["effects"], found.variance, shapley["draws"].copy)
    return found


def _write_identification(found: Identification) -> Fields:
    return {key: getattr(found, key) for key in _OF_IDENTIFICATION}


def _read_identification(saved: Fields) -> Identification:
    fields = {key: saved[key] for key in saved.keys() & _OF_IDENTIFICATION}
    if "strength" not in fields:
        fields["strength"] = strength_of(saved["effect"])
    fields["confounded"] = [*map(tuple, saved["confounded"])]
    return Identification(**fields)


def _write_sensitivity(found: Sensitivity) -> Fields:
    return {key: getattr(found, key) for key in (*_OF_SENSITIVITY, "pce")}


def _read_sensitivity(saved: Fields) -> Sensitivity:
    return Sensitivity(**{key: saved[key] for key in _OF_SENSITIVITY}, _chaos=saved["pce"])


def _write_hdmr(found: hdmr) -> Fields:
    return {
        "design": found.design,
        "expansion_order": found.expansion_order,
        "pol_order": found.pol_order,
        "rows_fitted": found._split,
        "rotations": found._rotations,
        "terms": [{"inputs": inputs, "degrees": degrees} for inputs, degrees in found._terms],
        "coefficients": found.coefficients,
        "mean": found.f0,
        "variance": found.D,
    }


def _read_hdmr(saved: Fields) -> hdmr:
    found = hdmr.__new__(hdmr)
    found._take(saved["design"])
    found.expansion_order, found.pol_order = saved["expansion_order"], saved["pol_order"]
    found._split, found._rotations = saved["rows_fitted"], saved["rotations"]
    found._set_terms([(tuple(term["inputs"]), tuple(term["degrees"])) for term in saved["terms"]])
    found.coefficients, found.f0, found.D = saved["coefficients"], saved["mean"], saved["variance"]
    return found


def _write_mcf(found: mcf) -> Fields:
    draws = {"names": found.parameter_names, "lb": found.lb, "ub": found.ub, "X": found.samples}
    return draws | {"behaves": found.is_behaved, "ks": found.ks, "pvalues": found.pvalues, "gap_at": found._locations}


def _read_mcf(saved: Fields) -> mcf:
    found = mcf.__new__(mcf)
    found.parameter_names, found.lb, found.ub, found.samples = saved["names"], saved["lb"], saved["ub"], saved["X"]
    found.is_behaved, found.ks, found.pvalues = saved["behaves"], saved["ks"], saved["pvalues"]
    found._locations = saved["gap_at"]
    return found


def _write_chains(run: Chains) -> Fields:
    onward = run.continuation
    return {
        "chains": run.chains,
        "names": run.names,
        "lb": run.density.lb,
        "ub": run.density.ub,
        "priors": run.priors,
        "continuation": onward and {"states": onward.states, "thinning": onward.thinning, "identity": onward.identity},
    }


def _read_chains(saved: Fields) -> Chains:
    onward, density = saved["continuation"], Density(no_target, saved["lb"], saved["ub"])
    onward = onward and Continuation(onward["states"], onward["thinning"], onward["identity"], {})
    return Chains(tuple(saved["chains"]), saved["names"], density, saved["priors"], onward)


KINDS = [
    plain(
        "mode", Estimation, "priors modes vcov log_post log_marginal_data_density_laplace funevals notes", notes=tuple
    ),
    plain("maximum", Maximum, "x value gp"),
    Kind("sobol", SobolIndices, _write_indices, _read_indices),
    Kind("hdmr", hdmr, _write_hdmr, _read_hdmr),
    Kind("mcf", mcf, _write_mcf, _read_mcf),
    Kind("identification", Identification, _write_identification, _read_identification),
    Kind("sensitivity", Sensitivity, _write_sensitivity, _read_sensitivity),
    plain("morris", Screening, "names mu_star mu_star_error sigma design"),
    plain("active_subspace", ActiveSubspace, "names eigenvalues eigenvectors activity coordinates"),
    plain("comparison", Comparison, "sizes rms fits unit"),
    plain("coverage", Coverage, "levels ranks volumes error"),
    plain(
        "chain_stats",
        Stats,
        "accept_ratio funevals warmup_funevals time_elapsed warmup_time second_stage_ratio failures",
    ),
    plain("chain", Chain, "draws log_post stats SIG c"),
    Kind("chains", Chains, _write_chains, _read_chains),
    plain("particles", Particles, "names priors draws log_post log_evidences powers funevals"),
    plain("reweighted", Reweighted, "names priors points log_ratios cut_off funevals"),
    plain("prior_sensitivity", PriorSensitivity, "names prior likelihood shift"),
]
