import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from posteriors import POSTERIORS, calibration_ranks, discrepancies, exact_draws
from scipy import stats
from support import Counted

from rise_py import RiseWarning, emulate, predict, pull_objective, rise, sample
from rise_py.engine.samplers import apt, automatic, ensemble, imh, rwmh, slice

short_runs = pytest.mark.filterwarnings("ignore:Not converged")


def normal(x):
    return -0.5 * x[0] ** 2


def wrong_screen(x):
    return -0.5 * np.sum((x - 1.5) ** 2) + np.sin(3 * x[0])


PRECISE = 1600  # effective draws, at which four Monte Carlo errors are 0.1 sd
ROUTES = {
    "automatic": (automatic, {"N": 3000}),
    "rwmh": (rwmh, {"N": 12_000, "nchain": 2}),
    "screened": (rwmh, {"N": 12_000, "nchain": 2, "da_surrogate": wrong_screen}),
    "imh": (imh, {"N": 8000, "nchain": 2, "burnin": 4000}),
    "apt": (apt, {"N": 8000, "H": 5}),
    "slice": (slice, {"N": 2500}),
    "ensemble": (ensemble, {"N": 1500}),
}
CASES = [
    (name, route) for name in POSTERIORS for route in ROUTES if name != "two modes" or route in ("automatic", "apt")
]


@short_runs
@pytest.mark.filterwarnings("ignore:the screen does not predict")
@pytest.mark.parametrize(("name", "route"), CASES)
def test_draws_follow_the_target(name, route):
    posterior, (sampler, options) = POSTERIORS[name], ROUTES[route]
    target = Counted(posterior.log_density)
    results = sample(sampler(target, posterior.x0, posterior.lb, posterior.ub, options), rng=0)
    assert results.funevals == target.calls
    assert results[0].draws.shape == (options["N"], len(posterior.x0))
    assert route != "automatic" or results.mcmc.ess.min() > 300
    while (ess := results.mcmc.ess.min()) < PRECISE and results.mcmc.npop < 99 * options["N"]:
        results = results.extend(int(results.mcmc.npop * min(1.2 * PRECISE / ess - 1, 4)), progress=False)
    assert results.mcmc.ess.min() >= PRECISE
    assert discrepancies(results.mcmc.draws, exact_draws(posterior)).max() < 4
    assert results[0].pop[7].f == posterior.log_density(results[0].pop[7].x)


def assert_standard_normal(results):
    assert discrepancies(results.mcmc.draws, np.random.default_rng(0).normal(size=(1, 100_000, 1))).max() < 4


@pytest.mark.parametrize("burnin", [0, 500])
@pytest.mark.parametrize("failure", [math.nan, -math.inf])
def test_a_screen_that_fails_on_half_the_support(failure, burnin):
    options = {"tunedCov": 0.1, "N": 20_000, "burnin": burnin, "da_surrogate": lambda x: failure if x > 0.5 else 0}
    assert sample(rwmh(lambda x: 0, 0.25, 0, 1, options), rng=0).draws.mean() == pytest.approx(0.5, abs=0.02)


def test_a_shifted_screen_left_uncorrected():
    results = sample(rwmh(normal, 0, tunedCov=4, N=60_000, burnin=0, da_surrogate=lambda x: normal(x - 1)), rng=0)
    assert_standard_normal(results)
    assert results[0].stats.funevals < 35_000


def test_a_screen_far_too_narrow_is_flagged():
    with pytest.warns(RiseWarning, match="mixing poorly"):
        sample(rwmh(normal, 0, tunedCov=1, N=5000, burnin=0, da_surrogate=lambda x: 100 * normal(x)), rng=0)


@pytest.mark.parametrize("burnin", [0, 300])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_a_perfect_screen_is_always_confirmed(offset, burnin):
    sampler = rwmh(normal, 0, tunedCov=4, burnin=burnin, da_surrogate=lambda x: normal(x) + offset)
    assert sample(sampler, rng=0)[0].stats.second_stage_ratio == 1


@pytest.mark.parametrize("proposal", ["normal", "t-student"])
@pytest.mark.parametrize("screen", [None, lambda x: normal(x - 0.5)])
def test_an_independence_proposal_keeps_its_ratio(screen, proposal):
    options = {"mu": 1, "tunedCov": 2, "c": 2, "N": 30_000, "burnin": 0, "proposal": proposal, "da_surrogate": screen}
    assert_standard_normal(sample(imh(normal, 0, None, None, options), rng=0))


def test_the_acceptance_rate_of_a_known_step():
    ratio = sample(rwmh(normal, 0, tunedCov=2.4**2, N=100_000), rng=0)[0].stats.accept_ratio
    assert ratio == pytest.approx(0.442284, abs=0.006)


@short_runs
def test_tuning_happens_in_burn_in_and_then_stops():
    short, long = (
        sample(rwmh(normal, 0, tunedCov=240**2, burnin=1000, N=n), {"do_tuning": True}, rng=0) for n in (50, 8000)
    )
    assert (short[0].c, short[0].SIG) == (long[0].c, long[0].SIG)
    assert 0.15 < long[0].stats.accept_ratio < 0.35
    assert_standard_normal(long)


def test_proposals_outside_the_bounds_cost_nothing():
    def exponential(x):
        assert x[0] >= 0
        return -x[0]

    chain = sample(rwmh(exponential, 1, 0, math.inf, tunedCov=4, N=60_000), rng=0)[0]
    assert (chain.stats.failures, chain.draws.min() > 0) == ({}, True)
    assert chain.stats.funevals < 45_000
    assert chain.m[0] == pytest.approx(1, abs=0.04)


def test_failures_mid_run_are_rejected_and_counted():
    chain = sample(rwmh(lambda x: math.nan if x[0] > 1 else normal(x), 0, tunedCov=4), rng=0)[0]
    assert chain.stats.failures["not finite"] > 100
    assert np.isfinite(chain.log_post).all()
    assert chain.draws.max() <= 1


def test_a_screen_that_fails_at_the_start_is_switched_off():
    with pytest.warns(RiseWarning, match="delayed acceptance is off"):
        results = sample(rwmh(normal, 0, tunedCov=4, burnin=0, da_surrogate=lambda x: 1 / 0), rng=0)
    assert results[0].stats.funevals == 2001


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sample(rwmh(lambda x: -math.inf, 0)), "-inf at the start"),
        (lambda: sample(rwmh(normal, 2, 0, 1)), "outside"),
        (lambda: rwmh(normal, [0, 0], tunedCov=[[1, 2], [2, 1]]), "not positive definite"),
        (lambda: rwmh(normal, [0, 0], tunedCov=[[1, 0], [0, math.nan]]), "finite"),
        (lambda: rwmh(normal, [0, 0], [0, 0, 0], 1), "3 values for 2"),
        (lambda: rwmh(normal, 0, burn_in=5), "did you mean 'burnin'"),
        (lambda: apt(normal, 0, da_surrogate=normal), "apt does not support delayed acceptance"),
        (lambda: slice(normal, 0, da_surrogate=normal), "slice does not support"),
        (lambda: ensemble(normal, 0, da_surrogate=normal), "ensemble does not support"),
    ],
)
def test_refusals(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@short_runs
@pytest.mark.parametrize("sampler", [rwmh, imh, apt, slice, ensemble, automatic])
def test_seeds_thinning_and_fixed_parameters(sampler):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    thinned, full = (
        sample(sampler(normal, [0, 3], [-9, 3], [9, 3], N=n, thinning=k, nchain=4, burnin=100), rng=5)
        for n, k in ((50, 2), (100, 1))
    )
    assert_array_equal(thinned[0].draws, full[0].draws[1::2])
    assert not np.array_equal(full[0].draws, full[1].draws)
    assert np.all(full.draws[:, 1] == 3)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@short_runs
def test_a_budget_of_evaluations():
    with pytest.warns(RiseWarning, match="stopped a chain after 299"):
        assert sample(rwmh(normal, 0, tunedCov=4, MaxFunEvals=300), rng=0)[0].stats.funevals == 300


@pytest.mark.filterwarnings("ignore:the screen does not predict")
def test_a_good_screen_beats_the_correction_alone():
    def rippled(x):
        return -0.5 * x @ x + 1.5 * np.sin(5 * x).sum()

    def efficiency(screen):
        results = sample(rwmh(rippled, [0.3, 0.3], N=30_000, burnin=3000, da_surrogate=screen), rng=0)
        return results.mcmc.ess.min() / (results.funevals - results[0].stats.warmup_funevals)

    assert efficiency(lambda x: 0.8 * rippled(x) + x[0]) > 2 * efficiency(lambda x: 0.0)


@short_runs
def test_the_automatic_sampler_sees_past_ripples_that_no_screen_fits():
    def rough(x):
        return -0.5 * x @ x + 0.6 * np.sin(997 * x).sum()

    results = sample(automatic(rough, [0.1, 0.1], N=5000), rng=0, progress=False)
    assert_allclose(results.draws.std(axis=0), 1, atol=0.1)


@pytest.fixture(scope="module")
def long_plain_run(_fs2000):
    ff, lb, ub, x0, SIG = pull_objective(_fs2000.estimate(), nargout=5)
    return sample(rwmh(lambda x: -ff(x), x0, lb, ub, tunedCov=SIG, c=0.5, N=100_000), rng=0, progress=False)


def test_the_documented_matlab_script_gives_the_posterior(fs2000, long_plain_run):
    s, design = emulate(fs2000, rng=0)
    ff, lb, ub = pull_objective(fs2000)
    opts = {"N": 20_000, "burnin": 5000, "tunedCov": np.cov(design.X.T), "da_surrogate": lambda x: predict(s, x)}
    smplr = rise.engine.estimation.rsamplers.rwmh(lambda x: -ff(x), fs2000.priors.start, lb, ub, opts)
    results = sample(smplr, {"do_tuning": True}, rng=0)
    assert_allclose(results.draws.std(axis=0), long_plain_run.draws.std(axis=0), rtol=0.15)
    assert results[0].stats.funevals - results[0].stats.warmup_funevals < 8000


def test_a_model_samples_itself(fs2000, long_plain_run):
    results = fs2000.sample(2500, rng=0)
    assert (len(results), results.names) == (4, fs2000.names)
    assert discrepancies(results.mcmc.draws, long_plain_run.mcmc.draws).max() < 4
    assert results.mcmc.ess.min() / 10_000 > 10 * long_plain_run.mcmc.ess.min() / 100_000


@short_runs
def test_simulation_based_calibration():
    ranks = calibration_ranks(60)
    assert stats.kstest(ranks, "uniform").pvalue.min() > 0.005


@short_runs
def test_a_short_tuning_keeps_a_good_proposal():
    covariance = 0.99 ** np.abs(np.subtract.outer(np.arange(9), np.arange(9)))
    precision, options = (
        np.linalg.inv(covariance),
        {"tunedCov": covariance, "c": 0.6, "burnin": 500, "N": 1, "nchain": 6},
    )
    for chain in rwmh(lambda x: -0.5 * x @ precision @ x, np.zeros(9), None, None, options).sample(
        do_tuning=True, rng=0
    ):
        stretches = np.linalg.eigvals(precision @ chain.SIG).real
        assert stretches.min() > 0.4 * stretches.mean()
