import numpy as np
import pytest
import symengine as se

from rise_py import SolveError, rise
from rise_py.common.symbolic import CompiledFunction

a = se.Symbol("a")


@pytest.mark.parametrize("formula", [se.zoo, a * se.zoo, a + se.I, se.log(-2.0) * a, se.exp(a * se.sqrt(-2))])
def test_a_complex_constant_is_nan_and_leaves_the_other_outputs(formula):
    found = CompiledFunction([a], [formula, a**2, -se.oo])(np.array([3.0]))
    np.testing.assert_array_equal(found, [np.nan, 9, -np.inf])


def test_a_branch_that_is_not_taken_may_be_complex():
    function = CompiledFunction([a], [se.Piecewise((se.zoo, a > 5), (a, True))])
    np.testing.assert_array_equal(function.on_rows(np.array([[2.0], [6.0]])), [[2], [np.nan]])


def test_many_outputs():
    found = CompiledFunction([a], [se.exp(a / k) * a**k for k in range(1, 300)])(np.array([0.9]))
    k = np.arange(1, 300)
    np.testing.assert_allclose(found, np.exp(0.9 / k) * 0.9**k, rtol=1e-13)


def test_an_infinite_slope_in_a_shock_is_a_failure_to_solve():
    with pytest.raises(SolveError, match="a derivative is not finite"):
        rise("@endogenous y\n@exogenous e\n@model y = 0.5*y{-1} + sqrt(e);").solve()
