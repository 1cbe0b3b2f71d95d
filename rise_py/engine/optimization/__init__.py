"""The mode of a log density, and its curvature there."""

from rise_py.engine.optimization.estimation import Estimation, estimate_mode

__all__ = ["Estimation", "estimate_mode"]
