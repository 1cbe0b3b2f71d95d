"""The search for the mode: on gradients, at edges and poles, and within limits."""

import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from support import AR1, Counted, normals

from rise_py import Model, RiseWarning, mode_curvature, rise
from rise_py.engine.evaluation import Density
from rise_py.engine.optimization.transform import TransformedDensity

NAMES = [f"x{i}" for i in range(8)]


def valley(x):
    return -optimize.rosen(x)


def valley_gradient(x):
    return -optimize.rosen_der(x)


@given(st.lists(st.floats(-3, 3), min_size=4, max_size=4), st.booleans())
def test_a_gradient_by_the_coordinates(u, with_jacobian):
    lb, ub, u = np.array([-np.inf, 1, -np.inf, 7, 2]), np.array([np.inf, np.inf, 3, 7, 5]), np.array(u)
    density = Density(lambda x: np.sin(x).sum(), lb, ub, None, lambda x: np.append(np.sin(x).sum(), np.cos(x)))
    f = TransformedDensity(density, with_jacobian)
    differences = [(f(u + step) - f(u - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    assert_allclose(f.evaluate(u, True).gradient, differences, atol=1e-6)


def test_a_gradient_gives_the_same_mode_and_the_exact_hessian_for_far_fewer_calls():
    priors = dict.fromkeys(NAMES, (0.0, -3, 3))
    plain, quick = (Model(valley, priors, gradient=g).estimate().estimation for g in (None, valley_gradient))
    assert_allclose([plain.mode, quick.mode], 1, atol=5e-3)
    assert_allclose(quick.hessian, optimize.rosen_hess(quick.mode), atol=0.05)
    assert quick.funevals < plain.funevals / 2


@pytest.mark.parametrize("call", ["estimate", "sample"])
@pytest.mark.parametrize(
    ("gradient", "message"),
    [(lambda x: -x * [1, 3], "gradient by b does not match"), (lambda x: [1.0], "gradient fails.*1 values")],
)
def test_a_wrong_gradient_is_refused(call, gradient, message):
    m = Model(lambda x: -0.5 * x @ x, {"a": (1, -5, 5), "b": (1, -5, 5)}, gradient=gradient)
    with pytest.raises(ValueError, match=message):
        getattr(m, call)()


@pytest.mark.parametrize("has_gradient", [False, True])
def test_a_mode_on_a_curved_edge(has_gradient):
    """The nearest point of a ball in three of the parameters; the others are free."""
    centre = np.array([2, 1, -2, 0.5, 0.5, 0.5, 0.5, 0.5])
    m = Model(
        lambda x: -10 * np.sum((x - centre) ** 2) if x[:3] @ x[:3] < 1 else np.nan,
        dict.fromkeys(NAMES, (-0.2, -3, 3)),
        gradient=(lambda x: -20 * (x - centre)) if has_gradient else None,
    )
    with pytest.warns(RiseWarning, match="ends at the mode"):
        found = m.estimate().estimation
    assert found.log_lik == pytest.approx(-40, abs=0.01)
    assert_allclose(found.mode, np.append(centre[:3] / 3, centre[3:]), atol=0.03)


def test_a_mode_at_a_pole_of_the_prior_is_named():
    m = rise(AR1, data={"y": np.random.default_rng(0).normal(size=40)}, priors={"rho": (0.15, 0.15, 0.22, "beta")})
    with pytest.warns(RiseWarning, match="pole of the prior of rho"):
        assert "pole" in repr(m.estimate().estimation)


def test_a_spike_with_no_mass_is_not_the_mode():
    """A mixture's likelihood grows without limit where one component sits on one observation."""
    y = np.random.default_rng(0).normal([[0], [4]], 1, (2, 20)).ravel()

    def mixture(x):
        return np.logaddexp(stats.norm.logpdf(y, x[0], np.exp(x[1])), stats.norm.logpdf(y, 4)).sum()

    m = Model(mixture, {"mean": (y[0], -3, 3), "log_sd": (-20, -25, 2)})
    assert abs(m.estimate().get("mode")["log_sd"]) < 0.7


@pytest.mark.parametrize("gradient", [None, valley_gradient])
@pytest.mark.parametrize("limit", [40, 300, 1000])
def test_a_limit_on_calls_binds_the_whole_search(limit, gradient):
    target = Counted(valley)
    m = Model(target, dict.fromkeys(NAMES, (0.0, -3, 3)), gradient=gradient)
    with pytest.warns(RiseWarning, match="MaxFunEvals or MaxTime ended"):
        found = m.estimate(MaxFunEvals=limit).estimation
    assert found.funevals == target.calls <= limit
    assert found.log_post == pytest.approx(m.log_posterior_kernel(found.mode).log_post)
    assert found.log_post >= m.log_posterior_kernel().log_post
    assert np.linalg.eigvalsh(found.vcov).min() > 0


def test_a_limit_on_time_ends_a_search_that_would_take_minutes():
    m = Model(lambda x: time.sleep(0.005) or valley(x), dict.fromkeys(NAMES, (0.0, -3, 3)))
    with pytest.warns(RiseWarning, match="MaxFunEvals or MaxTime ended"):
        assert m.estimate(MaxTime=0.5).estimation.funevals <= 101


def test_a_deadline_that_has_passed_gives_the_start_or_says_so():
    m = Model(valley, dict.fromkeys(NAMES, (0.5, -3, 3)))
    with pytest.warns(RiseWarning, match="MaxFunEvals or MaxTime ended"):
        assert_allclose(m.estimate(MaxTime=1e-9).estimation.mode, 0.5)
    with pytest.raises(ValueError, match="ran out before the first draw"), pytest.warns(RiseWarning):
        m.sample(MaxTime=1e-9)


def test_a_search_on_gradients_resumes_from_its_checkpoint(tmp_path):
    gradient = Counted(valley_gradient)
    m = Model(valley, normals("a", "b", "c"), gradient=gradient)
    first, calls = m.estimate(checkpoint=tmp_path / "mode.db").estimation, gradient.calls
    assert_array_equal(m.estimate(checkpoint=tmp_path / "mode.db").estimation.vcov, first.vcov)
    assert gradient.calls == calls > 0


def test_slices_through_the_mode():
    priors = {"$a{": (0.5, 0.0, 1.0, "normal"), "held": (1, 1, 1), "b": (0.0, -1, 1)}
    m = Model(lambda x: -1.5 * (x[0] - 2) ** 2 - 50 * x[2] ** 2 if x[2] < 0.2 else np.nan, priors).estimate()
    first, second = mode_curvature(m).axes
    (grid, posterior), (_, likelihood) = (line.get_data() for line in first.lines[:2])
    assert_allclose([grid.min(), grid.max()], [0, 3], atol=0.01)
    assert_allclose(posterior, -2 * (grid - 1.5) ** 2, atol=0.01)
    assert_allclose(likelihood, 1.5 * 0.25 - 1.5 * (grid - 2) ** 2, atol=0.01)
    assert second.lines[-1].get_xdata().min() == pytest.approx(0.2, abs=0.02)
    assert len(m.mode_curvature("b").axes) == 1
    first.figure.canvas.draw()
