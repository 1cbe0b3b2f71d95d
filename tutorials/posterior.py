"""From a model to its mode, its posterior and its marginal data density, with nothing to tune."""

from rise_py import example, print_estimation_results
from rise_py.engine.samplers import mdd

m = example("fs2000").estimate()
print_estimation_results(m)
m.mode_curvature().savefig("mode_slices.png")

results = m.sample(3000, rng=0)
print(results)
results.plot().savefig("posterior_against_prior.png")
results.mcmc.traceplot().savefig("posterior_traces.png")
results.mcmc.scatterplot(["gam", "mst", "rho", "del"]).savefig("posterior_pairs.png")

print(mdd(results, rng=0))
print(m.sample(400, sampler="smc", rng=0))  # a check that shares no mode and no screen with the chains
