"""The mode and the posterior of estimated models: python tests/benchmarks/real_posteriors.py SAMPLES [PART]

A cost is CPU time in units of one plain log posterior, timed in the same run at the posterior. ESS is the smallest
bulk ESS. The peers start from our draws, at no charge, in our unbounded coordinates.
"""

import harness  # isort: skip

import functools
import importlib
import json
import math
import sys
import time
import warnings
from pathlib import Path
from unittest import mock

import estimated_models
import numpy as np
from conformance import load_rise

from rise_py import rise
from rise_py.engine.evaluation import Density, Objective
from rise_py.engine.optimization.transform import TransformedDensity
from rise_py.engine.samplers.convergence import diagnose, effective_size

SEEDS = range(5)
FIRST_THREE = ["sw2007", "sw2007_paper_sample", "sa_open_economy"]


@functools.cache
def load(name):
    folder = Path(sys.argv[1]) / "rise"
    if name == "zha":
        case = json.loads((folder / "zha_nk_estimated/case.json").read_text())
        m = load_rise(folder / "zha_nk_estimated", case | case["variants"]["same_chain"])
    elif name == "ireland2004_trend":
        m = rise(folder / name / "ireland2004.rs", data=folder / name / "data.csv")
    else:
        m = estimated_models.load(name)
    m.log_posterior_gradient()
    return m


def cpu(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def unit(m, X):
    return cpu(lambda: m.log_posterior_kernel(np.resize(X[:: max(len(X) // 300, 1)], (300, X.shape[1]))))[0] / 300


def figures(m, seconds, results):
    """ESS for 1,000 evaluations after warm-up, and the cost of ESS 2,000."""
    stats, ess = [chain.stats for chain in results], results.mcmc.ess.min()
    calls, sampling = np.sum([(s.funevals - s.warmup_funevals, s.time_elapsed - s.warmup_time) for s in stats], axis=0)
    return 1000 * ess / calls, (seconds - sampling + sampling * 2000 / ess) / unit(m, results.draws)


@functools.cache
def default_runs(name, seeds=SEEDS):
    m = load(name)
    runs = [cpu(lambda seed=seed: m.sample(rng=seed, progress=False)) for seed in seeds]
    return [results for _, results in runs], np.array([[*figures(m, *run), run[0]] for run in runs])


def modes():
    names = ["ireland2004_trend", *estimated_models.ONE_REGIME, "zha"]
    for name in names:
        m, seeds = load(name), SEEDS[:1] if name == "sa_open_economy" else SEEDS
        runs = [cpu(lambda m=m, seed=seed: m.estimate(rng=seed, progress=False).estimation) for seed in seeds]
        seconds, heights = max(each for each, _ in runs), [found.log_post for _, found in runs]
        cost = seconds / unit(m, runs[0][1].modes[:1])
        met = {"sw2007": cost < 15_000, "ireland2004_trend": seconds < 10, "sa_open_economy": seconds < 60}.get(
            name, True
        )
        found = f"log posterior {min(heights):.3f} to {max(heights):.3f}, log likelihood {runs[0][1].log_lik:.2f}"
        harness.report(
            f"estimate, {name}", f"{found}; {seconds:.2f} s, cost {cost:,.0f}", met and np.ptp(heights) < 0.01
        )


def sampling(name):
    runs, found = default_runs(name)
    rates, costs, seconds = found.T
    harness.report(f"{name}, ESS for 1,000 evaluations", f"{np.sort(rates).round()} (goal 100)", rates.min() >= 100)
    met = costs.max() <= 100_000 or name not in FIRST_THREE
    harness.report(f"{name}, cost of ESS 2,000", f"{np.sort(costs).round(-3)}; a run takes {seconds.max():.0f} s", met)
    means, errors = (np.array([run.summary()[column] for run in runs]) for column in ("mean", "mcse"))
    gap = np.max(np.abs(means[:, None] - means) / np.hypot(errors[:, None], errors))
    harness.report(f"{name}, means of any two seeds", f"at most {gap:.1f} Monte Carlo errors apart", gap < 4.5)


def transformed(m):
    objective = Objective.of(m)
    return TransformedDensity(
        Density(objective.function, m.priors.lb, m.priors.ub, None, objective.with_gradient), True
    )


def by_nutpie(f, starts, low_rank):
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    d = starts.shape[1]

    def logp(u):
        value, gradient = f.with_gradient(np.array(u))
        return (-math.inf, np.zeros(d)) if gradient is None else (value, gradient)

    model = from_pyfunc(
        d,
        lambda: logp,
        lambda *_: lambda u: {"u": np.array(u)},
        [np.dtype(float)],
        [(d,)],
        ["u"],
        make_initial_point_fn=lambda seed: starts[seed % len(starts)].copy(),
    )
    options = {"draws": 700, "tune": 300, "chains": 2, "cores": 1, "seed": 0, "progress_bar": False, "maxdepth": 7}
    trace = nutpie.sample(model, low_rank_modified_mass_matrix=low_rank, **options)
    steps = [float(stats["n_steps"].sum()) for stats in (trace.warmup_sample_stats, trace.sample_stats)]
    return trace.posterior["u"].to_numpy(), steps[1] / sum(steps)


def by_dime(f, starts):
    import emcee
    from dime_sampler import DIMEMove

    sampler = emcee.EnsembleSampler(*starts.shape, lambda u: f(np.ascontiguousarray(u)), moves=DIMEMove())
    sampler.run_mcmc(starts, 1500)
    return sampler.get_chain(discard=500).swapaxes(0, 1), 2 / 3


def peers(name):
    """Their runs are too short for ESS 2,000, so the cost of their sampling is scaled up to it."""
    m, (runs, found) = load(name), default_runs(name)
    f, rng, costs = transformed(m), np.random.default_rng(0), {}
    starts = f.transform.coordinates(rng.permutation(np.unique(runs[0].draws, axis=0))[: 4 * len(m.names)])
    for label, run in {
        "nutpie, low rank": lambda: by_nutpie(f, starts, True),
        "DIME": lambda: by_dime(f, starts),
    }.items():
        seconds, (draws, share) = cpu(run)
        ess = min(diagnose(draws[..., j])[1] for j in range(draws.shape[2]))
        costs[label] = seconds * (1 - share + share * 2000 / ess) / unit(m, runs[0].draws)
    ratio, theirs = min(costs.values()) / found[:, 1].max(), "; ".join(f"{k} {v:,.0f}" for k, v in costs.items())
    harness.report(
        f"{name}, cost of ESS 2,000", f"{found[:, 1].max():,.0f}; {theirs}; {ratio:.1f}x (goal 3x)", ratio >= 3
    )


def peak_weights():
    m = load("sw2007")
    column, shares = m.names.index("crhob"), []
    for run in default_runs("sw2007")[0]:
        above = 1.0 * (run.mcmc.draws[..., column] > 0.5)
        shares.append((above.mean(), above.std() / math.sqrt(effective_size(above))))
    seconds, particles = cpu(lambda: m.sample(1200, sampler="smc", rng=0, progress=False))
    above = 1.0 * (particles.draws[:, column, None] > 0.5)
    shares.append((share := (particles.weights @ above).item(), particles._errors(above - share).item()))
    values, errors = np.transpose(shares)
    gap = np.max(np.abs(values[:, None] - values) / np.hypot(errors[:, None], errors))
    listed = ", ".join(f"{value:.3f} +/- {error:.3f}" for value, error in shares)
    harness.report("sw2007, share with crhob > 0.5: five seeds and smc", f"{listed}; {gap:.1f} errors at most", gap < 3)
    from rise_py.engine.samplers import mdd

    bridge = mdd(default_runs("sw2007")[0][0], rng=0).bridge()
    gap = abs(particles.log_evidence - bridge) / math.hypot(particles.log_evidence_error, bridge.error)
    evidence = (
        f"{particles.log_evidence:.2f} +/- {particles.log_evidence_error:.2f} in {seconds:.0f} s; bridge {bridge!r}"
    )
    harness.report("sw2007, smc's log evidence", evidence, gap < 3)


def one_more_quarter():
    m, (_, found) = load("sw2007"), default_runs("sw2007")
    earlier, ratios = m.set(data=m.get("data").iloc[:-1]).sample(rng=9, progress=False), []
    for seed, cold in zip(SEEDS, found[:, 1]):
        ratios.append(figures(m, *cpu(lambda s=seed: m.sample(start=earlier, rng=s, progress=False)))[1] / cold)
    harness.report("start= after a quarter, over a cold run's cost", np.sort(ratios).round(2), max(ratios) <= 1 / 3)
    seconds, other = cpu(lambda: earlier.reweight(m, progress=False))
    harness.report("reweight", f"{seconds:.1f} s, k {other.pareto_k:.2f}, ESS {other.ess.min():.0f}", other.converged)


def fiscal():
    seconds, results = harness.timed(lambda: load("sa_fiscal").sample(rng=0, progress=False))
    ess, rhat = results.mcmc.ess.min(), results.mcmc.psrf.max()
    found = f"ESS {ess:.0f}, R-hat {rhat:.3f}, {seconds:.0f} s on one core"
    harness.report("sa_fiscal", found, ess >= 400 and rhat < 1.02 and seconds < 1800)


def ablations():
    """Each part of the warm-up switched off, on models that it was not tuned on."""
    changes = [
        ("warmup", "_DEEPEST", 10.0),
        ("warmup", "_DEEPEST", 0.0),
        ("warmup", "_BONUS", 1e-9),
        ("warmup", "_MOST_REFUSALS", 0.0),
        ("warmup", "_USUAL_STEPS", 1),
        ("warmup", "FAILING_SHARE", 1.0),
        ("mixture", "_LEAST_SHARE", 1.0),
        ("pilot", "_LONGEST", 1),
    ]
    for name in ("garcia_cicco2010", "half_indeterminate"):
        for module, constant, value in changes:
            with mock.patch.object(
                importlib.import_module(f"rise_py.engine.samplers.automatic.{module}"), constant, value
            ):
                rates, costs, _ = default_runs.__wrapped__(name, range(3))[1].T
            print(
                f"     {name}, {constant} = {value:g}: {rates.min():.0f} for 1,000; cost {costs.max():,.0f}", flush=True
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"modes": modes} | {name: functools.partial(sampling, name) for name in [*FIRST_THREE, "zha"]}
    parts |= {f"peers_{name}": functools.partial(peers, name) for name in FIRST_THREE}
    parts |= {part.__name__: part for part in (peak_weights, one_more_quarter, fiscal, ablations)}
    harness.run_parts(parts, sys.argv[2:])
