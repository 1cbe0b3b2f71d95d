import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.spatial.distance import pdist
from sklearn.svm import SVR

from rise_py import RiseWarning, emulate, fit, invert, predict, refine, sobol
from rise_py.engine.inversion import SurrogateLikelihood, calibrate, coverage
from rise_py.engine.samplers.smc.vectorised import particles
from rise_py.engine.surrogates import (
    compare,
    design_quality,
    doe,
    error_map,
    gp,
    learning_curve,
    parameter_shift,
    pce,
    regressor,
    split,
)
from rise_py.engine.surrogates.curves import ERROR_SCALES, scores_and_factors
from rise_py.examples import afterslip

SLOPES = np.array([np.ones(12), np.linspace(-1, 2, 12)])
BOX = [-3, -3], [3, 3]
TRUTH = np.array([-0.3, -2.5, 3.0])


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module")
def study():
    X = afterslip.lb + np.random.default_rng(0).uniform(size=(4000, 3)) * (afterslip.ub - afterslip.lb)
    return split(X, afterslip(X), priors=afterslip.priors)


@pytest.fixture(scope="module")
def s(study):
    return fit(gp(priors=afterslip.priors), study.train.rows(slice(100)))


@pytest.fixture(scope="module")
def linear():
    X = doe(*BOX, 48, rng=0)
    return fit(pce(*BOX, order=1), X, X @ SLOPES)


@pytest.fixture
def data():
    return afterslip(TRUTH) + 2 * np.random.default_rng(0).normal(size=40)


@settings(max_examples=15)
@given(st.tuples(*[st.floats(0, 1)] * 3))
def test_afterslip_solves_its_equation(shares):
    log_a, log_v0, step = x = afterslip.lb + shares * (afterslip.ub - afterslip.lb)

    def rate(_, tau):
        return -6 * np.exp(log_v0) * np.sinh(tau / np.exp(log_a))

    solved = integrate.solve_ivp(rate, (0, 1), [step], "LSODA", afterslip.times, rtol=1e-10, atol=1e-12)
    assert_allclose(afterslip(x), 200 * (step - solved.y[0]), atol=1e-4)


def test_the_studys_rows_are_reproduced(study):
    found = compare(study.train, study.test, families=["linear", "quadratic", "neighbours"], sizes=[50, 400])
    assert_allclose(list(found.rms.values()), [[110.81, 108.80], [53.08, 47.36], [53.95, 30.17]], rtol=0.02)
    assert found.best is found.fits["neighbours"]


def test_reported_errors_predict_new_ones(s, study):
    mean, sd = predict(s, study.validation.X, nargout=2)
    errors = mean - study.validation.y
    assert rms(errors) < 10
    assert 0.5 < s.diagnostics.rmse / rms(errors) < 2
    assert 0.9 < np.mean(np.abs(errors) < 1.96 * sd) < 0.99


def test_truncation_is_in_the_sd_and_the_covariance(study):
    s = fit(gp(priors=afterslip.priors), study.train.rows(slice(100)), modes=1)
    mean, sd, covariance = predict(s, study.validation.X, nargout=3)
    assert_allclose(np.diagonal(covariance, axis1=1, axis2=2), sd**2)
    assert 0.75 < rms(sd) / rms(mean - study.validation.y) < 1.33


def test_the_tolerance_sets_the_modes(study):
    train, blank = study.train.rows(slice(400)), regressor("linear", priors=afterslip.priors)
    loose, tight = (fit(blank, train, noise=2, tolerance=tolerance) for tolerance in (5, 0.05))
    gaps = study.validation.y - tight.centre
    assert loose.modes < tight.modes
    assert np.abs(gaps - gaps @ np.linalg.pinv(tight.shapes) @ tight.shapes).max() < 2 * 0.1


def test_indices_of_a_linear_curve(linear):
    indices = sobol(linear)
    assert_allclose(indices.total, np.sum(SLOPES**2, axis=1) / np.sum(SLOPES**2), atol=1e-6)
    assert_allclose(indices.total_by_output, (SLOPES**2 / np.sum(SLOPES**2, axis=0)).T, atol=0.01)


def test_refining_lowers_the_error(s, study):
    better = refine(s, afterslip, 60, rounds=2, rng=0)
    before, after = (rms(each.predict(study.validation.X) - study.validation.y) for each in (s, better))
    assert len(better.design) == 160
    assert after < 0.7 * before


def test_emulate_takes_a_vector_target(fs2000):
    def target(x):
        return x[0] * np.arange(5) + x[1] ** 2

    s, X = emulate(fs2000, target=target, method="gp", nsamples=60, rng=0), fs2000.priors.sample(20, rng=1)
    assert_allclose(s.predict(X), [target(x) for x in X], atol=0.01)


@pytest.mark.parametrize("estimator", [SVR(C=100, epsilon=0.001), "network"], ids=["one output only", "network"])
def test_any_regressor_fits(estimator):
    X, new = doe(*BOX, 60, rng=0), doe(*BOX, 50, rng=1)
    s = fit(regressor(estimator, *BOX), X, X @ SLOPES)
    assert rms(s.predict(new) - new @ SLOPES) < 0.05 * rms(new @ SLOPES)


def test_a_repeated_point_stays_in_one_set():
    X = np.tile(doe(*BOX, 50, rng=0), (2, 1))
    sets = [{*map(bytes, part.X)} for part in split(X, X @ SLOPES, *BOX, shuffle=True, rng=0)]
    assert [len(each) for each in sets] == [40, 5, 5]
    assert len(set.union(*sets)) == 50


def test_training_points_may_not_grade(study):
    with pytest.raises(ValueError, match="also training points"):
        compare(study.train, study.train.rows(slice(5)))


def test_design_quality():
    spread, random = doe([0, 0], [1, 1], 64, rng=0), np.random.default_rng(0).random((64, 2))
    assert design_quality(spread, [0, 0], [1, 1]).discrepancy < design_quality(random, [0, 0], [1, 1]).discrepancy
    assert_allclose(design_quality(random, [0, 0], [1, 1]).smallest_distance, pdist(random).min())


def test_learning_curves_are_in_noise_units(study):
    blank, train = regressor("quadratic", priors=afterslip.priors), study.train.rows(slice(100))
    curve = learning_curve(blank, train, study.test, noise=2)
    assert curve.sizes == [25, 50, 100]
    assert_allclose(next(iter(curve.rms.values()))[-1], 49.31 / 2, rtol=0.02)


def test_the_error_map_has_each_pair(s, study):
    assert len(error_map(s, study.validation).axes) == 4


def test_points_outside_the_training_region_are_flagged(s):
    assert s.outside([TRUTH, [-0.3, -2.5, 7.0]]).tolist() == [False, True]


def test_the_shift_undoes_a_change_of_parameters(linear):
    assert_allclose(parameter_shift(linear, [0, 0], [0.3, -0.2] @ SLOPES)["shift"], [0.3, -0.2])


@pytest.mark.parametrize("error", ["none", "global", "local"])
def test_the_likelihood_equals_the_dense_normal(s, data, error):
    noise, seen = 4 * 0.5 ** np.abs(np.subtract.outer(range(40), range(40))), np.arange(40) != 7
    likelihood = SurrogateLikelihood(s, np.where(seen, data, np.nan), noise, error)

    def density(added):
        return stats.multivariate_normal(s.predict(TRUTH)[seen], (noise + added)[seen][:, seen]).pdf(data[seen])

    if error == "local":
        spread = scores_and_factors(s, TRUTH[None], local=True)[1][0] @ s.shapes
        truncation = s.directions[s.modes :].T @ s.directions[s.modes :] + np.diag(s.scatter)
        expected = s.scale_weights @ [density(scale**2 * spread.T @ spread + truncation) for scale in ERROR_SCALES]
    else:
        expected = density(s.covariance() if error == "global" else 0)
    assert_allclose(likelihood(TRUTH), np.log(expected), rtol=1e-8)


def test_an_inversion_is_a_model(linear):
    data = [0.5, -1] @ SLOPES + 0.3 * np.random.default_rng(0).normal(size=12)
    m, mean = invert(linear, data, 0.3), np.linalg.lstsq(SLOPES.T, data)[0]
    sd = 0.3 * np.sqrt(np.linalg.inv(SLOPES @ SLOPES.T).diagonal())
    draws = m.sample(1000, rng=0).draws
    assert_allclose(m.estimate(rng=0).estimation.mode, mean, atol=1e-3)
    assert_allclose(draws.mean(axis=0), mean, atol=0.01)
    assert_allclose(draws.std(axis=0), sd, rtol=0.1)
    assert all(name in str(m.sensitivity(rng=0)) for name in m.names)


def test_particles_find_the_evidence(linear):
    drawn = particles(stats.multivariate_normal([1, 0], 1e-4).logpdf, linear.priors, np.random.default_rng(0))
    assert abs(drawn.log_evidences[0] + np.log(36)) < 0.5
    assert_allclose(drawn.X.std(axis=0), 0.01, rtol=0.15)


def test_an_exact_surrogate_covers_as_it_claims(linear):
    found = coverage(linear, lambda x: x @ SLOPES, 0.1, repeats=150, rng=0)
    area = np.pi * stats.chi2(2).ppf(0.9) * 0.01 / np.sqrt(np.linalg.det(SLOPES @ SLOPES.T))
    assert stats.kstest(found.ranks, "uniform").pvalue > 0.01
    assert_allclose(np.median(found.volumes[:, 1]), area, rtol=0.15)


def test_ignoring_the_error_under_covers(s):
    naive, allowed = (coverage(s, afterslip, 2, repeats=25, known=["step"], error=e, rng=0) for e in ("none", "local"))
    assert naive.covered[1] < 0.5 < 0.7 < allowed.covered[1]


def test_calibration_reaches_the_true_posterior(s, data):
    def true_likelihood(X):
        return -np.sum((afterslip(X) - data) ** 2, axis=1) / 8

    rng = np.random.default_rng(0)
    exact = np.vstack([particles(true_likelihood, s.priors, rng).X for _ in range(10)])
    found = calibrate(s, afterslip, data, 2, rounds=2, rng=0)
    before, after = (rms(each.predict(exact) - afterslip(exact)) for each in (s, found.surrogate))
    draws = found.sample(1500, exact=True, rng=0).draws
    assert after < 0.3 * before
    assert np.all(np.abs(draws.mean(axis=0) - exact.mean(axis=0)) < 0.25 * exact.std(axis=0))
    assert_allclose(draws.std(axis=0), exact.std(axis=0), rtol=0.2)


def test_failed_rows_are_left_out_and_reported():
    X = doe(*BOX, 48, rng=0)
    Y = X @ SLOPES
    Y[3, 5] = np.nan
    with pytest.warns(RiseWarning, match="left out"):
        assert fit(pce(*BOX, order=1), X, Y).diagnostics.N == 47


@pytest.mark.parametrize(
    ("size", "noise", "message"), [(11, 1, "12 outputs"), (12, 0, "positive"), (12, np.ones((12, 12)), "definite")]
)
def test_bad_inversions_are_refused(linear, size, noise, message):
    with pytest.raises(ValueError, match=message):
        invert(linear, np.zeros(size), noise)


def test_outputs_in_other_units_are_not_dropped():
    s = emulate(
        lambda x: [1e8 * x[0], 1e-3 * x[1] ** 3], priors={"F": (10, 8, 12), "L": (2, 1.5, 2.5)}, method="gp", rng=0
    )
    assert_allclose(s.predict([9, 2.4]), [9e8, 1e-3 * 2.4**3], rtol=0.01)
    assert_allclose(s.sobol().total_by_output, np.eye(2), atol=0.02)


@pytest.mark.parametrize("method", ["pce", "gp"])
def test_a_function_of_one_number_is_emulated_itself_and_inverted(method):
    s = emulate(
        lambda x: 2 * x[0] + 0.1 * x[1], priors=dict.fromkeys("ab", (0.0, 0.0, 1.0, "normal")), method=method, rng=0
    )
    assert s.predict([1, 1]) == pytest.approx(2.1, abs=0.01)  # with no log prior in it
    mode = invert(s, 1.0, 0.5).estimate().estimation.mode
    assert_allclose(mode, np.array([2, 0.1]) / (4.01 + 0.25), atol=0.01)
    with pytest.raises(TypeError, match="priors="):
        emulate(lambda x: 0.0)
