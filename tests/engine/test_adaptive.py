import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, spatial, stats
from support import BRANIN_MINIMUM, Counted, branin, normals, unit_box

from rise_py import Model, RiseWarning, emulate, fit, holdout_r2, predict, pull_objective, refine
from rise_py.engine.evaluation import DesignError
from rise_py.engine.surrogates import (
    active_subspace,
    doe,
    ei_maximize,
    expected_improvement,
    gp,
    log_expected_improvement,
    pce,
)

BOX = unit_box(2)


def fitted(blank, function=branin, n=20):
    X = doe(n=n, priors=blank.priors, rng=0)
    return fit(blank, X, function(X))


@pytest.mark.parametrize("blank", [gp(*BOX), pce(*BOX, order=4)], ids=["gp", "pce"])
def test_refining_helps_and_a_batch_does_not_clump(blank):
    s, target, new = fitted(blank), Counted(branin), doe(*BOX, 1000, rng=9)
    better = refine(s, target, 16, "priors", s.design.priors, rounds=1, rng=0)
    assert (target.calls, len(s.design), len(better.design)) == (16, 20, 36)
    assert 1 - holdout_r2(better, new, branin(new)) < 0.7 * (1 - holdout_r2(s, new, branin(new)))
    assert spatial.distance.pdist(better.design.X[20:]).min() > 0.04


def test_a_gp_adds_its_first_point_where_it_is_least_sure():
    s = fitted(gp(*BOX))
    added = refine(s, branin, 1, rng=0).design.X[-1]
    assert predict(s, added, nargout=2)[1] > np.quantile(predict(s, doe(*BOX, 500, rng=1), nargout=2)[1], 0.98)


def test_refining_stops_at_the_target():
    target = Counted(branin)
    s = refine(fitted(gp(*BOX), n=12), target, 200, rounds=40, target_q2=0.995, rng=0)
    assert s.diagnostics.Q2 >= 0.995
    assert 0 < target.calls < 60


def test_refining_around_draws_keeps_q2_about_the_prior():
    draws = np.random.default_rng(0).normal([0.2, 0.7], 0.01, (200, 2))
    s = fitted(pce(*BOX, order=3), n=40)
    focused = refine(s, branin, 120, focus=draws, rng=0)
    assert np.abs(focused.design.X[40:] - [0.2, 0.7]).max() < 0.07
    new = doe(*BOX, 2000, rng=9)
    assert 0.5 < (1 - focused.diagnostics.Q2) / (1 - holdout_r2(focused, new, branin(new))) < 2.5


def test_a_model_refines_towards_its_posterior(fs2000):
    mode = ei_maximize(lambda x: fs2000.log_posterior_kernel(x)[0], priors=fs2000.priors, budget=120, rng=0).x
    near = mode + np.random.default_rng(0).normal(size=(200, 9)) * [
        0.02,
        0.002,
        0.001,
        0.001,
        0.05,
        0.05,
        0.001,
        5e-4,
        3e-4,
    ]
    near = np.abs(near).clip(max=fs2000.priors.ub)
    truth = fs2000.log_posterior_kernel(near).log_post
    first = emulate(fs2000, method="gp", rng=2)
    refined = fs2000.refine(100, focus="posterior", rng=0)
    assert fs2000.surrogate is refined
    assert np.std(predict(refined, near) - truth) < 0.4 * np.std(predict(first, near) - truth)


@pytest.mark.filterwarnings("ignore:.*evaluations failed")
def test_refining_keeps_failures_and_learns_to_avoid_them():
    m = Model(lambda x: branin(x) if x[0] < 0.5 else np.nan, [(None, 0, 1)] * 2)
    emulate(m, method="gp", rng=0)
    design = m.refine(30, rng=0).design
    assert set(design.failures) == set(np.flatnonzero(design.X[:, 0] >= 0.5))
    assert len(design.failures) < 15 + 10


def test_expected_improvement_values():
    assert expected_improvement(0, 1, 0) == pytest.approx(0.398942, abs=1e-6)
    assert log_expected_improvement(-40, 1, 0) == pytest.approx(-808.2986, abs=1e-4)
    assert_allclose(expected_improvement([2, -1], 0, 0.5), [1.5, 0])
    assert np.all(np.diff(log_expected_improvement(-np.geomspace(1e-2, 1e9, 300), 1, 0)) < 0)


@given(st.floats(-6, 6), st.floats(0.3, 3))
def test_expected_improvement_against_quadrature(mean, sd):
    exact = integrate.quad(lambda y: y * stats.norm.pdf(y, mean, sd), 0, max(mean, 0) + 12 * sd, epsabs=0)[0]
    assert expected_improvement(mean, sd, 0) == pytest.approx(exact, rel=1e-6)


def test_failures_count_in_the_budget():
    def function(x):
        return -((x[0] - 0.3) ** 2) if x[0] <= 0.6 else np.nan

    target = Counted(function)
    xmode, fmode, g = ei_maximize(target, [0], [1], "budget", 20, rng=0)
    assert (target.calls, fmode) == (20, function(xmode))
    assert xmode[0] == pytest.approx(0.3, abs=1e-3)
    assert g.design.failures
    assert predict(g, 0.4) == pytest.approx(-0.01, abs=1e-3)


def test_a_maximum_on_a_bound():
    target = Counted(lambda x: x[0])
    found = ei_maximize(target, 0, 1, budget=30, rng=0)
    assert (found.x[0], found.on_bound) == (1, ["x1"])
    assert target.calls == len(np.unique(found.design.X)) <= 30
    assert "On a bound" in repr(found)


def test_branin_and_seeds():
    first, again = (ei_maximize(lambda x: -branin(x), *BOX, budget=40, rng=3) for _ in range(2))
    assert first.value > -BRANIN_MINIMUM - 1e-3
    assert_array_equal(first.design.X, again.design.X)


def test_the_mode_of_fs2000(fs2000):
    ff, lb, ub = pull_objective(fs2000)
    _, fmode, _ = ei_maximize(lambda x: -ff(x), lb, ub, budget=150, priors=fs2000.priors, rng=0, progress=False)
    assert fmode > 1389.609 - 0.5


def test_blocks_fixed_parameters_and_flat_targets():
    priors = {"dirichlet_1": (0.2, "p", 0.3, "q", 0.3), "k": (2, 2, 2)}
    found = ei_maximize(lambda x: np.log([x[0], x[1], 1 - x[0] - x[1]]) @ [1, 3, 6], priors=priors, budget=35, rng=0)
    assert_allclose(found.x, [0.1, 0.3, 2], atol=0.01)
    assert ei_maximize(lambda x: 1.0, *BOX, budget=10, rng=0).value == 1
    with pytest.raises(DesignError, match="never worked"):
        ei_maximize(lambda x: np.nan, *BOX, budget=10)


@pytest.mark.parametrize("method", ["pce", "gp"])
def test_the_active_direction_of_a_linear_function(method):
    found = active_subspace(
        emulate(Model(np.sum, normals("a", "b")), target=lambda x: x[0] + 2 * x[1], method=method, rng=0)
    )
    assert_allclose(found.eigenvalues, [5, 0], atol=1e-3)
    assert_allclose(found.eigenvectors[:, 0], np.array([1, 2]) / 5**0.5, atol=1e-4)
    assert_allclose(found.activity, [1, 4], atol=1e-3)
    assert found.dimension == 1


def test_active_subspace_coordinates():
    s = fitted(pce([0, 0], [1, 10]), lambda X: X[:, 0] ** 2 + X[:, 1])
    assert_allclose(active_subspace(s, coordinates="raw").activity, [4 / 3, 1], rtol=1e-3)
    assert_allclose(active_subspace(s).activity, [4 / 3 / 12, 100 / 12], rtol=1e-3)
    with pytest.warns(RiseWarning, match="Poor fit"):
        active_subspace(fitted(pce(*BOX, order=1)))


@pytest.mark.parametrize("options", [{"method": "gp"}, {"order": 3, "nsamples": 300}, {"order": "auto"}])
def test_gradients_against_differences(fs2000, options):
    s = emulate(fs2000, options, rng=0)
    x = s.design.X[0]
    steps = np.diag(1e-4 * np.ptp(fs2000.priors.ppf([[0.4] * 9, [0.6] * 9]), axis=0))
    changes = (predict(s, x + steps) - predict(s, x - steps)) / 2
    assert_allclose(s.gradient(x)[0] * steps.diagonal(), changes, atol=1e-4 * np.abs(changes).max())
