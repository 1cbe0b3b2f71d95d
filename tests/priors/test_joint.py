import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from rise_py import JointPrior

MIXED = JointPrior(
    {
        "rho": (0.7, 0.5, 0.2, "beta"),
        "dirichlet_1": (0.1, "p12", 0.2, "p13", 0.1),
        "sig": (0.1, 0.1, math.inf, "igamma1"),
        "cut": (1.0, 0, 1, "normal", 0.5),
        "box": (0.0, -1, 3),
    }
)


@given(st.lists(st.floats(-5, 5), min_size=6, max_size=6))
def test_maps_invert_each_other(z):
    x = MIXED.from_normal(z)
    assert_allclose(MIXED.to_normal(x), z, atol=1e-5)
    assert_allclose(MIXED.cdf(x), stats.norm.cdf(z), atol=1e-9)
    assert_allclose(MIXED.ppf(stats.norm.cdf(z)), x, rtol=1e-6)


def test_density_is_the_jacobian_of_the_cdf_times_the_mass_within_bounds():
    x = MIXED.start
    steps = 1e-6 * np.eye(6)
    jacobian = (MIXED.cdf(x + steps) - MIXED.cdf(x - steps)) / 2e-6
    assert MIXED.logpdf(x) == pytest.approx(np.log(np.linalg.det(jacobian) * stats.norm.sf(0.5)), abs=1e-6)


def test_outside_the_bounds():
    x = dict(zip(MIXED.names, MIXED.start))
    for change in ({"cut": 0.4}, {"rho": 1.2}, {"sig": -1}, {"box": math.nan}, {"p12": 0.6, "p13": 0.6}):
        assert MIXED.logpdf(x | change) == -math.inf
    assert np.isfinite(MIXED.to_normal(np.array([MIXED.lb, MIXED.ub]))).all()


def test_dirichlet_rows_lie_on_the_simplex():
    by_cell = JointPrior({"dirichlet_1": (18**-0.5, "a", 1 / 3, "b", 1 / 3)})
    by_scipy = JointPrior({("a", "b"): stats.dirichlet([1, 1, 1])})
    for prior in (by_cell, by_scipy, MIXED.flattened()):
        rows = prior.sample(20_000, rng=0)[:, next(c for c in prior.groups.values() if len(c) == 2)]
        assert rows.min() > 0
        assert rows.sum(axis=1).max() < 1
        assert_allclose(rows.mean(axis=0), 1 / 3, atol=0.006)
    assert by_cell.logpdf([0.2, 0.5]) == pytest.approx(math.log(2))


def test_dirichlet_density():
    prior = JointPrior({"dirichlet_1": (0.1, "p12", 0.2, "p13", 0.1)})
    assert prior.logpdf([0.3, 0.05]) == pytest.approx(stats.dirichlet([4, 2, 14]).logpdf([0.3, 0.05, 0.65]))
    with pytest.raises(ValueError, match="dirichlet_1.*sd must lie"):
        JointPrior({"dirichlet_1": (0.9, "p12", 0.2)})


def test_equal_bounds_hold_a_parameter_fixed():
    prior = JointPrior({"a": (2, 2, 2), "b": (1, 0, 1, "normal", 1, 1), "c": (0, -1, 1)})
    assert np.all(prior.sample(5, rng=0)[:, :2] == [2, 1])
    assert prior.logpdf([2, 1, 0]) == pytest.approx(math.log(0.5))
    assert repr(prior).count("held fixed") == 2


def test_survives_pickling():
    MIXED.logpdf(MIXED.start)
    assert pickle.loads(pickle.dumps(MIXED)).logpdf(MIXED.start) == MIXED.logpdf(MIXED.start)


def test_names_are_escaped_in_notebooks():
    assert "<script>" not in JointPrior({"<script>": (0, 0, 1)})._repr_html_()
