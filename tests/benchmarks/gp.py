"""Gaussian processes against scikit-learn, SMT and OpenTURNS: python tests/benchmarks/gp.py [logpost | borehole | wing]

Errors are RMSE over sd on 2,000 new points. Our time includes the cross-validation, which the peers do not do.
"""

import harness  # isort: skip

import sys
import warnings

import numpy as np
import openturns as ot
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from smt.surrogate_models import KRG
from support import TARGETS, unit_box

from rise_py import fit, predict
from rise_py.engine.surrogates import doe, gp

LEAN = {"kernel": "squared_exponential", "restarts": 0}


def ours(X, y, **options):
    return fit(gp(*unit_box(X.shape[1]), options), X, y).predict


def scikit_learn(X, y, alpha=1e-10):
    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(X.shape[1]))
    return GaussianProcessRegressor(kernel, alpha=alpha, normalize_y=True).fit(X, y).predict


def smt(X, y):
    model = KRG(theta0=[1e-2] * X.shape[1], n_start=1, print_global=False)
    model.set_training_values(X, y)
    model.train()
    return model.predict_values


def openturns(X, y, longest=None):
    d = X.shape[1]
    fitter = ot.GaussianProcessFitter(
        X, y[:, None], ot.SquaredExponential([1.0] * d), ot.ConstantBasisFactory(d).build()
    )
    if longest:
        fitter.setOptimizationBounds(ot.Interval([0.01] * d, [longest] * d))
    fitter.run()
    regression = ot.GaussianProcessRegression(fitter.getResult())
    regression.run()
    return regression.getResult().getMetaModel()


PEERS = {
    "scikit-learn": scikit_learn,
    "scikit-learn, alpha 1e-8": lambda X, y: scikit_learn(X, y, 1e-8),
    "OpenTURNS, wide bounds": lambda X, y: openturns(X, y, 100.0),
    "OpenTURNS": openturns,
    "SMT, one start": smt,
}


def one_size(name, n, seeds, peers):
    function, d = TARGETS[name]
    new = doe(*unit_box(d), 2000, rng=1000)
    truth, results = function(new), {}
    for label, train in {
        "ours": ours,
        "ours, lean": lambda X, y: ours(X, y, **LEAN),
        **{peer: PEERS[peer] for peer in peers},
    }.items():
        rows = []
        for seed in range(seeds):
            X = doe(*unit_box(d), n, rng=seed)
            time, model = harness.timed(lambda X=X, train=train: train(X, function(X)))
            rows.append([time, np.sqrt(np.mean((np.ravel(model(new)) - truth) ** 2)) / truth.std()])
        results[label] = np.median(rows, axis=0)
        print(f"     {name}, N={n}, {label}: {harness.duration(results[label][0])}, error {results[label][1]:.2g}")
    time, error = results.pop("ours")
    lean = results.pop("ours, lean")
    lowest = min(peer_error for _, peer_error in results.values())
    # The rival is the fastest peer within 10% of our error, or of the best peer's if none is that good.
    rival = min((peer for peer in results if results[peer][1] <= 1.1 * max(error, lowest)), key=lambda p: results[p][0])
    harness.compare(f"{name}, N={n}, default fit", time, rival, results[rival][0], 2)
    if lean[1] <= lowest:
        harness.compare(f"{name}, N={n}, lean fit, as accurate", lean[0], rival, results[rival][0], 2)
    harness.report(f"{name}, N={n}, error", f"{error:.2g}; best peer {lowest:.2g}", error <= lowest)

    s, peer, x = fit(gp(*unit_box(d)), X, function(X)), openturns(X, function(X), 100.0), new[0].copy()
    point = ot.Point(x)
    time, theirs = harness.race(lambda: predict(s, x), lambda: peer(point))
    harness.compare(f"{name}, N={n}, one point", time, "OpenTURNS", theirs, 2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    ot.Log.Show(ot.Log.NONE)
    ours(np.linspace(0, 1, 9)[:, None], np.arange(9.0))  # loads the kernels
    parts = {
        "logpost": lambda: one_size("logpost", 135, 8, list(PEERS)),
        "borehole": lambda: one_size("borehole", 500, 8, list(PEERS)[:4]),
        "wing": lambda: one_size("wing", 1500, 8, ["scikit-learn", "OpenTURNS, wide bounds"]),
    }
    harness.run_parts(parts, sys.argv[1:])
