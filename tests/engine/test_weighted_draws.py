"""Sequential Monte Carlo, reweighting and power scaling, against closed forms and ArviZ."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from posteriors import POSTERIORS
from scipy import special, stats
from support import Counted, normals

from rise_py import Model, RiseWarning, load, prior_sensitivity, reweight, sample
from rise_py.engine.samplers import mdd, rwmh, smc
from rise_py.engine.samplers.psis import smoothed_weights
from rise_py.engine.samplers.smc.tempering import systematic_resample

short_runs = pytest.mark.filterwarnings("ignore:The effective sample size", "ignore:The groups disagree")
Y = np.random.default_rng(0).normal(1.5, 1, 30)


def mean_model(n, centre=0.0, sd=1.0):
    """The mean of the first `n` observations, with its posterior mean, sd and log evidence."""
    precision, y = n + sd**-2, Y[:n]
    m = Model(Counted(lambda x: -0.5 * np.sum((y - x[0]) ** 2 + math.log(2 * math.pi))), {"mu": stats.norm(centre, sd)})
    evidence = stats.multivariate_normal(np.full(n, centre), np.eye(n) + sd**2).logpdf(y)
    return m, (y.sum() + centre / sd**2) / precision, precision**-0.5, evidence


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20).filter(lambda w: sum(w) > 0.01), st.floats(0, 0.999))
def test_systematic_resampling_is_within_one_of_the_expected_counts(weights, offset):
    counts = np.bincount(systematic_resample(np.array(weights), 50, offset), minlength=len(weights))
    assert np.all(np.abs(counts - 50 * np.array(weights) / sum(weights)) < 1 + 1e-9)


@pytest.mark.parametrize("has_gradient", [False, True])
def test_particles_give_a_conjugate_posterior_and_its_evidence(has_gradient):
    """A Poisson rate whose prior is cut, a coin, a held parameter, and a failure over part of the prior."""

    def log_likelihood(x):
        return math.nan if x[1] < 0.3 else 30 * math.log(x[0]) - 20 * x[0] + 19 * math.log(x[1]) + 3 * math.log1p(-x[1])

    priors = {"rate": (1, 2, 1, "gamma(hpp)", 0, 3), "coin": (0.5, 2, 2, "beta(hpp)"), "held": (1, 1, 1)}
    gradient = (lambda x: [30 / x[0] - 20, 19 / x[1] - 3 / (1 - x[1]), 0]) if has_gradient else None
    found = Model(log_likelihood, priors, gradient=gradient).sample(sampler="smc", rng=0)
    exact = math.lgamma(32) - 32 * math.log(21) + special.betaln(21, 5) - special.betaln(2, 2)
    assert found.log_evidence == pytest.approx(exact, abs=0.18)
    assert 0.005 < found.log_evidence_error < 0.1
    summary = found.summary()
    assert_allclose(summary["mean"], [32 / 21, 21 / 26, 1], rtol=0.025)
    assert_allclose(summary["sd"], [32**0.5 / 21, stats.beta(21, 5).std(), 0], rtol=0.1)
    assert_allclose(np.average(found.draws, 0, found.weights), summary["mean"])
    assert found.converged
    assert "marginal data density" in repr(found)
    assert found.plot().axes[0].has_data()


def test_particles_weigh_two_modes_of_a_plain_density():
    found = sample(smc(POSTERIORS["two modes"].log_density, None, [-9, -9], [9, 9], N=4000), rng=0)
    assert found.weights @ (found.draws[:, 0] < 0) == pytest.approx(0.3, abs=0.05)
    assert found.log_evidence == pytest.approx(math.log(2 * math.pi), abs=0.2)


@short_runs
def test_the_errors_of_particles_are_their_spread():
    m, mean, _, evidence = mean_model(30)
    runs = [sample(smc(m, N=240), rng=seed) for seed in range(40)]
    for errors, stated in (
        ([run.log_evidence - evidence for run in runs], [run.log_evidence_error for run in runs]),
        ([run.weights @ run.draws[:, 0] - mean for run in runs], [run.summary()["mcse"].item() for run in runs]),
    ):
        assert 0.6 < np.linalg.norm(errors) / np.linalg.norm(stated) < 1.6


@short_runs
@pytest.mark.parametrize("gradient", [None, np.negative])
def test_particles_do_not_depend_on_workers_and_resume(gradient, tmp_path):
    target = Counted(lambda x: -0.5 * x @ x)
    sampler = smc(target, None, [-9, -9], [9, 9], N=160, gradient=gradient)
    alone = sample(sampler, rng=0, checkpoint=tmp_path / "smc.db")
    assert_array_equal(sample(sampler, rng=0, checkpoint=tmp_path / "smc.db").draws, alone.draws)
    assert target.calls == alone.funevals + 2
    assert_array_equal(sample(sampler, rng=0, n_jobs=2).draws, alone.draws)


@pytest.mark.parametrize("gradient", [None, lambda x: -1e4 * x])
def test_particles_keep_to_a_limit_and_say_that_they_fell_short(gradient):
    target = Counted(lambda x: -0.5e4 * x @ x)
    with pytest.warns(RiseWarning, match="short of the posterior"):
        found = sample(smc(target, None, [-9, -9], [9, 9], N=160, gradient=gradient, MaxFunEvals=1500), rng=0)
    assert (found.converged, math.isnan(found.log_evidence), target.calls <= 1500) == (False, True, True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: smc(np.sum, [0, 0]), "give it priors="),
        (lambda: smc(np.sum, [0], [0], [np.inf]), "finite bounds"),
        (lambda: smc(np.sum, [0, 0, 0], [0, 0], 1), "2 values for 3"),
        (lambda: smc(np.sum, [0], 0, 1, N=10), "N must"),
        (lambda: sample(smc(lambda x: 1 / 0, [0], 0, 1)), "works at only 0 of 2,000.*ZeroDivisionError"),
    ],
)
def test_refusals_of_particles(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("spread", [0.3, 1, 2.5])
def test_smoothed_weights_agree_with_arviz(spread):
    az = pytest.importorskip("arviz")
    if not hasattr(az, "psislw"):
        pytest.skip("this ArviZ has no psislw")
    log_ratios = spread * np.random.default_rng(0).normal(size=4000)
    (weights, k), (logs, theirs) = smoothed_weights(log_ratios), az.psislw(log_ratios)
    assert k == pytest.approx(theirs, abs=1e-6)
    assert_allclose(weights, np.exp(logs), rtol=1e-6)


@pytest.mark.parametrize("shape", [0.2, 0.5, 0.9])
def test_the_shape_of_a_known_tail(shape):
    log_ratios = shape * np.random.default_rng(0).exponential(size=400_000)
    assert smoothed_weights(log_ratios)[1] == pytest.approx(shape, abs=0.15)


@pytest.fixture(scope="module")
def earlier():
    m, _, _, evidence = mean_model(20)
    return m, m.sample(3000, rng=0), evidence


def test_reweighting_for_more_data(earlier, tmp_path):
    (_, results, before), (m, mean, sd, evidence) = earlier, mean_model(24)
    results.save(tmp_path / "earlier.rise")
    found = reweight(load(tmp_path / "earlier.rise"), m)
    row = found.summary().loc["mu"]
    assert abs(row["mean"] - mean) < 4.5 * row["mcse"] < 0.1 * sd
    assert_allclose([row["sd"], found.draws.std(), found.draws.mean()], [sd, sd, mean], rtol=0.05)
    assert found.log_bayes_factor == pytest.approx(evidence - before, abs=0.04)
    assert found.converged and found.pareto_k < 0.5
    assert_array_equal(found.importance_weights, results.reweight(m).importance_weights)


def test_reweighting_for_another_prior_calls_the_likelihood_only_to_check_it(earlier):
    (m, results, _), (_, mean, sd, _) = earlier, mean_model(20, 1.0, 0.4)
    found = results.reweight(m.set(priors={"mu": stats.norm(1, 0.4)}))
    assert_allclose(found.summary().loc["mu", ["mean", "sd"]], [mean, sd], rtol=0.04)
    assert found.funevals == 3
    same = results.reweight(m)
    assert same.converged and np.ptp(same.importance_weights) < 1e-12


def test_weights_that_fail_say_so(earlier):
    m, results, _ = earlier
    with pytest.warns(RiseWarning, match="weights fail: Pareto k"):
        found = results.reweight(m.set(priors={"mu": stats.norm(3.5, 0.35)}, prior_trunc=1e-30))
    assert found.pareto_k > 0.7 and not found.converged
    cut = m.set(priors={"mu": (1, 0, 1.3)}).sample(500, rng=0)
    with pytest.warns(RiseWarning, match="draws of mu end at a bound"):
        cut.reweight(m.set(priors={"mu": (1, 0, 3)}))
    assert cut.reweight(m.set(priors={"mu": (1, -3, 1.3)})).converged
    with pytest.raises(ValueError, match="0 at every draw"):
        results.reweight(m.set(priors={"mu": (9, 8, 10)}))
    with pytest.raises(ValueError, match="same parameters"):
        results.reweight(Model(np.sum, normals("nu")))


@pytest.fixture(scope="module")
def three_kinds():
    """The data decide the first parameter, say nothing of the second, and contradict the third's prior."""
    m = Model(lambda x: -200 * x[0] ** 2 - 0.5 * (x[2] - 5) ** 2, normals("known", "unseen", "contested"))
    return m.sample(5000, rng=0)


def test_power_scaling_tells_the_three_kinds_apart(three_kinds):
    found = prior_sensitivity(three_kinds, quantities={"sum": lambda x: x[0] + x[1]})
    assert found.diagnosis == ["-", "weak likelihood", "prior-data conflict", "weak likelihood"]
    # At the power a the third's mean is 5 / (1 + a), and its sd is 0.707.
    assert_allclose(found.shift, [0, 0, -1.25 * math.log(2) / 0.707, 0], atol=0.1)
    assert three_kinds.prior_sensitivity(scaled="unseen").diagnosis == ["-", "weak likelihood", "-"]
    assert len(found.plot().axes[0].patches) == 8
    with pytest.raises(ValueError, match="needs proper priors"):
        sample(rwmh(lambda x: -x @ x, [0.0], N=20_000), rng=0).prior_sensitivity()


def test_power_scaling_agrees_with_arviz(three_kinds):
    az = pytest.importorskip("arviz")
    if not az.__version__.startswith("0.") or not hasattr(az, "psens"):
        pytest.skip("this ArviZ has another interface")
    log_prior = three_kinds.priors.logpdf(three_kinds.draws).reshape(4, -1)
    data = az.from_dict(
        three_kinds.mcmc._by_name(None, None), log_likelihood={"all": three_kinds.mcmc.log_post - log_prior}
    )
    data.add_groups(log_prior={"all": log_prior})
    found = three_kinds.prior_sensitivity()
    for component in ("prior", "likelihood"):
        theirs = az.psens(data, component=component)
        assert_allclose(getattr(found, component), [theirs[name] for name in found.names], rtol=0.03, atol=0.002)


def test_particles_and_the_bridge_give_one_evidence(fs2000):
    particles = fs2000.sample(400, sampler="smc", rng=0, progress=False)
    chains = fs2000.sample(500, start=particles, rng=0)
    assert particles.log_evidence == pytest.approx(mdd(chains, rng=0).bridge(), abs=0.8)
