import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from support import ISHIGAMI_BOX, ishigami

from rise_py import RiseWarning, fit
from rise_py.engine.surrogates import doe, gp, hierarchical, pce, validate
from rise_py.engine.surrogates.gaussian.validation import pivoted_cholesky
from rise_py.examples import afterslip, log_variance

NEW = doe(*ISHIGAMI_BOX, 25, rng=1)


@pytest.fixture(scope="module")
def s():
    X = doe(*ISHIGAMI_BOX, 60, rng=0)
    return fit(gp(*ISHIGAMI_BOX, kernel="matern52"), X, ishigami(X))


@given(st.integers(0, 2**32), st.integers(1, 8))
def test_pivoting_takes_the_largest_conditional_variance_and_stops_at_the_rank(seed, rank):
    root = np.random.default_rng(seed).normal(size=(8, rank))
    V = root @ root.T
    C, order = pivoted_cholesky(V)
    assert len(C) == rank
    for k, row in enumerate(order[:rank]):
        assert C[k, k] ** 2 == pytest.approx(V.diagonal().max()) == V[row, row]
        V = V - np.outer(V[row], V[row]) / V[row, row]


def test_the_figures_against_their_formulas(s):
    checked, errors = validate(s, NEW, ishigami(NEW)), ishigami(NEW) - s.predict(NEW)
    [(V, dof)] = s.error_terms(NEW)
    assert_allclose(checked.standardised_errors, errors / s.predict(NEW, return_std=True)[1])
    assert checked.mahalanobis == pytest.approx(errors @ np.linalg.solve(V, errors))
    assert checked.pivots[0] == checked.sd.argmax()
    assert checked.reference.stats() == pytest.approx((25, 2 * 25 * (25 + dof - 2) / (dof - 4)))
    assert len(checked.plot().axes) == 4


def test_verdicts(s):
    [(V, _)], mean = s.error_terms(NEW), s.predict(NEW)
    errors = np.linalg.cholesky(V) @ np.resize([1.0, -1.0], 25)
    for size, verdict in [(0.3, "underconfident"), (1, "sound"), (3, "overconfident")]:
        checked = validate(s, NEW, mean + size * errors)
        assert checked.verdict == verdict
        assert (checked.p_value < 0.05) == (verdict in repr(checked)) == (size != 1)


def test_a_sum_of_terms_has_a_simulated_reference_and_off_rows_are_left_out():
    f = log_variance
    h = hierarchical(f.lb, f.ub, switches={2: 0, 3: 0})
    X, new = h.doe(base=20, extended=12, interactions=8, rng=0), doe(f.lb, f.ub, 14, rng=1)
    change = fit(h, X, f(X)).only("difference")
    new[:2, 2:] = 0
    checked = validate(change, new, f(new) - f(new * [1, 1, 0, 0]))
    assert checked.rows.tolist() == list(range(2, 14))
    terms, rng = change.error_terms(new[2:]), np.random.default_rng(1)
    errors = sum(
        stats.multivariate_t(shape=V * (dof - 2) / dof, df=dof, allow_singular=True).rvs(2000, rng) for V, dof in terms
    )
    distances = np.sum(errors.T * np.linalg.solve(sum(V for V, _ in terms), errors.T), axis=0)
    assert stats.kstest(distances, checked.reference.cdf).statistic < 0.05
    assert [ax.get_xlabel() for ax in checked.plot().axes[1:3]] == ["g(x3)", "g(x4)"]


def test_a_mode_of_curves():
    X, new = (doe(afterslip.lb, afterslip.ub, n, rng=n) for n in (40, 20))
    curves = fit(gp(afterslip.lb, afterslip.ub), X, afterslip(X), modes=2, noise=np.linspace(1, 3, 40))
    checked = validate(curves, new, curves.predict(new) + 5 * curves.shapes[1], mode=1)
    assert_allclose(checked.y - checked.mean, 5)


def test_what_cannot_be_judged(s):
    y = ishigami(NEW)
    with pytest.warns(RiseWarning, match="left out of the validation"):
        assert validate(s, NEW, np.where(np.arange(25) == 3, np.nan, y)).rows[3] == 4
    with pytest.raises(ValueError, match="also training points"):
        validate(s, s.design)
    with pytest.raises(TypeError, match="takes a gp"):
        validate(fit(pce(*ISHIGAMI_BOX), s.design), NEW, y)
    with pytest.raises(TypeError, match="true values"):
        validate(s, NEW)
