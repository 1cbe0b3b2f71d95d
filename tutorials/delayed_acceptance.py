"""RISE's walk-through of delayed acceptance: the same posterior from a fraction of the evaluations."""

import numpy as np

from rise_py import emulate, example, predict, pull_objective, rise, sample

m = example("fs2000")
s, design = emulate(m, rng=0)
ff, lb, ub = pull_objective(m)


def energy(x):
    return -ff(x)


x0, C0 = m.priors.start, np.cov(design.X.T)
runs = {}
for label, screen in {"plain": None, "delayed acceptance": lambda x: predict(s, x)}.items():
    opts = {"N": 30_000, "burnin": 5000, "tunedCov": C0, "da_surrogate": screen, "names": m.names}
    smplr = rise.engine.estimation.rsamplers.rwmh(energy, x0, lb, ub, opts)
    results = sample(smplr, {"do_tuning": True}, rng=0)
    runs[label] = results.mcmc
    print(f"{label}: {results[0].stats.funevals:,} true evaluations, smallest ESS {results.mcmc.ess.min():.0f}")

screened = {"with delayed acceptance": runs["delayed acceptance"]}
runs["plain"].densplot(others=screened).savefig("delayed_acceptance.png")
