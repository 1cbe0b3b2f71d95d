"""Hierarchical emulators against our own standard ones: python tests/benchmarks/hierarchical.py [SEEDS]

Figures are medians over 10 seeds, on 200 new points. No other library has this method.
"""

import harness  # isort: skip

import sys
import warnings

import numpy as np

from rise_py import RiseWarning, example, fit
from rise_py.engine.surrogates import doe, gp, hierarchical
from rise_py.examples import Ripple, log_variance

SEEDS = range(int(sys.argv[1]) if sys.argv[1:] else 10)
GP_SETTINGS = [{"kernel": kernel} for kernel in ("auto", "matern52", "squared_exponential")]
warnings.filterwarnings("ignore", ".*not spread like the prior", RiseWarning)  # nested runs, to a standard gp


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def fits(f, **design):
    blank = hierarchical(f.lb, f.ub, names=f.names, switches=f.switches, extra=f.extra)
    for seed in SEEDS:
        X = blank.doe(rng=seed, **design)
        yield fit(blank, X, f(X)), doe(f.lb, f.ub, 200, rng=1000 + seed)


def report_coverage(work, f, fitted):
    shares = []
    for h, new in fitted:
        truths = {"extension": f(new), "difference": f(new) - f(h.structure.only((), new))}
        ends = {task: h.interval(new, of=task) for task in truths}
        shares.append([np.mean((ends[task][0] <= y) & (y <= ends[task][1])) for task, y in truths.items()])
    medians = np.median(shares, axis=0)
    figures = f"extension {medians[0]:.1%}, difference {medians[1]:.1%}; mean {np.mean(shares):.1%}"
    met = medians.min() >= 0.88 and medians.max() <= 0.99
    harness.report(f"{work}, 95% intervals", f"{figures}, worst {np.min(shares):.0%} (goal 88% to 99%)", met)


def simulator_a(scheme):
    work = f"A, {scheme}"
    for exponent in (2.0, 1.0, 0.5):
        f = Ripple(exponent)
        fitted = list(fits(f, base=60, extended=30, scheme=scheme))
        found = np.array([h.exponents["v"] for h, _ in fitted])
        figures = f"{np.median(found):.3f}, worst off by {np.abs(found - exponent).max():.3f} (goal 0.1)"
        harness.report(f"{work}, exponent {exponent:g}", figures, abs(np.median(found) - exponent) <= 0.1)
    errors = []
    for h, new in fitted:
        off = h.structure.only((), new)
        standard = [fit(gp(f.lb, f.ub, settings), h.design.X, h.design.y) for settings in GP_SETTINGS]
        errors.append(
            [
                [rmse(s.predict(new) - f(new)), rmse(s.predict(new) - s.predict(off) - f(new) + f(off))]
                for s in (h, *standard)
            ]
        )
    errors = np.array(errors)
    ours, best = np.median(errors[:, 0], axis=0), np.median(errors[:, 1:].min(axis=1), axis=0)
    harness.report(f"{work}, RMSE of the extension", f"{ours[0]:.4f} (goal 0.018)", ours[0] <= 0.018)
    for task, own, theirs in zip(("extension", "difference"), ours, best):
        figures = f"{own:.4f}; best gp on all runs {theirs:.4f}; {theirs / own:.1f}x (goal 3x)"
        harness.report(f"{work}, {task}", figures, theirs >= 3 * own)
    report_coverage(work, f, fitted)


def against_rivals(work, f, fitted, goals):
    contests = [h.compare(f, points=200, rng=seed) for seed, h in enumerate(fitted)]
    for task in contests[0].scores:
        ours, coverage = np.median([c.scores[task]["hierarchical"] for c in contests], axis=0)
        best = np.median([c.scores[task][c.best_rival(task)].rmse for c in contests])
        figures = f"RMSE {ours:.3g}, covering {coverage:.0%}; best rival {best:.3g}; {best / ours:.2f}x"
        if task in goals:
            harness.report(f"{work}, {task}", f"{figures} (goal {goals[task]}x)", best >= goals[task] * ours)
        else:
            print(f"     {work}, {task}: {figures}")


def thesis_size(d):
    def f(X):
        base = np.sin(3 * X[:, :-2] @ np.linspace(1, 0.1, d - 2) / d**0.5) + X[:, 0] * X[:, 1]
        return base + X[:, -2] ** 0.6 * np.exp(X[:, 2] * X[:, -1] - 0.5 * X[:, :4].sum(axis=1))

    lb, ub = np.zeros(d), np.ones(d)
    h = hierarchical(lb, ub, switches={d - 2: 0.0}, extra={d - 2: [d - 1]})
    X = h.doe(base=1000, extended=100, rng=0)
    y, standard = f(X), gp(lb, ub)
    times = np.min([[harness.timed(lambda s=s: fit(s, X, y))[0] for s in (h, standard)] for _ in range(2)], 0)
    figures = f"{harness.duration(times[0])}; gp {harness.duration(times[1])}; {times[0] / times[1]:.2f} of it"
    harness.report(f"Fit of 1,000 + 100 runs in {d} inputs", f"{figures} (goal 1.5)", times[0] <= 1.5 * times[1])


simulator_a("latin_hypercube")
simulator_a("sobol")

fitted = list(fits(log_variance, base=64, extended=32, interactions=16))
print("     B, exponents:", np.median([list(h.exponents.values()) for h, _ in fitted], axis=0))
against_rivals("B", log_variance, [h for h, _ in fitted], {"difference near off": 5})
report_coverage("B", log_variance, fitted)

m = example("habit")
models = [m.emulate(method="hierarchical", switches={"habit": 0.0}, rng=seed) for seed in SEEDS]
against_rivals("Habit model", m.log_likelihood, models, {})

thesis_size(12)
thesis_size(20)
