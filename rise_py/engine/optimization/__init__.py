"""The mode of a log density, and its curvature there."""

from rise_py.engine.optimization.estimation import Estimation, estimate_mode, journal_of_search

__all__ = ["Estimation", "estimate_mode", "journal_of_search"]
