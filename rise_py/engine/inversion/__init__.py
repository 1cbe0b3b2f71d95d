"""Inferring a simulator's parameters from data, through a surrogate and with allowance for its error."""

from rise_py.engine.inversion.calibration import Calibration, calibrate
from rise_py.engine.inversion.honesty import Coverage, coverage
from rise_py.engine.inversion.likelihood import SurrogateLikelihood

__all__ = ["Calibration", "Coverage", "SurrogateLikelihood", "calibrate", "coverage"]
