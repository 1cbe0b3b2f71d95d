"""Least-squares polynomial chaos against OpenTURNS and chaospy: python tests/benchmarks/pce.py"""

import harness  # isort: skip

import chaospy as cp
import numpy as np
import openturns as ot
from support import student_log_kernel

from rise_py import fit, predict, sobol
from rise_py.engine.surrogates import doe, pce


def openturns_fit(X, y, order, decomposition):
    d = X.shape[1]
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * d)
    size = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(order)
    uniform = ot.JointDistribution([ot.Uniform(-1, 1)] * d)
    algorithm = ot.LeastSquaresExpansion(X, y[:, None], uniform, basis, size, decomposition)
    algorithm.run()
    indices = ot.FunctionalChaosSobolIndices(algorithm.getResult())
    shares = [(indices.getSobolIndex(i), indices.getSobolTotalIndex(i)) for i in range(d)]
    return algorithm.getResult().getMetaModel(), np.transpose(shares)


def one_size(d, order, n):
    lb, ub = -np.ones(d), np.ones(d)
    X = doe(lb, ub, n, rng=0)
    y = student_log_kernel(X)

    def ours():
        s = fit(pce(lb, ub, order=order), X, y)
        return s, sobol(s)

    (s, indices), (model, shares) = ours(), openturns_fit(X, y, order, "QR")
    np.testing.assert_allclose([indices.main, indices.total], shares, atol=1e-8)
    label = f"d={d}, order {order}, N={n}"
    peers = (lambda how=how: openturns_fit(X, y, order, how) for how in ("QR", "Cholesky"))
    time, *theirs = harness.race(ours, *peers, rounds=5)
    harness.compare(f"{label}, fit with indices", time, "OpenTURNS' faster method", min(theirs), 2)

    x, point = X[0].copy(), ot.Point(X[0])
    time, theirs = harness.race(lambda: predict(s, x), lambda: model(point))
    harness.compare(f"{label}, one point", time, "OpenTURNS", theirs, 3)

    many = np.random.default_rng(1).uniform(-1, 1, (1_000_000, d))
    expansion = cp.generate_expansion(order, cp.Iid(cp.Uniform(-1, 1), d), normed=True)
    polynomial, columns = cp.fit_regression(expansion, X.T, y), many[:100_000].T.copy()
    calls = (lambda: predict(s, many[:100_000]), lambda: predict(s, many), lambda: polynomial(*columns))
    time, longer, theirs = harness.race(*calls, rounds=3)
    harness.compare(f"{label}, 100,000 points", time, "chaospy", theirs, 2)
    harness.report(f"{label}, ten times the points", f"{longer / time:.1f} times as long", longer / time < 13)


if __name__ == "__main__":
    for size in ((9, 2, 165), (36, 2, 2109), (8, 4, 1500)):
        one_size(*size)
