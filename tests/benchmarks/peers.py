"""Calls of other libraries that several benchmarks share."""

import numpy as np
import openturns as ot


def openturns_sparse(X, y, max_degree, stop_early=True):
    """LARS on the unit cube, with the degree chosen by corrected leave-one-out error."""
    d = X.shape[1]
    ot.ResourceMap.SetAsScalar("LeastSquaresMetaModelSelection-MaximumErrorFactor", 2.0 if stop_early else 1e300)
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * d)
    uniform, results = ot.JointDistribution([ot.Uniform(0, 1)] * d), []
    for degree in range(1, max_degree + 1):
        terms = ot.FixedStrategy(basis, basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree))
        lars = ot.LeastSquaresStrategy(ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut()))
        algorithm = ot.FunctionalChaosAlgorithm(X, y[:, None], uniform, terms, lars)
        algorithm.run()
        results.append(algorithm.getResult())
    return min(results, key=lambda result: np.min(result.getErrorHistory()))
