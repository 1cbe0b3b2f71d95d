"""A Gaussian-process emulator of a log posterior: its error bars, its indices and its active subspace."""

from rise_py import emulate, example, predict, sobol
from rise_py.engine.surrogates import active_subspace

m = example("fs2000")
s = emulate(m, method="gp", rng=0)
print(s)

x = m.priors.start
mean, sd = predict(s, x, nargout=2)
print(f"At the start: {mean:.0f} +/- {sd:.0f}; the truth is {m.log_posterior_kernel(x).log_post:.0f}")

s.plot().savefig("gp_predictions.png")
s.plot_errors().savefig("gp_errors.png")
s.plot_slices().savefig("gp_slices.png")

indices = sobol(s)
print(indices)
indices.plot().savefig("gp_indices.png")

# Gradients of the emulator show which combinations of parameters move the posterior.
directions = active_subspace(s)
print(directions)
directions.plot().savefig("gp_subspace.png")
