"""The automatic sampler's parts, its exactness with gradients and poor screens, its limits, and `start=`."""

import math
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from posteriors import POSTERIORS, discrepancies, exact_draws
from scipy import special, stats
from support import Counted, normals

from rise_py import Model, RiseWarning, load, sample
from rise_py.engine.evaluation import Density, Objective
from rise_py.engine.neural import Perceptron
from rise_py.engine.optimization.transform import TransformedDensity
from rise_py.engine.samplers import automatic, ensemble, rwmh
from rise_py.engine.samplers.automatic.mixture import Mixture
from rise_py.engine.samplers.automatic.screen import EXTRA_NORMALS, Screen
from rise_py.engine.samplers.automatic.transition import SurrogateTransition, Tuning

short_runs = pytest.mark.filterwarnings("ignore:Not converged", "ignore:Chain .* never moved")


def random_screen(d, widths, rng, count=2):
    roots = rng.normal(size=(count, d, d)) / 3 + np.eye(d)
    mixture = Mixture(rng.dirichlet([5] * count), rng.normal(size=(count, d)), roots @ roots.mT + 0.2 * np.eye(d))
    residual, support = (Perceptron.random(d, widths, rng).scaled(20.0) for _ in range(2))
    return Screen(mixture, np.full(count, 0.5), residual, support, cap=1.0)


def by_numpy(screen, U):
    base = screen.mixture.with_gradient(U)[0]
    return base + np.minimum(screen.residual(U), screen.cap) + special.log_expit(screen.support(U))


@given(st.integers(1, 9), st.lists(st.integers(1, 13), min_size=1, max_size=3), st.integers(0, 99))
def test_the_compiled_screen_is_the_mixture_and_its_networks(d, widths, seed):
    screen = random_screen(d, widths, rng := np.random.default_rng(seed))
    U = rng.normal(size=(5, d))
    assert_allclose([screen(u) for u in U], by_numpy(screen, U), atol=0.02)


def test_steps_on_a_screen_follow_it():
    screen = random_screen(2, [8, 8], rng := np.random.default_rng(0), count=3)
    u, draws = np.zeros(2), []
    for noise in rng.standard_normal((30_000, 1, 2 + EXTRA_NORMALS)):
        draws.append(u := screen.steps(u, noise)[0])
    grid = rng.uniform(-9, 9, (600_000, 2))
    exact = rng.choice(grid, 20_000, p=special.softmax(by_numpy(screen, grid)))
    assert discrepancies(np.array([draws]), exact[None]).max() < 4.5


def test_a_tilted_mixture_is_the_product():
    mixture, rng = random_screen(3, [1], np.random.default_rng(0)).mixture, np.random.default_rng(1)
    centre, slope, form, U = rng.normal(size=3), rng.normal(size=3), np.diag([-1, 0.05, 0]), rng.normal(size=(9, 3))
    expected = mixture.with_gradient(U)[0] + np.einsum("ij,ij->i", slope + (U - centre) @ form / 2, U - centre)
    assert np.ptp(mixture.tilted(centre, slope, form).with_gradient(U)[0] - expected) < 1e-9


@pytest.mark.parametrize("has_gradient", [False, True])
def test_a_wrong_screen_leaves_the_draws_exact_and_the_chain_moving(has_gradient):
    """The screen is a third as wide as the target, and off centre, so much of the mass is far above it."""
    objective = Objective(lambda x: -0.5 * x @ x, (lambda x: -x) if has_gradient else None)
    density = Density(objective.function, np.full(2, -np.inf), np.full(2, np.inf), None, objective.with_gradient)
    mixture = Mixture(np.array([0.7, 0.3]), np.array([[0.5, 0], [-0.5, 1]]), np.array([np.eye(2) / 9, np.eye(2) / 4]))
    tuning = Tuning(Screen.of_mixture(mixture), 2, 0.0, np.array([1.0, 2.0]))
    start = TransformedDensity(density, True).evaluate(np.zeros(2))
    chain, draws = SurrogateTransition(tuning, density, start, np.random.default_rng(0)), []
    for _ in range(15_000):
        chain.step()
        draws.append(chain.x)
    assert discrepancies(np.array([draws]), np.random.default_rng(0).normal(size=(1, 100_000, 2))).max() < 4.5
    assert_allclose(np.std(draws, axis=0), 1, atol=0.12)


@pytest.mark.filterwarnings("ignore:The target raised")  # differences fail within rounding of a bound
@pytest.mark.parametrize("name", POSTERIORS)
def test_draws_with_a_gradient_follow_the_target(name):
    known = POSTERIORS[name]

    def gradient(x):
        steps = 1e-6 * np.diag(np.minimum(x, known.ub - x) if known.lb else np.ones(len(x)))
        return [(known.log_density(x + step) - known.log_density(x - step)) / (2 * step.sum()) for step in steps]

    results = sample(automatic(known.log_density, known.x0, known.lb, known.ub, gradient=gradient, N=3000), rng=0)
    assert results.mcmc.ess.min() > 2000
    assert discrepancies(results.mcmc.draws, exact_draws(known)).max() < 4.5


def test_a_posterior_pressed_against_a_curved_edge():
    """A layer 0.02 thick under a parabola, and four parameters that the edge does not depend on."""

    def target(x):
        depth = 0.03 * x[1] ** 2 - x[0]
        return -50 * depth - 0.5 * x[1:] @ x[1:] if depth > 0 else math.nan

    def gradient(x):
        return np.array([50, -4 * x[1], *-x[2:]])

    results = sample(automatic(target, [-1, 1, 0, 0, 0, 0], gradient=gradient, cost=2e-5), rng=0)
    exact = (rng := np.random.default_rng(0)).normal(size=(1, 100_000, 6))
    exact[..., 0] = 0.03 * exact[..., 1] ** 2 - rng.exponential(0.02, 100_000)
    assert results.mcmc.ess.min() > 1000
    assert discrepancies(results.mcmc.draws, exact).max() < 4.5


def test_three_peaks_get_their_weights():
    centres, sds, weights = np.array([[-4] * 5, [0] * 5, [5] * 5]), np.array([0.6, 1, 0.8]), np.array([0.1, 0.6, 0.3])

    def terms(x):
        return np.log(weights / sds**5) - 0.5 * np.sum((x - centres) ** 2, axis=1) / sds**2

    def gradient(x):
        return special.softmax(terms(x)) / sds**2 @ (centres - x)

    m = Model(lambda x: np.logaddexp.reduce(terms(x)), dict.fromkeys("abcde", (0.5, -8, 8)), gradient=gradient)
    draws = m.sample(starts=40, rng=0).draws.mean(axis=1)
    assert_allclose(np.histogram(draws, [-8, -2.5, 3, 8])[0] / len(draws), weights, atol=0.035)


@short_runs
@pytest.mark.filterwarnings("ignore:MaxTime or MaxFunEvals")
@pytest.mark.parametrize("limit", [150, 1000, 4000])
@pytest.mark.parametrize("name", ["values", "gradients", "rwmh", "ensemble"])
def test_a_limit_on_calls_binds_the_whole_call_and_draws_come_back(name, limit):
    target, options = Counted(lambda x: -0.5 * x @ x), {"N": 5000, "MaxFunEvals": limit, "nchain": 4}
    kind = {"rwmh": rwmh, "ensemble": ensemble}.get(name, automatic)
    with pytest.warns(RiseWarning, match="stopped a chain"):
        results = sample(kind(target, [0.5, 1], **options, **{"gradient": np.negative} if name == "gradients" else {}))
    assert limit - 80 <= results.funevals == target.calls <= limit
    assert len(results) == 4


@short_runs
@pytest.mark.filterwarnings("ignore:MaxTime or MaxFunEvals")
def test_a_limit_on_time_binds_the_whole_call():
    Model(np.sum, normals("a")).sample(1, warmup=0)  # loads the kernels
    results = Model(lambda x: time.sleep(0.004) or -x @ x, normals("a", "b")).sample(MaxTime=2)
    assert results.funevals <= 504
    assert len(results) == 4


@short_runs
def test_with_a_checkpoint_a_limit_stops_the_warm_up_and_changes_no_draw(tmp_path):
    gradient = Counted(lambda x: -2 * x)
    m, options = Model(lambda x: -x @ x, normals("a", "b"), gradient=gradient), {"N": 30, "rng": 0}
    with pytest.raises(ValueError, match="checkpoint holds the work"):
        m.sample(**options, MaxFunEvals=500, checkpoint=tmp_path / "c.db")
    resumed, calls = m.sample(**options, checkpoint=tmp_path / "c.db"), gradient.calls
    assert_array_equal(resumed.draws, m.sample(**options).draws)
    assert calls < gradient.calls - calls + 200  # the first call's 500 were not paid for again
    assert_array_equal(load(tmp_path / "c.db").extend(70, m).draws, m.sample(100, rng=0).draws)


def regression(n, has_gradient=True, prior_sd=1.0, shift=0.0):
    """A model of the first `n` observations, and draws of its exact posterior."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 4))[:n], rng.normal(size=60)[:n]
    y = y + shift * X[:, 0]
    covariance = np.linalg.inv(X.T @ X + np.eye(4) / prior_sd**2)
    gradient = (lambda b: X.T @ (y - X @ b)) if has_gradient else None
    priors = dict.fromkeys("abcd", stats.norm(0, prior_sd))
    m = Model(lambda b: -0.5 * np.sum((y - X @ b) ** 2), priors, gradient=gradient)
    return m, rng.multivariate_normal(covariance @ X.T @ y, covariance, (1, 50_000))


@pytest.mark.parametrize("has_gradient", [False, True])
def test_earlier_results_warm_up_for_more_data_or_another_prior(has_gradient, tmp_path):
    cold = regression(40, has_gradient)[0].sample(1000, rng=0)
    cold.save(tmp_path / "cold.rise")
    for (m, exact), start in [
        (regression(43, has_gradient), cold),
        (regression(40, has_gradient, prior_sd=0.5), load(tmp_path / "cold.rise")),
    ]:
        warm = m.sample(1000, start=start, rng=1)
        assert warm[0].stats.warmup_funevals < cold[0].stats.warmup_funevals / 2
        assert warm.mcmc.ess.min() > 1000
        assert discrepancies(warm.mcmc.draws, exact).max() < 4.5


def test_a_start_that_is_far_off_or_has_no_screen_gets_a_whole_warm_up():
    cold, (m, exact) = regression(10, False)[0].sample(1000, rng=0), regression(60, False, shift=3.0)
    for start in (cold, cold.draws, replace(cold, continuation=None)):
        results = m.sample(1000, start=start, rng=1)
        assert results.mcmc.ess.min() > 1000
        assert discrepancies(results.mcmc.draws, exact).max() < 4.5
    with pytest.raises(ValueError, match="other parameters"):
        Model(np.sum, normals("d", "c", "b", "a")).sample(start=cold)
    with pytest.raises(ValueError, match="no draw of start"):
        m.set(priors=dict.fromkeys("abcd", (5.5, 5, 6))).sample(start=cold)


def test_a_random_walk_tunes_to_the_rate_that_is_asked():
    results = sample(
        rwmh(lambda x: -x @ x / 2, 0, tunedCov=240**2, alpha=0.6, N=8000, burnin=4000), do_tuning=True, rng=0
    )
    assert results[0].stats.accept_ratio == pytest.approx(0.6, abs=0.08)
    with pytest.raises(ValueError, match="between 0 and 1"):
        rwmh(np.sum, 0, alpha=44)
