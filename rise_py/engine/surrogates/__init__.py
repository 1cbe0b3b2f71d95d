"""Emulators: cheap stand-ins for an expensive function, fitted on a design."""

from rise_py.engine.surrogates.chaos import pce
from rise_py.engine.surrogates.contract import Surrogate
from rise_py.engine.surrogates.designs import doe
from rise_py.engine.surrogates.diagnostics import Diagnostics
from rise_py.engine.surrogates.emulation import EMULATE_OPTIONS, emulate_function
from rise_py.engine.surrogates.indices import SobolIndices

__all__ = ["EMULATE_OPTIONS", "Diagnostics", "SobolIndices", "Surrogate", "doe", "emulate_function", "pce"]
