"""A surrogate of a whole curve, from the choice of family to a posterior that allows for its error.

It follows the teaching study "Surrogates 101", on its split. tests/benchmarks/curves.py goes to 3,200 runs.
"""

import numpy as np

from rise_py import invert, sobol
from rise_py.engine.inversion import calibrate, coverage
from rise_py.engine.surrogates import compare, design_quality, doe, error_map, parameter_shift, split
from rise_py.examples import afterslip

lb, ub, noise = afterslip.lb, afterslip.ub, afterslip.noise
X = lb + np.random.default_rng(0).uniform(size=(4000, 3)) * (ub - lb)
train, validation, test = split(X, afterslip(X), priors=afterslip.priors)
print("Random design:", design_quality(X[:128], lb, ub))
print("Our design:   ", design_quality(doe(lb, ub, 128, rng=0), lb, ub))

# Add "network" to see the study's best family at these sizes. It is slow to fit.
families = ["linear", "quadratic", "neighbours", "gp"]
found = compare(train, validation, families=families, sizes=[50, 100, 200], noise=noise)
print(found)
found.plot().savefig("afterslip_learning.png")

s = found.best
print(f"Test RMS {np.sqrt(np.mean((s.predict(test.X) - test.y) ** 2)):.1f} mm; the study's best is 13.95")
error_map(s, validation, noise=noise).savefig("afterslip_errors.png")
sobol(s).plot_by_output().savefig("afterslip_indices.png")

truth = np.array([-0.3, -2.5, 3.0])
s.plot_curve(truth, afterslip(truth)).savefig("afterslip_curve.png")
print(parameter_shift(s, truth, s.predict(truth) - afterslip(truth), noise=noise))
print("Outside the training region:", s.outside([truth, [-0.3, -2.5, 7.0]]))

# A posterior that ignores the surrogate's error is confident and wrong. The default, 100 repeats, shows it better.
naive, allowed = (
    coverage(s, afterslip, noise, known=["step"], repeats=12, error=error, rng=0) for error in ("none", "local")
)
print(naive, allowed, sep="\n")
allowed.plot(naive.plot().axes[0]).savefig("afterslip_coverage.png")

data = afterslip(truth) + noise * np.random.default_rng(1).normal(size=40)
invert(s, data, noise).estimate(rng=0).print_estimation_results()

# Twenty more runs, near the posterior, and then draws that the simulator confirms.
print(calibrate(s, afterslip, data, noise, rounds=2, rng=0).sample(500, exact=True, rng=0))
