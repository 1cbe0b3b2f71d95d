"""MATLAB scripts translate line by line."""

import inspect

import numpy as np
import pytest

import rise_py
from rise_py import Model, matlab
from rise_py.engine import samplers, sensitivity, surrogates

# What the families of surrogates and the plots ask of each other; users do not call these.
INTERNAL = """
    check_size design_size describe error_covariance error_terms fit_columns fit_quietly for_outputs_of gates gradient
    over variances with_diagnostics with_warnings scores factors cautious_factors focused_on
""".split()
OWNERS = [
    *(Model, surrogates.pce, surrogates.gp, surrogates.Curves, surrogates.hierarchical, surrogates.SobolIndices),
    *(samplers.rwmh, samplers.Chains, samplers.mcmc, samplers.mdd, sensitivity.hdmr, sensitivity.mcf),
]


@pytest.mark.parametrize("owner", OWNERS, ids=lambda owner: owner.__name__)
def test_every_method_is_a_function(owner):
    own = {name for name, f in inspect.getmembers(owner, inspect.isfunction) if f.__module__.startswith("rise_py")}
    assert {name for name in own if not name.startswith("_")} - {*INTERNAL, *dir(rise_py)} == set()


def test_every_public_name_loads_and_a_star_import_shadows_nothing_of_python():
    assert all(getattr(rise_py, name) is not None for name in dir(rise_py))
    forms = {name for name, f in vars(matlab).items() if inspect.isfunction(f) and not name.startswith("_")}
    assert forms <= {*dir(rise_py)}
    exec("from rise_py import *", names := {})
    assert "irf" in names and not {*names} & {*names["__builtins__"], "plot", "scatter"}


def test_doe_serves_a_box_and_a_hierarchy():
    lb, ub = [0, 0], [1, 1]
    h = surrogates.hierarchical(lb, ub, switches={1: 0.0})
    assert np.array_equal(rise_py.doe(lb, ub, 5, "rng", 0), surrogates.doe(lb, ub, 5, rng=0))
    assert np.array_equal(rise_py.doe(h, "base", 12, "extended", 6, "rng", 0), h.doe(base=12, extended=6, rng=0))


def test_a_function_form_names_what_it_takes():
    with pytest.raises(TypeError, match="first argument of base must be a hierarchical emulator; got ndarray"):
        rise_py.base(np.zeros(2))
