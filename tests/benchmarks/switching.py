"""Regime switching: python tests/benchmarks/switching.py SAMPLES [filters | speed | recovery | sampling]

The filters' errors are against the sum over all paths of regimes, on short samples that each model simulates.
"""

import harness  # isort: skip

import itertools
import json
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from conformance import load_rise
from plain_switching import collapsing_filter, over_all_paths, state_space
from posteriors import discrepancies

from rise_py import RiseWarning, example, pull_objective, rise
from rise_py.engine.samplers import rwmh

ALGORITHMS = ("kim", "imm", "rise")
HIDDEN = """
@endogenous x y @exogenous e u @observables y @parameters(s, 2) mu rho sig @parameters s_tp_1_2 s_tp_2_1
@model x = mu + rho*x{-1} + sig*e; y = x + u;
@parameterization s_tp_1_2, 0.1; s_tp_2_1, 0.2; mu(s, 1), 0; rho(s, 1), 0.8; sig(s, 1), 0.3;
"""


def sample_model(samples, name, variant=None):
    case = json.loads((samples / "rise" / name / "case.json").read_text())
    case |= case["variants"][variant] if variant else {}
    m, mode = load_rise(samples / "rise" / name, case), case["published"]["mode"]
    return m.set(parameters=mode), np.array([mode[name] for name in m.names])


def models(samples):
    return {
        "example": (example("switching"), example("switching").priors.start),
        "zha, 2 regimes": sample_model(samples, "zha_nk_estimated", "same_chain"),
        "zha, 4 regimes": sample_model(samples, "zha_nk_estimated"),
        "lwz2013_switch": sample_model(samples, "lwz2013_switch"),
    }


def filters(samples):
    cases = {name: m for name, (m, _) in models(samples).items()}
    for name, second in {"mean": (2, 0.8, 0.3), "size": (0, 0.8, 2), "all": (1, 0.3, 1.5)}.items():
        cases[f"hidden state, {name} switching"] = rise(
            HIDDEN, parameters=dict(zip(["mu_s_2", "rho_s_2", "sig_s_2"], second))
        )
    for name, m in cases.items():
        m, errors = m.set(kf_init_variance=None, kf_presample=0).solve(), []
        model, periods = state_space(m), 12 if len(m.get("regime_list")) == 2 and len(m.get("endo_list")) < 20 else 7
        lag_0 = m.theoretical_autocovariances().loc[0].to_numpy().reshape(model.T.shape[1:])
        start = m.theoretical_moments()["mean"].to_numpy(), lag_0
        for seed in range(100):
            data = m.simulate(simul_periods=periods, rng=seed)[m.get("obs_list")]
            exact = over_all_paths(model, data.to_numpy(), *start)[0]
            short = m.set(data=data, kf_user_init=start)
            errors.append([short.set(filter_algorithm=each).log_likelihood() - exact for each in ALGORITHMS])
        rms = np.sqrt(np.mean(np.square(errors), axis=0))
        figures = ", ".join(f"{each} {error:.2g}" for each, error in zip(ALGORITHMS, rms))
        harness.report(f"{name}, RMS error over {periods} periods", figures, rms[1] <= 1.05 * rms[2] + 1e-6)


def speed(samples):
    from rise_py.dsge.kernels import kalman
    from rise_py.dsge.solution import solve_policy
    from rise_py.dsge.steady_state import linearise

    for name, (m, x) in models(samples).items():
        solution, economy, likelihood = m._solved(), m._economy, m._likelihood
        system, sample, h = economy.system, economy.sample, len(solution.Q)
        model, data, one_by_one = state_space(m), m.get("data").to_numpy(), np.arange(len(sample.periods)) + 1
        start = np.zeros(model.c.shape[1]), np.eye(model.c.shape[1])
        regime = np.argmax(
            [not isinstance(solve_policy(system, system.linearisation(v), 1.0), float) for v in solution.values]
        )

        def constant_filter(regime=regime, solution=solution, rows=likelihood._rows, sample=sample, ends=one_by_one):
            return kalman.log_likelihood(
                solution.policy[regime], solution.moments[regime], rows, sample.values, ends, 0, np.nan
            )

        def constant(values=solution.values[regime], economy=economy, constant_filter=constant_filter):
            solve_policy(economy.system, linearise(economy.system, values, economy.settings)[1], 1.0)
            return constant_filter()

        kim = m.set(filter_algorithm="kim")
        ours, ours_filter, kims, kims_filter, plain, whole, filter_alone = harness.race(
            lambda m=m, x=x: m.log_likelihood(x),
            lambda f=likelihood._filter, s=solution, d=sample: f.log_likelihood(s, d.values, d.forcing),
            lambda m=kim, x=x: m.log_likelihood(x),
            lambda f=kim._likelihood._filter, s=solution, d=sample: f.log_likelihood(s, d.values, d.forcing),
            lambda model=model, data=data, start=start: collapsing_filter(model, data, *start, "imm"),
            constant,
            constant_filter,
            rounds=15,
        )
        harness.compare(f"{name}, one likelihood", ours, "NumPy's filter alone", plain, 10)
        for what, imm, other, unit in (
            ("filter", ours_filter, kims_filter, filter_alone),
            ("likelihood", ours, kims, whole),
        ):
            figures = f"{imm / unit / h:.2f}h of {harness.duration(unit)} (goal 1.5h); Kim's {other / unit / h:.2f}h"
            harness.report(f"{name}, {what} against one regime's with no shortcut", figures, imm <= 1.5 * h * unit)


def recovery(samples):
    m, covered, found = example("switching"), [], []
    for seed in range(6):
        truth = next(x for x in m.priors.sample(50, rng=seed) if np.isfinite(m.log_posterior_kernel(x).log_post))
        run, regimes = m.simulate(parameters=dict(zip(m.names, truth)), simul_periods=300, rng=seed, nargout=2)
        fitted = m.set(data=run).estimate(progress=False)
        low, high = np.quantile(fitted.sample(1500, rng=seed, progress=False).draws, [0.05, 0.95], axis=0)
        covered += [*((low < truth) & (truth < high))]
        found.append(
            np.mean((fitted.filter().smoothed_regime_probabilities["regime_2"] > 0.5) == (regimes.to_numpy() == 2))
        )
    harness.report(
        "simulated data, 90% intervals", f"cover {np.mean(covered):.0%} of {len(covered)}", np.mean(covered) > 0.8
    )
    harness.report(
        "simulated data, regimes found", f"{min(found):.0%} to {max(found):.0%} of periods", np.median(found) > 0.85
    )


def sampling(samples):
    """The walk starts at the published mode and stays on that peak, so its ESS flatters it where there are others."""
    from sampling import compare, measure, median_rates

    for name in ("example", "zha, 2 regimes", "zha, 4 regimes"):
        m, x = models(samples)[name]
        local = m.set(
            priors={key: replace(prior, given_start=start) for (key, prior), start in zip(m.priors.items(), x)}
        )
        ff, lb, ub, x0, SIG = pull_objective(local.estimate(estim_parallel=1, progress=False), nargout=5)
        options = {"tunedCov": SIG, "c": 2.3**2 / len(x0), "N": 6000, "thinning": 5, "nchain": 4, "burnin": 10_000}
        walk = rwmh(lambda x, ff=ff: -ff(x), x0, lb, ub, options)
        baseline, plain = measure(lambda walk=walk: walk.sample(do_tuning=True, rng=0, progress=False))
        runs = [measure(lambda m=m, seed=seed: m.sample(5000, rng=seed, progress=False)) for seed in range(3)]
        compare(f"{name}, m.sample", median_rates(runs), "tuned random walk", baseline, [3, 0])
        draws = [results.mcmc.draws for _, results in runs]
        between = max(discrepancies(one, other).max() for one, other in itertools.combinations(draws, 2))
        figures = f"{between:.1f} Monte Carlo errors at most between seeds, and "
        figures += f"{discrepancies(np.vstack(draws), plain.mcmc.draws).max():.1f} from the walk; "
        converged = sum(results.mcmc.converged for _, results in runs)
        harness.report(f"{name}, agreement", f"{figures}{converged} of 3 converged", between < 4)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RiseWarning)
    for part in (filters, speed, recovery, sampling):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
