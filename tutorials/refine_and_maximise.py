"""Spend evaluations where they help: sharpen an emulator, then find the posterior mode."""

from rise_py import emulate, example, pull_objective
from rise_py.engine.surrogates import ei_maximize

m = example("fs2000")
s = emulate(m, method="gp", nsamples=50, rng=0)
print(s.diagnostics)

s = m.refine(100, rounds=10, target_q2=0.995, rng=0)
print(s.diagnostics)

ff, lb, ub = pull_objective(m)
found = ei_maximize(lambda x: -ff(x), lb, ub, budget=150, priors=m.priors, rng=0)
print(found)
found.plot().savefig("maximise_progress.png")

xmode, fmode, g = found
print(f"The returned emulator gives {g.predict(xmode):.2f} at the mode, where the truth is {fmode:.2f}")
