"""`Model`: a likelihood, its priors, and the calls that users make on them."""

from rise_py.model.core import Kernel, SolveError
from rise_py.model.inference import Model

__all__ = ["Kernel", "Model", "SolveError"]
