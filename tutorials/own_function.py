"""Sensitivity analysis of any Python function: the flow of water through a borehole."""

import numpy as np
from scipy import stats

from rise_py import fit, holdout_r2, sobol
from rise_py.engine.surrogates import doe, pce

priors = {
    "radius": stats.norm(0.1, 0.016),
    "reach": stats.lognorm(1.0056, scale=np.exp(7.71)),
    "upper transmissivity": (None, 63070, 115600),
    "upper head": (None, 990, 1110),
    "lower transmissivity": (None, 63.1, 116),
    "lower head": (None, 700, 820),
    "length": (None, 1120, 1680),
    "conductivity": (None, 9855, 12045),
}


def flow(X):
    radius, reach, t_upper, h_upper, t_lower, h_lower, length, conductivity = X.T
    spread = np.log(reach / radius)
    resistance = 1 + 2 * length * t_upper / (spread * radius**2 * conductivity) + t_upper / t_lower
    return 2 * np.pi * t_upper * (h_upper - h_lower) / (spread * resistance)


X = doe(n=135, priors=priors, rng=0)
s = fit(pce(priors=priors, order=2), X, flow(X))
print(s)

new = doe(n=1000, priors=priors, rng=1)
print(f"R2 on new points: {holdout_r2(s, new, flow(new)):.4f}")
print(sobol(s))
sobol(s).plot().savefig("borehole_indices.png")
