import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal, special, stats
from support import FISHER, Counted, normals

from rise_py import Model, RiseWarning, estimate, print_estimation_results, pull_objective, rise, sample
from rise_py.engine.optimization.transform import BoundsTransform
from rise_py.engine.samplers import mcmc, mdd, rwmh
from rise_py.engine.samplers.convergence import diagnose, highest_density_interval


@given(st.lists(st.floats(-5, 5), min_size=4, max_size=4))
def test_unbounded_coordinates(u):
    space, u = BoundsTransform(np.array([-np.inf, 1, -np.inf, 2, 7]), np.array([np.inf, np.inf, 3, 5, 7])), np.array(u)
    x, log_slope = space.point(u)
    assert_allclose(space.coordinates(x), u, atol=1e-7)
    slopes = (space.point(u + 1e-4)[0] - space.point(u - 1e-4)[0])[:4] / 2e-4
    assert_allclose(space.slopes(x), slopes, rtol=1e-4)
    assert log_slope == pytest.approx(np.log(np.abs(slopes)).sum(), abs=1e-4)


def test_the_mode_of_a_linear_regression(capsys):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 3)) * [1, 100, 0.1], rng.normal(size=30)
    target = Counted(lambda b: stats.norm.logpdf(y - X @ b).sum())
    m = estimate(Model(target, normals("a", "b", "c")))
    covariance = np.linalg.inv(X.T @ X + np.eye(3))
    found = m.estimation.posterior_maximization
    assert_allclose((found.mode - covariance @ X.T @ y) / found.mode_stdev, 0, atol=1e-3)
    assert_allclose(found.vcov, covariance, rtol=2e-2)
    assert_allclose(found.hessian @ found.vcov, np.eye(3), atol=1e-8)
    exact = stats.multivariate_normal(cov=X @ X.T + np.eye(30)).logpdf(y)
    assert found.log_marginal_data_density_laplace == pytest.approx(exact, abs=1e-3)
    assert found.funevals == target.calls
    assert_allclose(pull_objective(m, nargout=5)[3], list(m.get("mode").values()))
    print_estimation_results(m)
    assert "Laplace" in capsys.readouterr().out


def test_the_higher_of_two_peaks():
    m = Model(lambda x: np.logaddexp(-20 * (x[0] + 2) ** 2, 3 - 20 * (x[0] - 2) ** 2), {"a": (-2, -4, 4)}).estimate()
    assert_allclose(m.estimation.modes.ravel(), [2, -2], atol=1e-3)


def test_a_mode_on_a_bound_and_a_flat_direction():
    found = (
        Model(lambda x: -10 * x[0] - (x[1] - 0.5) ** 2 * 50, {"a": (0.5, 0, 1), "b": (0.2, 0, 1)}).estimate().estimation
    )
    assert_allclose(found.mode, [0, 0.5], atol=1e-4)
    assert "On a bound: a" in repr(found)
    assert 0.03 < found.mode_stdev[0] < 0.3
    with pytest.warns(RiseWarning, match="flat"):
        found = Model(lambda x: -50 * (x.sum() - 1) ** 2, {"a": (0.4, 0, 1), "b": (0.4, 0, 1)}).estimate().estimation
    assert np.linalg.eigvalsh(found.vcov).min() > 0


@pytest.mark.filterwarnings("ignore:The posterior is flat or ends")
def test_a_start_that_fails_and_a_mode_at_the_edge_of_determinacy():
    m = rise(FISHER, data={"p": [2.0, -3, 2.5]}, priors={"phi": (0.5, 0, 2)})
    with pytest.warns(RiseWarning, match="ends at the mode"):
        assert m.estimate().get("mode")["phi"] == pytest.approx(1, abs=1e-3)
    with pytest.raises(ValueError, match="failed at the start and at 500 other draws.*indeterminate"):
        m.estimate(priors={"phi": (0.5, 0, 0.9)})


@pytest.mark.parametrize("seed", range(3))
def test_the_mode_of_fs2000(fs2000, seed):
    m = fs2000.estimate(rng=seed)
    assert m.estimation.log_post == pytest.approx(1389.609, abs=1e-3)
    assert m.get("rho") == m.get("mode")["rho"] != fs2000.get("rho")
    assert m.log_likelihood() == pytest.approx(m.estimation.log_lik)


@pytest.mark.parametrize(("chains", "rho"), [(1, 0.9), (4, 0.7), (4, -0.3)])
def test_diagnostics_agree_with_arviz(chains, rho):
    az = pytest.importorskip("arviz")
    draws = np.exp(signal.lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=(chains, 2000))) / 3)
    rhat, *sizes = diagnose(draws)
    theirs = az.ess(draws, method="bulk"), az.ess(draws, method="tail", prob=(0.05, 0.95)), az.ess(draws, method="mean")
    assert_allclose(sizes, theirs, rtol=1e-6)
    assert chains == 1 or rhat == pytest.approx(az.rhat(draws))


def test_effective_size_and_hpd_against_closed_forms():
    rng = np.random.default_rng(0)
    assert diagnose(signal.lfilter([1], [1, -0.9], rng.normal(size=(4, 50_000))))[1] == pytest.approx(2e5 / 19, rel=0.1)
    assert_allclose(highest_density_interval(rng.exponential(size=100_000), 0.9), [0, math.log(10)], atol=0.03)


def test_stuck_chains_never_look_healthy():
    with pytest.warns(RiseWarning) as caught:
        results = sample(rwmh(lambda x: -1e12 * x[0] ** 2, 0, tunedCov=1e6), rng=0)
    assert "never moved" in str(caught[0].message)
    assert results.mcmc.ess[0] < 2
    with pytest.warns(RiseWarning, match="Not converged"):
        results = sample(rwmh(lambda x: -2 * (abs(x[0]) - 5) ** 2, [[-5], [5]], names=["a"], tunedCov=1), rng=0)
    assert not results.mcmc.converged
    assert results.mcmc.ess[0] < 10


@pytest.fixture(scope="module")
def conjugate():
    """Poisson counts with a gamma prior, a coin with a beta prior, and a normal mean."""

    def log_likelihood(x):
        return 3 * math.log(x[0]) - 2 * x[0] + 9 * math.log(x[1]) + math.log1p(-x[1]) + stats.norm.logpdf(1 - x[2])

    priors = {"rate": (1, 2, 1, "gamma(hpp)"), "$\\coin{$": (0.5, 2, 2, "beta(hpp)"), **normals("mean")}
    exact = (
        math.lgamma(5)
        - 5 * math.log(3)
        + special.betaln(11, 3)
        - special.betaln(2, 2)
        + stats.norm.logpdf(1, 0, 2**0.5)
    )
    m = Model(log_likelihood, priors)
    return m, m.sample(2000, rng=0), exact


@pytest.mark.parametrize("method", ["mhm", "bridge", "importance", "cj"])
def test_marginal_density_matches_the_closed_form_within_its_error(conjugate, method):
    _, results, exact = conjugate
    found = getattr(mdd(results, rng=0), method)()
    assert abs(found - exact) < 3.5 * found.error < 0.1


def test_marginal_density_in_rise_form(conjugate):
    m, results, exact = conjugate
    ff, lb, ub = pull_objective(m)
    estimator = mdd(results, ff, lb, ub, rng=0)
    assert_allclose([estimator.laplace(), estimator.laplace_mcmc()], exact, atol=0.15)
    assert mdd(results, lambda x: -ff(x), lb, ub, None, None, True, rng=0).bridge() == estimator.bridge()
    with pytest.raises(ValueError, match="maximization=True"):
        mdd(results, lambda x: -ff(x), lb, ub).bridge()


def test_summary_exports_and_plots(conjugate, tmp_path):
    _, results, _ = conjugate
    summary = mcmc(results).summary()
    assert_allclose(summary["mean"], [5 / 3, 11 / 14, 0.5], atol=0.04)
    assert summary.loc["rate", "97.5%"] == pytest.approx(stats.gamma(5, scale=1 / 3).isf(0.025), abs=0.15)
    part = mcmc(results, ["a", "b", "c"], (range(100), None))
    assert part.to_pandas().loc[(2, 5), "b"] == results[2].draws[5, 1]
    run = results.mcmc
    for draw in (run.traceplot, run.meanplot, run.autocorrplot, run.densplot, run.scatterplot, results.plot):
        figure = draw()
        figure.savefig(tmp_path / "figure.png")
        assert all(ax.has_data() for ax in figure.axes)
    pytest.importorskip("arviz")
    posterior = part.to_arviz().posterior
    assert (list(posterior.data_vars), posterior["a"].dims, posterior["a"].shape) == (
        ["a", "b", "c"],
        ("chain", "draw"),
        (4, 100),
    )


def test_a_peak_behind_the_one_that_prior_draws_slide_down_to():
    """The starts alone find it under four of these six seeds."""
    gap = 9.0 * np.eye(6)[0]

    def log_likelihood(x):
        funnel = -0.5e4 * x @ x / (1 + np.sqrt(x @ x) / 0.3)
        return np.logaddexp(funnel, 2 - 0.5 * (100 * x - gap) @ (100 * x - gap))

    m = Model(log_likelihood, {f"x{i}": (-1.0, -8.0 * (i == 0), 2.0, "normal") for i in range(6)})
    assert_allclose([m.estimate(rng=seed).estimation.mode[0] for seed in range(6)], 0.09, atol=0.005)


def test_a_prior_s_pole_is_not_taken_for_the_mode():
    """At the lower bound the log posterior is higher by 40, on a sliver with 1e-3 of the mass."""
    m = Model(lambda x: np.logaddexp(-0.5 * ((x[0] - 1) / 0.1) ** 2, -12.0), {"s": stats.gamma(0.3)})
    assert m.log_posterior_kernel(m.priors.lb).log_post > m.log_posterior_kernel([1.0]).log_post + 30
    assert m.estimate().estimation.mode == pytest.approx([0.983], abs=0.002)
