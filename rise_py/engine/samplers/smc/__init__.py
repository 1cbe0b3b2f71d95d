"""Sequential Monte Carlo, the package's one particle sampler."""

from rise_py.engine.samplers.smc.results import Particles
from rise_py.engine.samplers.smc.sampler import smc

__all__ = ["Particles", "smc"]
