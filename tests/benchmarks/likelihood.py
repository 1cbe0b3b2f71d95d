"""One log posterior, against statsmodels' filter alone and against Dynare under Octave.

    python tests/benchmarks/likelihood.py SAMPLES [DYNARE_TIMER]

SAMPLES is the folder that tests/conformance.py takes. `DYNARE_TIMER time model.mod` must print lines with
`best=<milliseconds>` for Dynare's dsge_likelihood, on the CSV file in $DATAFILE. MATLAB is not measured.
"""

import harness  # isort: skip

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from support import statsmodels_filter

from rise_py import example, log_posterior_kernel, pull_objective, rise


def minimal_state_space(m, x, options):
    """statsmodels on the observables and lagged variables, checked to give our likelihood."""
    solved = m.log_posterior_kernel(x, nargout=6)[5].solve()
    observables, steady = solved.get("obs_list"), solved.get("sstate")
    scale = np.log if options["loglinear"] else np.asarray
    data = scale(solved.get("data").to_numpy()[: options["nobs"]]) - scale([steady[name] for name in observables])
    shocks = np.diag([solved.get(f"stderr_{shock}") ** 2 for shock in solved.get("exo_list")])
    start = 10 if options["lik_init"] == 2 else None
    peer = statsmodels_filter(solved.get("solution"), observables, data, shocks, None, start, options["presample"])
    np.testing.assert_allclose(peer.loglike(), m.log_likelihood(x), rtol=1e-6)
    return peer


def dynare_seconds(timer, folder):
    environment = os.environ | {"DATAFILE": str(folder / "data.csv"), "NO_MODE_FILE": "1"}
    command = ["bash", timer, "time", str(folder / "model.mod")]
    output = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    return min(map(float, re.findall(r"best=([\d.]+)", output))) / 1e3


def one_model(folder, dynare_goal, timer):
    m = rise(folder / "model.mod", data=folder / "data.csv")
    x, ff = m.priors.start, pull_objective(m)[0]
    peer = minimal_state_space(m, x, json.loads((folder / "reference.json").read_text())["options"])
    draws = m.priors.sample(200, rng=0)
    calls = (lambda: log_posterior_kernel(m, x), lambda: ff(x), lambda: m.log_posterior_kernel(draws), peer.loglike)
    kernel, objective, batch, theirs = harness.race(*calls, rounds=15)
    harness.compare(f"{folder.name}, log_posterior_kernel", kernel, "statsmodels' loglike", theirs, 5)
    harness.compare(f"{folder.name}, ff", objective, "statsmodels' loglike", theirs, 5)
    harness.compare(f"{folder.name}, mean over prior draws", batch / len(draws), "statsmodels' loglike", theirs, 5)
    if timer:
        dynare = dynare_seconds(timer, folder)
        harness.compare(f"{folder.name}, log_posterior_kernel", kernel, "Dynare under Octave", dynare, dynare_goal)


def growth_with_the_sample():
    m = example("fs2000")
    x, data = m.priors.start, m.get("data")
    models = [m.set(data={name: np.resize(data[name], n) for name in data}) for n in (2000, 20_000, 200_000)]
    times = harness.race(*(lambda m=m: m.log_posterior_kernel(x) for m in models))
    figures = ", ".join(map(harness.duration, times))
    harness.report("fs2000 with 2,000, 20,000 and 200,000 periods", figures, times[2] / times[1] < 12)


if __name__ == "__main__":
    for case, goal in (("fs2000", 200), ("sw2007", 50)):
        one_model(Path(sys.argv[1]).resolve() / "estimate" / case, goal, sys.argv[2] if sys.argv[2:] else None)
    growth_with_the_sample()
