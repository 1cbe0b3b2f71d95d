"""Emulate a DSGE model's impulse response, and see which parameters shape it at each horizon."""

from rise_py import emulate, example, sobol

m = example("habit")
response = m.target("irf", "e_d", "y", irf_periods=16)  # of output to a demand shock

s = emulate(m, target=response, method="gp", rng=0)
print(s)

x = m.priors.sample(1, rng=1)[0]
s.plot_curve(x, response(x)).savefig("response.png")

indices = sobol(s)
print(indices)
indices.plot_by_output().savefig("response_indices.png")
