import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rise_py import Cause, SolveError, rise

NAMES = ["y", "c", "k", "n", "w", "r", "i"]
RBC = [
    f"@endogenous {' '.join(NAMES)} z @exogenous e @parameters A chi alpha",
    "@model # delta = 0.025; 1/c = 0.99/c{+1}*(1 + r{+1} - delta); w = chi*c*n^2; y = c + i;",
    "y = A*exp(z)*k{-1}^alpha*n^(1 - alpha); k = (1 - delta)*k{-1} + i;",
    "w = (1 - alpha)*y/n; r = alpha*y/k{-1}; z = 0.9*z{-1} + e;",
    "@parameterization A, 1; chi, 20; alpha, 0.36;",
]
MODEL = rise(RBC)


def closed_form(p):
    r = 1 / 0.99 - 1 + 0.025
    per_hour = (p["alpha"] * p["A"] / r) ** (1 / (1 - p["alpha"]))
    n = ((1 - p["alpha"]) / (p["chi"] * (1 - 0.025 * p["alpha"] / r))) ** (1 / 3)
    k, y = per_hour * n, r * per_hour * n / p["alpha"]
    return dict(zip(NAMES, [y, y - 0.025 * k, k, n, (1 - p["alpha"]) * y / n, r, 0.025 * k]))


@given(st.lists(st.floats(-7, 7), min_size=7, max_size=7), st.sampled_from([1e-2, 1, 1e3]), st.floats(0.1, 0.7))
def test_guesses_that_are_off_a_thousandfold(logs, productivity, alpha):
    guess = dict(zip(NAMES, np.exp(logs)))
    m = MODEL.set(parameters={"A": productivity, "alpha": alpha}, sstate_file=lambda p: guess)
    assert_allclose([m.get("sstate")[name] for name in NAMES], [*closed_form(m.get("parameters")).values()], rtol=1e-8)


def test_no_guess_at_all():
    assert MODEL.get("sstate") == pytest.approx(closed_form(MODEL.get("parameters")) | {"z": 0})


def test_a_negative_divisor():
    assert rise("var x y; varexo e; model;\n 1/x = -4 + e; y^2 = 1/x^2;").get("sstate")["x"] == pytest.approx(-0.25)


def test_a_failure_names_the_equations_that_have_no_solution():
    text = ["@endogenous a b c @exogenous e @model", "a = 2 + e;", '"the culprit" exp(b) = 1 - a;', "c = log(b) + a;"]
    with pytest.raises(
        SolveError, match=r"state: equation 2 'the culprit' \([^;]*line 3\) is off by [^;]*no value of b"
    ):
        rise(text).solve()


def test_a_python_function_sets_levels_and_parameters():
    def with_a_third_of_the_day(p):
        chi = p["chi"] * (3 * closed_form(p)["n"]) ** 3
        assert p["delta"] == 0.025
        return closed_form(p | {"chi": chi}), {"chi": chi}, 0

    m = MODEL.solve(steady_state_file=with_a_third_of_the_day)
    assert m.get("sstate") == pytest.approx(closed_form(m.get("parameters")) | {"n": 1 / 3, "z": 0})
    for failing in (lambda p: None, lambda p: {"k": math.log(-p["A"])}, lambda p: ({}, {}, 1)):
        assert MODEL.solve(sstate_file=failing, nargout=2)[1] == Cause.NO_STEADY_STATE
    with pytest.raises(ValueError, match="'kk', which is no variable or parameter; did you mean 'k'"):
        MODEL.solve(sstate_file=lambda p: {"kk": 1})
    with pytest.raises(ValueError, match="no value for A"):
        rise(RBC[:-1], parameters={"chi": 1, "alpha": 0.3}, sstate_file=lambda p: {}).solve()
    with pytest.raises(ValueError, match="must be a Python function"):
        MODEL.set(sstate_file="ssfile.m")


def test_a_block_that_reads_what_the_solver_finds():
    """The block picks chi for hours of a third, from levels that it does not set."""
    m = rise([*RBC, "@steady_state_model n = 1/3; chi = w/(c*n^2);"], sstate_loop=True).solve()
    assert m.get("sstate") == pytest.approx(closed_form(m.get("parameters")) | {"n": 1 / 3, "z": 0})
