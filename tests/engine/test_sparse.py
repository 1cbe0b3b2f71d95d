import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ISHIGAMI_BOX, ISHIGAMI_MAIN, ISHIGAMI_TOTAL, TARGETS, Counted, ishigami, normals, unit_box

from rise_py import Model, emulate, fit, holdout_r2, predict, sobol
from rise_py.engine.surrogates import doe, gp, pce


def test_ishigami_from_100_points():
    X = doe(*ISHIGAMI_BOX, 100, rng=0)
    indices = sobol(fit(pce(*ISHIGAMI_BOX, order="auto"), X, ishigami(X)))
    assert_allclose([indices.main, indices.total], [ISHIGAMI_MAIN, ISHIGAMI_TOTAL], atol=1e-4)


def test_a_sparse_polynomial_from_far_fewer_points_than_terms():
    X = doe(n=110, priors=[(0, 0, 1, "normal")] * 30, rng=0)
    s = fit(pce(priors=[(0, 0, 1, "normal")] * 30, order="auto"), X, 2 * X[:, 3] + X[:, 3] * X[:, 7] + X[:, 20] ** 3)
    expected = np.zeros(30)
    expected[[3, 7, 20]] = np.array([5, 1, 15]) / 20
    assert_allclose(sobol(s).total, expected, atol=1e-4)
    assert np.count_nonzero(np.abs(s.coefficients) > 1e-3) == 4


def test_pure_noise_scores_nothing():
    rng = np.random.default_rng(0)
    blank = pce(*unit_box(10), order="auto")
    assert np.median([fit(blank, rng.random((60, 10)), rng.normal(size=60)).diagnostics.Q2 for _ in range(9)]) < 0


@pytest.mark.parametrize("name", ["wing", "sobol_g", "logpost"])
def test_q2_predicts_the_error(name):
    function, d = TARGETS[name]
    X, new = doe(*unit_box(d), 150, rng=0), doe(*unit_box(d), 2000, rng=1)
    s = fit(pce(*unit_box(d), order="auto"), X, function(X))
    assert 0.4 < (1 - s.diagnostics.Q2) / (1 - holdout_r2(s, new, function(new))) < 2.5


@pytest.mark.parametrize(("name", "family"), [("ishigami", pce), ("logpost", gp)])
def test_auto_picks_the_better_family_on_one_design(name, family):
    function, d = TARGETS[name]
    target = Counted(function)
    s = emulate(Model(target, [(None, 0, 1)] * d), method="auto", nsamples=140, rng=0)
    assert (type(s), target.calls) == (family, 140)


def test_auto_copes_with_too_few_points_for_a_quadratic():
    s = emulate(Model(np.sum, normals(*"abcdefgh")), target=np.sum, method="auto", nsamples=30, rng=0)
    assert predict(s, np.ones(8)) == pytest.approx(8, abs=1e-3)
