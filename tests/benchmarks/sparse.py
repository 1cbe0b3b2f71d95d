"""Sparse chaos from 100 points against OpenTURNS' LARS: python tests/benchmarks/sparse.py

Errors are 1 - R2 on 2,000 new points, as medians over 8 designs.
"""

import harness  # isort: skip

import numpy as np
from peers import openturns_sparse
from support import TARGETS, unit_box

from rise_py import fit
from rise_py.engine.surrogates import doe, pce


def one_function(name, degree):
    function, d = TARGETS[name]
    new = doe(*unit_box(d), 2000, rng=1000)
    contenders = [
        lambda X: fit(pce(*unit_box(d), order="auto"), X, function(X)).predict,
        lambda X: openturns_sparse(X, function(X), degree).getMetaModel(),
        lambda X: openturns_sparse(X, function(X), degree, stop_early=False).getMetaModel(),
    ]
    contenders[0](new[:20])  # loads the kernels
    rows = []
    for seed in range(8):
        X = doe(*unit_box(d), 100, rng=seed)
        fits = [harness.timed(lambda X=X, train=train: train(X)) for train in contenders]
        rows.append([[time, np.mean((np.ravel(model(new)) - function(new)) ** 2)] for time, model in fits])
    (time, error), *theirs = np.median(rows, axis=0) / [1, function(new).var()]
    their_time, their_error = np.min(theirs, axis=0)
    figures = (
        f"{error:.1e} in {harness.duration(time)}; OpenTURNS at best {their_error:.1e}, {harness.duration(their_time)}"
    )
    gains = sorted([their_time / time, their_error / error])
    harness.report(name, figures, gains[0] >= 1 and gains[1] >= 2)


if __name__ == "__main__":
    for case in (("ishigami", 20), ("borehole", 6), ("wing", 5)):
        one_function(*case)
