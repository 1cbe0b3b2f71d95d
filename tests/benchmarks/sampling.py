"""Samplers against a well-tuned random walk, emcee and tinyDA: python tests/benchmarks/sampling.py SAMPLES [PART]

ESS is the smallest bulk ESS over parameters, by ArviZ. The baseline walks from the mode with the inverse
Hessian, scaled to accept about a quarter of its proposals.
"""

import harness  # isort: skip

import contextlib
import io
import json
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import arviz
import emcee
import numpy as np
import tinyDA
from posteriors import POSTERIORS, calibration_ranks, discrepancies, exact_draws
from scipy import stats

from rise_py import emulate, predict, pull_objective, rise, sample
from rise_py.engine.samplers import automatic, ensemble, rwmh


class Rates(NamedTuple):
    """ESS for 1,000 evaluations and for a second, after warm-up; evaluations and seconds to ESS 2,000 with it."""

    per_evaluation: float
    per_second: float
    evaluations: float
    seconds: float


def measure(run, evaluations=0, seconds=0.0):
    time, results = harness.timed(run)
    ess = min(arviz.ess(draws) for draws in np.moveaxis(results.mcmc.draws, -1, 0))
    warm_calls, warm_time = np.sum([(chain.stats.warmup_funevals, chain.stats.warmup_time) for chain in results], 0)
    per_call, per_second = ess / (results.funevals - warm_calls), ess / (time - warm_time)
    totals = evaluations + warm_calls + 2000 / per_call, seconds + warm_time + 2000 / per_second
    return Rates(1000 * per_call, per_second, *totals), results


def median_rates(runs):
    return Rates(*np.median([rates for rates, _ in runs], axis=0))


def compare(label, ours, peer, theirs, goals):
    for field, goal in zip(Rates._fields, goals):
        mine, other = getattr(ours, field), getattr(theirs, field)
        ratio = mine / other if field.startswith("per") else other / mine
        target = f" (goal {goal}x)" if goal else ""
        harness.report(f"{label}, {field}", f"{mine:.4g}; {peer} {other:.4g}; {ratio:.1f}x{target}", ratio >= goal)


def one_model(folder, steps, goals, seeds):
    m = rise(folder / "model.mod", data=folder / "data.csv")
    search_time, estimated = harness.timed(lambda: m.estimate(progress=False))
    ff, lb, ub, x0, SIG = pull_objective(estimated, nargout=5)
    options = {"tunedCov": SIG, "c": 2.3**2 / len(x0), "N": steps // 20, "thinning": 5, "nchain": 4, "burnin": 0}
    walk = rwmh(lambda x: -ff(x), x0, lb, ub, options)
    baseline, plain = measure(lambda: sample(walk, rng=0, progress=False), estimated.estimation.funevals, search_time)
    runs = [measure(lambda seed=seed: m.sample(10_000, rng=seed, progress=False)) for seed in range(seeds)]
    compare(f"{folder.name}, m.sample", median_rates(runs), "baseline", baseline, goals)
    gaps = discrepancies(np.vstack([results.mcmc.draws for _, results in runs]), plain.mcmc.draws)
    figures = f"at most {gaps.max():.1f} Monte Carlo errors from the baseline in {len(gaps)} moments and quantiles"
    harness.report(f"{folder.name}, exactness", figures, gaps.max() < 4)
    return estimated, baseline, plain, median_rates(runs)


def against_emcee(m, ours):
    ff, lb, ub, x0, SIG = pull_objective(m, nargout=5)
    differential, snooker = emcee.moves.DEMove(), emcee.moves.DESnookerMove()
    runs = []
    for moves in (differential, emcee.moves.StretchMove(), [(differential, 0.8), (snooker, 0.2)]):
        walkers = ensemble(lambda x: -ff(x), x0, lb, ub, tunedCov=SIG, moves=moves, N=4000)
        runs.append(measure(lambda walkers=walkers: sample(walkers, rng=0, progress=False))[0])
    compare("fs2000, m.sample", ours, "emcee's best moves", max(runs), [10])


def the_matlab_script(m, baseline, plain):
    ff, lb, ub = pull_objective(m)

    def run(seed, N, burnin):
        s, design = emulate(m, rng=seed)
        options = {"N": N, "burnin": burnin, "tunedCov": np.cov(design.X.T), "da_surrogate": lambda x: predict(s, x)}
        sampler = rwmh(lambda x: -ff(x), m.priors.start, lb, ub, options)
        return measure(lambda: sample(sampler, do_tuning=True, rng=seed), len(design))

    runs = [run(seed, 20_000, 5000) for seed in range(8)]
    compare("the MATLAB script", median_rates(runs), "baseline", baseline, [2, 0, 0, 0])
    worst = max(np.abs(results.draws.std(axis=0) / plain.draws.std(axis=0) - 1).max() for _, results in runs)
    harness.report("the MATLAB script, sds", f"within {worst:.0%} of the baseline's in all 8 runs", worst <= 0.15)
    short = [run(seed, 3000, 500)[1].mcmc for seed in range(8)]
    passed = [each for each in short if each.converged]
    right = all(discrepancies(each.draws, plain.mcmc.draws).max() < 4 for each in passed)
    harness.report(
        "the MATLAB script at N = 3,000", f"{8 - len(passed)} of 8 runs report themselves unconverged", right
    )


def overhead():
    class Likelihood:
        def __init__(self, shift):
            self.shift = shift

        def logpdf(self, x):
            return -0.5 * (x - self.shift) @ (x - self.shift)

    class Flat:
        def logpdf(self, x):
            return 0.0

    fine, coarse = (tinyDA.BlackBoxLinkFactory(lambda x: x, Flat(), Likelihood(shift)) for shift in (0.0, 0.1))

    def theirs(posteriors, n):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            proposal = tinyDA.GaussianRandomWalk(np.eye(9), scaling=2.38 / 3)
            if len(posteriors) == 1:
                tinyDA.chain.Chain(posteriors[0], proposal, np.zeros(9)).sample(n, progressbar=False)
            else:
                tinyDA.chain.DAChain(*posteriors, proposal, 1, np.zeros(9)).sample(n, progressbar=False)

    def ours(screen, n):
        options = {"tunedCov": 2.38**2 / 9, "N": n, "burnin": 0, "da_surrogate": screen}
        sample(rwmh(Likelihood(0.0).logpdf, np.zeros(9), -10, 10, options), rng=0, progress=False)

    for label, screen, posteriors in (("plain", None, [fine]), ("screened", Likelihood(0.1).logpdf, [coarse, fine])):
        calls = [lambda s=screen, n=n: ours(s, n) for n in (5000, 200_000)] + [lambda p=posteriors: theirs(p, 5000)]
        short, long, peer = np.divide(harness.race(*calls, rounds=3), [5000, 200_000, 5000])
        harness.compare(f"a {label} step, diagnostics included", short, "tinyDA", peer, 3)
        harness.report(f"a {label} step in a chain 40 times as long", harness.duration(long), long < 1.2 * short)


def closed_forms():
    for name, known in POSTERIORS.items():
        run = sample(automatic(known.log_density, known.x0, known.lb, known.ub, N=100_000), rng=1, progress=False).mcmc
        gap = discrepancies(run.draws, exact_draws(known)).max()
        harness.report(
            f"{name}, 400,000 draws", f"ESS {run.ess.min():.0f}; at most {gap:.1f} errors from exact", gap < 4
        )


def on_fs2000(cases):
    fs2000, baseline, plain, ours = one_model(cases / "fs2000", 400_000, [10, 5, 3, 3], 5)
    against_emcee(fs2000, ours)
    the_matlab_script(fs2000, baseline, plain)
    mode = json.loads((cases / "fs2000" / "reference.json").read_text())["mode"]["log_posterior"]
    gap = max(abs(fs2000.estimate(rng=seed).estimation.log_post - mode) for seed in range(10))
    harness.report("estimate on fs2000, 10 seeds", f"at most {gap:.1e} from Dynare's mode", gap < 0.01)


def calibration():
    p_values = stats.kstest(calibration_ranks(400), "uniform").pvalue
    harness.report(
        "calibration, 400 data sets", f"p-values of uniform ranks {p_values.round(2)}", p_values.min() > 0.0025
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = Path(sys.argv[1]) / "estimate"
    parts = {"overhead": overhead, "closed_forms": closed_forms, "calibration": calibration}
    parts["fs2000"] = lambda: on_fs2000(cases)
    harness.run_parts(parts, sys.argv[2:])
