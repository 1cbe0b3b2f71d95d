"""A posterior is paid for once: new data and other priors reuse it."""

from rise_py import example

m = example("fs2000")
earlier = m.set(data=m.get("data").iloc[:-1]).sample(rng=0)

# A new quarter has come. Weights give the answer at once, and say whether to trust it.
weighted = earlier.reweight(m)
print(weighted)

# For exact draws, start from the earlier run's screen.
results = m.sample(start=earlier, rng=0)
print(f"Warm-up: {results[0].stats.warmup_funevals} evaluations, against {earlier[0].stats.warmup_funevals}")

# Which conclusions rest on the prior?
found = results.prior_sensitivity()
print(found)
found.plot().savefig("prior_sensitivity.png")

# The prior of rho is at odds with the data. This is the posterior under another, with no sampling.
other = results.reweight(m.set(priors=m.priors.declarations() | {"rho": (0.4, 0.4, 0.15, "beta")}))
print(other)
other.plot().savefig("another_prior.png")
