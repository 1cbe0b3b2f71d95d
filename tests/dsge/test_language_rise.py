"""What RISE's language has beyond the core: chains, restrictions, observed shocks and windows."""

import pytest
import symengine as se
from model_texts import SWITCHING
from numpy.testing import assert_allclose
from scipy import stats

from rise_py import ModelFileError, RiseWarning, rise
from rise_py.dsge.language import read_model
from rise_py.dsge.specification import STEADY, dated, parameter
from rise_py.priors import JointPrior


def test_chains_and_switching_parameters():
    spec = read_model(SWITCHING)
    pol, vol = spec.chains
    assert (pol.name, pol.states, vol.name, vol.states) == ("pol", 2, "vol", 3)
    assert vol.transitions[2, 0] == parameter("vol_tp_3_1") and len(vol.transitions) == 6
    point = {parameter("g"): 2, dated("p", 0): 0.3}
    leaving = [float(pol.transitions[pair].xreplace(point)) for pair in ((0, 1), (1, 0))]
    assert_allclose(leaving, stats.logistic.cdf([0.6, -0.6]))

    assert spec.switching == {"sig": "vol", "stderr_p": "vol", "phi": "pol"}
    assert list(spec.parameters)[7:10] == ["sig_vol_1", "sig_vol_2", "sig_vol_3"] and "sig" not in spec.parameters
    assert (spec.parameters["phi_pol_1"], spec.parameters["phi_pol_2"]) == (1.5, 0.9)
    assert spec.error_covariances == {("p", "p"): parameter("stderr_p") ** 2}
    assert {dated("phi", 1), parameter("sig")} < spec.equations[1].residual.free_symbols
    assert spec.equations[1].static == dated("r", 0) - parameter("phi")
    assert spec.steady_state_steps == [(dated("r", STEADY), parameter("phi"))]
    assert spec.options == {"sstate_unique": True, "sstate_imposed": True}
    assert spec.descriptions == {"p": "inflation"}


def test_observed_shocks_have_no_variance():
    spec = read_model(SWITCHING)
    assert (spec.observables, spec.forcing, list(spec.shock_covariances)) == (["p"], ["trend"], [("e", "e")])


def test_restrictions_are_at_or_above_zero_where_they_hold():
    point = dict(
        zip(map(parameter, ["sig_vol_1", "sig_vol_2", "sig_vol_3", "phi_pol_1", "phi_pol_2"]), (1, 3, 2, 5, 2))
    )
    assert [float(line.residual.xreplace(point)) for line in read_model(SWITCHING).restrictions] == [2, -1, 1]


def test_a_dirichlet_row():
    spec = read_model(SWITCHING)
    priors = JointPrior(spec.priors)
    assert priors.names == ["phi_pol_1", "vol_tp_1_2", "vol_tp_1_3"] and spec.parameters["vol_tp_1_3"] == 0.2
    weights = [(0.7 * 0.3 / 0.05**2 - 1) * mean for mean in (0.1, 0.2, 0.7)]
    assert priors.logpdf([1.5, 0.12, 0.18]) == pytest.approx(stats.dirichlet(weights).logpdf([0.12, 0.18, 0.7]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" vol_tp_3_2", "", "line 4: the chain vol needs vol_tp_3_2"),
        (" vol_tp_3_2", " vol_tp_3_2 vol_tp_3_3", "line 3: leave out vol_tp_3_3"),
        (" vol_tp_3_2", " vol_tp_3_2 vol_tp_4_1", "line 3: vol_tp_4_1 names a state"),
        (" vol_tp_3_2", " vol_tp_3_2 pol_tp_1_2", "line 8: pol_tp_1_2 is set here"),
        ("@observables", "@parameters(vol,2) s\n@observables", "line 6: the chain vol has 3 states elsewhere"),
        ("@observables", "@parameters(pol,2) sig\n@observables", "line 6: sig already switches with the chain vol"),
        ("@observables", "@parameters(big,999) s\n@observables", "line 6: models are limited to 128 regimes"),
        ("-g*p", "-g*p{-1}", "line 8: .*no shock, lead or lag"),
        ("phi_pol_2 =", "phi =", r"line 15: phi switches; name a state, as in phi\(pol, 1\)"),
        ("phi_pol_2 =", "phi(vol,2) =", "line 15: 'phi_vol_2' is not a declared parameter"),
        ("vol_tp_1_3, 0.2", "vol_tp_1_3, 0.95", "line 16: .*sum to less than 1"),
        ("> 2*", "= 2*", "line 19: an equality"),
        ("> 2*", "> p*", "line 19: a restriction holds parameters only"),
        ("@parameters g", "@parameters hbe_w g", "line 3: a model with hybrid expectations"),
    ],
)
def test_errors(old, new, message):
    with pytest.raises(ModelFileError, match=message):
        read_model(SWITCHING.replace(old, new))


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("diff(x)", "x - x{-1}"),
        ("diff(x*x{-1}, +2)", "x*x{-1} - x{2}*x{1}"),
        ("difflog(x, -4) + dot(x)", "log(x/x{-4}) + x/x{-1}"),
        ("movavg(x)", "(x + x{-1} + x{-2} + x{-3})/4"),
        ("movsum(x, 2) + movgeom(x, -2)", "x + x{1} + sqrt(x*x{-1})"),
        ("if_then_else(x > 3, x, -x)", "x"),
    ],
)
def test_functions_of_a_window(short, long):
    equations = (read_model(f"@endogenous x\n@model x{{5}} = {text};").equations[0] for text in (short, long))
    point = {dated("x", k): se.RealDouble(1.3**k + 5) for k in range(-5, 6)}
    first, second = (float(equation.residual.xreplace(point)) for equation in equations)
    assert first == pytest.approx(second)


def test_old_files_with_ends_and_lists_in_parts():
    text = """var a "a long
        name", b, c;\nvarexo e;\nlevel_variables a\nlevel_variables b
    model(linear);\n a = e; b = a; log(c) = b;\nend;\nLegend\n anything = [ at all"""
    spec = read_model(text)
    assert (spec.log_variables, spec.descriptions) == ({"c"}, {"a": "a long name"})
    assert rise(text).get("solution")["c"]["e"] == pytest.approx(1)


def test_a_measurement_error_on_what_is_not_observed_is_named():
    with pytest.warns(RiseWarning, match="line 3: stderr_r has no effect"):
        read_model(SWITCHING.replace("@parameters g", "@parameters g stderr_r"))


def test_square_brackets_and_a_static_form_in_steady_states():
    m = rise('@endogenous x "x[t]"\n@exogenous e\n@model x = x{-1} + 2*[e - [x - 3]/4] # x{stst} = 3;')
    assert m.get("sstate")["x"] == pytest.approx(3) and m.get("solution")["x"]["e"] == pytest.approx(4 / 3)
    assert m.get("tex")["x"] == "x[t]"


@pytest.mark.parametrize(
    ("formula", "python"),
    [
        ("a > 1 && b > 1", lambda a, b: a > 1 and b > 1),
        ("a || b && ~a", lambda a, b: a or (b and not a)),
        ("a | b && b < 1", lambda a, b: (a or b) and b < 1),
        ("~a == b & 2", lambda a, b: (not a) == b),
        ("0 | a", lambda a, b: a),
    ],
)
def test_logic_has_matlabs_precedence(formula, python):
    m = rise(f"@endogenous x\n@exogenous e\n@parameters a b\n@model x = e + ({formula}) + 0.001*a*b*e;")
    for a, b in ((0, 0), (0, 1), (2, 0), (2, 3)):
        assert m.set(parameters={"a": a, "b": b}).get("sstate")["x"] == pytest.approx(1.0 if python(a, b) else 0.0)


def test_flags_that_are_text():
    text = """@endogenous x\n@model
        @if startsWith(rule, "taylor") && ~endsWith(rule, {'_level', '_gap'}) && contains(rule, '_')
            x = 1;
        @else rule == "peg"
            x = 2;
        @end"""
    for rule, level in (("taylor_rate", 1), ("taylor_gap", 2)):
        with pytest.warns(RiseWarning, match="line 5: what follows else on its line has no effect"):
            assert rise(text, rise_flags={"rule": rule}).get("sstate")["x"] == level


def test_the_specification_names_its_language(write):
    path = write("m.mod", "var y; model; y = 1; end;")
    assert (read_model(SWITCHING).language, read_model(path).language) == ("rise", "dynare")
