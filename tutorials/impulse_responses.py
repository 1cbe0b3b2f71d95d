"""Emulate a DSGE model's impulse response, and see which parameters shape it at each horizon."""

import numpy as np

from rise_py import emulate, example, sobol

m = example("fs2000")


def output_growth_after_a_money_shock(x):
    """In percent, for a shock of 1% whatever its sd."""
    solution = m.set(parameters=dict(zip(m.names, x))).get("solution")
    lags = [row for row in solution.index if row.endswith("{-1}")]
    states = [lag.removesuffix("{-1}") for lag in lags]
    path = [solution.loc["e_m"]]
    while len(path) < 20:
        path.append(path[-1][states].to_numpy() @ solution.loc[lags])
    return np.array([period["gy_obs"] for period in path]) / x[m.names.index("sig_m")]


s = emulate(m, target=output_growth_after_a_money_shock, method="gp", rng=0)
print(s)

x = m.priors.sample(1, rng=1)[0]
s.plot_curve(x, output_growth_after_a_money_shock(x)).savefig("response.png")

indices = sobol(s)
print(indices)
indices.plot_by_output().savefig("response_indices.png")
