"""Surrogates of curves, against the afterslip study and scikit-learn: python tests/benchmarks/curves.py [PART ...]

The parts are accuracy, largest (3,200 runs), speed, others, and for coverage honesty_200, honesty_800,
naive_200 and naive_800.
"""

import harness  # isort: skip

import sys
import warnings
from functools import partial

import numpy as np
from sklearn import gaussian_process
from sklearn.gaussian_process import kernels

from rise_py import fit
from rise_py.engine.inversion import coverage
from rise_py.engine.surrogates import compare, doe, gp, split
from rise_py.examples import afterslip

SIZES = [50, 100, 200, 400, 800, 1600, 3200]
GOALS = [20, 7.7, 4.6, 2.0, 0.8, 0.5, 0.4]
STUDY = {
    "linear": [110.81, 110.63, 109.72, 108.80, 108.39, 108.17, 108.05],
    "quadratic": [53.08, 49.31, 48.02, 47.36, 46.92, 46.90, 46.77],
    "neighbours": [53.95, 44.89, 36.27, 30.17, 24.37, 18.81, 14.98],
}
STUDY_AREAS = {200: 0.334, 800: 0.0305}

lb, ub = afterslip.lb, afterslip.ub
X = lb + np.random.default_rng(0).uniform(size=(4000, 3)) * (ub - lb)
train, _, test = split(X, afterslip(X), priors=afterslip.priors)


def ours(n):
    return fit(gp(lb, ub, names=afterslip.names), train.X[:n], train.y[:n])


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def errors_of(s, X, Y):
    mean, sd = s.predict(X, return_std=True)
    inside = np.mean(np.abs(mean - Y) < 1.96 * sd)
    return rms(mean - Y), f"RMS {rms(mean - Y):.3g}, reported {s.diagnostics.rmse:.3g}, 95% bands hold {inside:.0%}"


def check_coverage(label, found, largest_area=np.inf):
    (half, most), area = found.covered, np.median(found.volumes[:, 1])
    met = 0.42 <= half <= 0.62 and 0.85 <= most <= 0.96 and area <= largest_area
    harness.report(label, f"{half:.3f} and {most:.3f}, area {area:.3g} (goal {largest_area:.3g})", met)


def one_size(n):
    time, s = harness.timed(lambda: ours(n))
    (error, figures), goal = errors_of(s, test.X, test.y), GOALS[SIZES.index(n)]
    harness.report(f"{n} runs (goal {goal})", f"{figures}; {harness.duration(time)}", error <= goal)


def accuracy():
    for family, row in compare(train, test, families=list(STUDY), sizes=SIZES, progress=False).rms.items():
        gap = np.abs(np.divide(row, STUDY[family]) - 1).max()
        harness.report(f"the study's {family} row", f"within {gap:.2%}", gap < 0.02)
    for n in SIZES[:-1]:
        one_size(n)


def repeated(n, error):
    return coverage(ours(n), afterslip, 2, repeats=300, known=["step"], error=error, progress=False, rng=0)


def honesty(n):
    check_coverage(f"coverage at {n} runs", repeated(n, "local"), STUDY_AREAS[n] / 10)


def naive(n):
    covered = repeated(n, "none").covered
    harness.report(f"C_d alone under-covers at {n} runs", covered.round(3), covered[1] < 0.85)


def speed():
    time, s = harness.timed(lambda: ours(800))
    unit, scores = (train.X[:800] - lb) / (ub - lb), (train.y[:800] - s.centre) @ np.linalg.pinv(s.shapes)
    kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(3), nu=2.5) + kernels.WhiteKernel(1e-6, (1e-12, 1))

    def theirs():
        return [gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True).fit(unit, y) for y in scores.T]

    peer_time, peers = harness.timed(theirs)
    predicted = np.transpose([peer.predict((test.X - lb) / (ub - lb)) for peer in peers]) @ s.shapes + s.centre
    harness.compare("fit at 800 runs", time, f"scikit-learn (RMS {rms(predicted - test.y):.2f})", peer_time, 2)


def spill(X):
    """Concentrations at four places and fifteen times after two spills in a channel (Bliznyuk et al. 2008)."""
    mass, diffusion, place, delay = np.moveaxis(X, -1, 0)[..., None]
    where, when = (grid.ravel() for grid in np.meshgrid([0.5, 1, 1.5, 2.5], np.linspace(4, 60, 15)))

    def plume(distance, age):
        return mass / np.sqrt(diffusion * age) * np.exp(-(distance**2) / (4 * diffusion * age))

    return plume(where, when) + (when > delay) * plume(where - place, np.abs(when - delay))


def others():
    box = [7, 0.02, 0.01, 30.01], [13, 0.12, 3, 30.295]
    runs, new = doe(*box, 200, rng=0), doe(*box, 1000, rng=1)
    s = fit(gp(*box), runs, spill(runs))
    (error, figures), spread = errors_of(s, new, spill(new)), rms(spill(new) - s.centre)
    harness.report("spill, 200 runs", f"{figures}; the outputs' sd is {spread:.3g}", error < 0.1 * spread)
    check_coverage("spill, coverage", coverage(s, spill, 0.1, repeats=300, known=s.names[2:], progress=False, rng=0))
    times = np.geomspace(1 / 365.25, 1, 2000)
    time, s = harness.timed(lambda: fit(gp(lb, ub), train.X[:200], afterslip(train.X[:200], times)))
    error, figures = errors_of(s, test.X, afterslip(test.X, times))
    harness.report("2,000 outputs, 200 runs", f"{figures}; {harness.duration(time)}", error <= 4.6)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"accuracy": accuracy, "largest": lambda: one_size(SIZES[-1]), "speed": speed, "others": others}
    parts |= {f"{part.__name__}_{n}": partial(part, n) for n in STUDY_AREAS for part in (honesty, naive)}
    harness.run_parts(parts, sys.argv[1:])
