import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg
from support import AR1, FISHER

from rise_py import Cause, SolveError, decipher, rise, solve

GROWTH = """
@endogenous c k z
@exogenous e
@parameters alpha beta A
@model
    1/c = beta*alpha*A*exp(z{+1})*k^(alpha - 1)/c{+1};
    c + k = A*exp(z)*k{-1}^alpha;
    z = 0.9*z{-1} + e;
@parameterization
    alpha, 0.3; beta, 0.95; A, 1;
"""


def linear_model(n):
    """Every coefficient is a parameter, so that one compilation serves all random models."""
    cells = [(i, j) for i in range(n) for j in range(n)]
    names = [f"{m}{i}{j}" for m in "abc" for i, j in cells]
    equations = [
        " + ".join(f"a{i}{j}*x{j}(+1) + b{i}{j}*x{j} + c{i}{j}*x{j}(-1)" for j in range(n)) + f" + e{i};"
        for i in range(n)
    ]
    declarations = [f"@endogenous x{i} @exogenous e{i}" for i in range(n)]
    return rise([*declarations, "@parameters", *names, "@model", *equations]), names


LINEAR, COEFFICIENTS = linear_model(4)


def by_qz(A, B, C):
    """The verdict and the transition matrix, from the ordered generalised Schur form."""
    n, zero, one = len(A), np.zeros_like(A), np.eye(len(A))
    _, _, top, bottom, _, Z = linalg.ordqz(
        np.block([[zero, one], [-C, -B]]), np.block([[one, zero], [zero, A]]), sort="iuc"
    )
    if np.min(np.abs(np.abs(top) - np.abs(bottom))) < 1e-4:
        return None, None
    stable = np.sum(np.abs(top) < np.abs(bottom))
    if stable != n:
        return Cause.INDETERMINATE if stable > n else Cause.EXPLOSIVE, None
    if np.linalg.cond(Z[:n, :n]) > 1e7:
        return None, None
    return Cause.SUCCESS, Z[n:, :n] @ np.linalg.inv(Z[:n, :n])


@settings(max_examples=600)
@given(st.integers(0, 2**32), st.sampled_from([0.3, 0.5, 1.0]), st.sampled_from([0.3, 0.6, 1.5]))
def test_agrees_with_qz_on_random_models(seed, density, size):
    rng = np.random.default_rng(seed)
    A, B, C = rng.normal(size=(3, 4, 4)) * (rng.random((3, 4, 4)) < density) * np.array([size, 1, size])[:, None, None]
    B += np.diag(rng.random(4) < 0.8)
    if abs(np.linalg.det(A * 0.49 + B * 0.7 + C)) < 1e-8:
        return  # a singular pencil, which ordqz cannot sort
    verdict, T = by_qz(A, B, C)
    m, retcode = solve(LINEAR, "parameters", dict(zip(COEFFICIENTS, np.ravel([A, B, C]))), nargout=2)
    assert verdict in (retcode, None)
    if verdict == Cause.SUCCESS:
        expected = np.hstack([T, -np.linalg.inv(A @ T + B)])
        assert_allclose(m.get("solution").T, expected, atol=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize("productivity", [1, 1e-3, 1e5])
def test_growth_model_closed_form_in_any_units(productivity):
    k = (0.3 * 0.95 * productivity) ** (1 / 0.7)
    c = productivity * k**0.3 - k
    m = rise(f"{GROWTH} @steady_state_model k = {1.5 * k}; c = {c};", parameters={"A": productivity}).solve()
    assert_allclose([m.get("sstate")["k"], m.get("sstate")["c"]], [k, c], rtol=1e-10)
    assert_allclose(m.get("solution")["k"], [0.3, 0.9 * k, k], rtol=1e-9)


def test_log_variables_and_a_steady_state_with_no_guess():
    for text in (GROWTH + "@log_vars c k", GROWTH + "@log_vars @all_but z", GROWTH + "@level_variables z"):
        assert_allclose(rise(text).get("solution")[["c", "k"]].T, [[0.3, 0.9, 1]] * 2, rtol=1e-9)
    assert rise(GROWTH).get("sstate")["k"] == pytest.approx(0.285 ** (1 / 0.7))


def test_long_leads_and_lags_and_shifted_shocks():
    text = "var x y; varexo e; model; x = 0.8*x(-1) + e; y = x(+3) + 2*x(-3) + 3*e(-2) + 7*e(+1);\n"
    y = rise(text).get("solution")["y"]
    expected = {"x{-1}": 0.8**4, "x{-2}": 0, "x{-3}": 2, "e{-1}": 0, "e{-2}": 3, "e": 0.8**3}
    assert y.to_dict() == pytest.approx(expected)


def test_fiscal_theory_where_doubling_from_zero_fails():
    """Debt explodes on its own, and inflation, free under passive policy, jumps to stop it."""
    m = rise("var b p; varexo e; model; b = 1.05*b(-1) - p + e; 0.5*p = p(+1);\n")
    assert m.get("solution")["b"]["b{-1}"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("equations", "cause"),
    [
        ("x = 1.1*x(-1) + e; y = x;", Cause.EXPLOSIVE),
        ("x = 2*x(+1) + e; y = x;", Cause.INDETERMINATE),
        ("x = 2*x(-1) + e; y = 2*y(+1);", Cause.SINGULAR),
        ("x + y = e; 0.3*x + 0.3*y = 0.3*e;", Cause.SINGULAR),
        ("x(+1) - x + 0.5*x(-1) = e; y = x;", Cause.INDETERMINATE),
        ("x(+1) - x + 2*x(-1) = e; y = x;", Cause.EXPLOSIVE),
        ("x = x(-1) + 1 + e; y = x;", Cause.NO_STEADY_STATE),
        ("exp(x) = -1 + e; y = x;", Cause.NO_STEADY_STATE),
        ("exp(x) = e; y = x(-1);", Cause.NO_STEADY_STATE),
        ("x = e; y = sqrt(x);", Cause.SINGULAR),
        ("x = x(-1) + e; y = x;", Cause.SUCCESS),
    ],
)
def test_causes(equations, cause):
    assert solve(rise(f"var x y; varexo e; model;\n{equations}"), nargout=2)[1] == cause


def test_solve_raises_and_the_kernel_does_not():
    m = rise(FISHER, data={"p": [0.1, -0.2, 0.3]})
    with pytest.raises(SolveError, match="indeterminate"):
        m.solve(parameters={"phi": 0.5})
    log_post, log_lik, log_prior, _, retcode = m.log_posterior_kernel([0.5], nargout=5)
    assert (log_post, log_lik, log_prior) == (-np.inf, -np.inf, pytest.approx(np.log(0.5)))
    assert decipher(retcode) == str(log_post.cause) == "indeterminate"


def test_a_unit_root_needs_a_filter_start():
    m = rise(AR1, data={"y": [0.1, -0.2, 0.3]}, parameters={"rho": 1})
    assert m.log_likelihood().cause == Cause.UNIT_ROOT
    assert np.isfinite(m.set(kf_init_variance=10).log_likelihood())


def test_a_wrong_block_is_a_guess_in_rise_and_an_error_in_dynare(write):
    text = "var x; varexo e; model;\nx = 0.5*x(-1) + 1 + e;{0} steady_state_model; x = 3;{0}"
    assert rise(text.format("")).get("sstate") == {"x": pytest.approx(2)}
    assert rise(text.format(""), sstate_imposed=True).get("sstate") == {"x": 3}
    with pytest.raises(SolveError, match=r"equation 1 \(.*a.mod, line 2\) is off by 0.5"):
        rise(write("a.mod", text.format(" end;"))).solve()


def test_the_steady_state_does_not_depend_on_earlier_draws():
    m = rise(GROWTH + "@observables c", data={"c": [0.4, 0.45]}, priors={"alpha": (0.3, 0.1, 0.6)})
    first = m.log_posterior_kernel([0.2])
    m.log_posterior_kernel([0.55])
    assert m.log_posterior_kernel([0.2]) == first
