"""Emulators: cheap stand-ins for an expensive function, fitted on a design, and the tools built on them."""

from rise_py.engine.surrogates.chaos import pce
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.designs import doe
from rise_py.engine.surrogates.diagnostics import Diagnostics
from rise_py.engine.surrogates.emulation import EMULATE_OPTIONS, emulate_function
from rise_py.engine.surrogates.gaussian.emulator import gp
from rise_py.engine.surrogates.improvement import expected_improvement, log_expected_improvement
from rise_py.engine.surrogates.indices import SobolIndices
from rise_py.engine.surrogates.maximisation import Maximum, ei_maximize
from rise_py.engine.surrogates.refinement import refine
from rise_py.engine.surrogates.subspace import ActiveSubspace, active_subspace

__all__ = [
    "EMULATE_OPTIONS",
    "ActiveSubspace",
    "Diagnostics",
    "Maximum",
    "SobolIndices",
    "Surrogate",
    "active_subspace",
    "doe",
    "ei_maximize",
    "emulate_function",
    "expected_improvement",
    "gp",
    "log_expected_improvement",
    "pce",
    "refine",
]
