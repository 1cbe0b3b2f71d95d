"""Samplers of any log density, and what to do with their draws."""

from rise_py.engine.samplers.automatic import automatic
from rise_py.engine.samplers.contract import Sampler
from rise_py.engine.samplers.marginal import mdd
from rise_py.engine.samplers.metropolis import imh, rwmh
from rise_py.engine.samplers.results import Chain, Chains
from rise_py.engine.samplers.slicing import slice
from rise_py.engine.samplers.smc import Particles, smc
from rise_py.engine.samplers.summary import mcmc
from rise_py.engine.samplers.tempering import apt
from rise_py.engine.samplers.walkers import ensemble

__all__ = [
    "Chain",
    "Chains",
    "Particles",
    "Sampler",
    "apt",
    "automatic",
    "ensemble",
    "imh",
    "mcmc",
    "mdd",
    "rwmh",
    "slice",
    "smc",
]
