"""Loading, solving and the model's methods: python tests/benchmarks/dynamics.py SAMPLES

Dynare is timed if `octave` knows it: Smets-Wouters up to its estimation block, and then `check`.
"""

import harness  # isort: skip

import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from support import statsmodels_filter

from rise_py import RiseWarning, rise

# Each country trades with its neighbour, and the steady state is left to the solver.
COUNTRIES = """
@#for i in 1:N
var y@{i} c@{i} k@{i} n@{i} z@{i}; varexo e@{i};
@#endfor
model;
@#for i in 1:N
@#define j = mod(i, N) + 1
1/c@{i} = 0.99/c@{i}(+1)*(0.975 + 0.36*y@{i}(+1)/k@{i});
y@{i} = exp(z@{i})*k@{i}(-1)^0.36*n@{i}^0.64;
c@{i} + k@{i} - 0.975*k@{i}(-1) = 0.95*y@{i} + 0.05*y@{j};
(8 + @{i}/@{N})*c@{i}*n@{i}^2 = 0.64*y@{i};
z@{i} = 0.9*z@{i}(-1) + 0.02*z@{j}(-1) + e@{i};
@#endfor
end;
initval;
@#for i in 1:N
y@{i} = 1; c@{i} = 1; k@{i} = 10; n@{i} = 0.3;
@#endfor
end;
"""
LOAD = """
import resource, sys, time
from rise_py import example, rise
if sys.argv[3] == "warm":
    example().solve()
peak, start = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, time.perf_counter()
before = peak()
rise(sys.argv[1], rise_flags={"N": int(sys.argv[2])}).solve()
print(time.perf_counter() - start, peak() - before)
"""


def load_and_solve(path, size=0, state="warm"):
    """Seconds with the process, seconds within it, and the megabytes that it grew by."""
    command = [sys.executable, "-W", "ignore", "-c", LOAD, str(path), str(size), state]
    seconds, done = harness.timed(lambda: subprocess.run(command, capture_output=True, text=True, check=True))
    return seconds, *map(float, done.stdout.split())


def against_dynare(source, folder):
    path, text = folder / "sw.mod", source.read_text(errors="replace")
    m = rise(source)
    unset = "".join(f"{name} = {m.get(name)};\n" for name in m.names if not name.startswith("stderr"))
    path.write_text(text[: text.index("estimated_params")] + unset + "check;\n")
    script = "tic; dynare sw nolog; printf('took %g\\n', toc)"
    runs = [
        harness.timed(
            lambda: subprocess.run(["octave", "-qW", "--eval", script], cwd=folder, capture_output=True, text=True)
        )
        for _ in range(3)
    ]
    process, call = (
        min(seconds for seconds, _ in runs),
        min(float(re.findall(r"took (\S+)", done.stdout)[0]) for _, done in runs),
    )
    harness.compare("Smets-Wouters, load and solve", min(load_and_solve(path)[1] for _ in range(3)), "Dynare", call, 3)
    cold = min(load_and_solve(path, state="cold")[0] for _ in range(3))
    harness.compare("the same, with the start of Python or Octave", cold, "Dynare", process, 1)


def growth(folder):
    (path := folder / "countries.mod").write_text(COUNTRIES)
    for countries in (8, 20, 40, 80):
        _, seconds, memory = load_and_solve(path, countries)
        harness.report(
            f"{5 * countries} equations, load and solve", f"{harness.duration(seconds)}, {memory:.0f} MB", True
        )


def methods(folder):
    from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother
    from statsmodels.tsa.statespace.simulation_smoother import SimulationSmoother

    m = rise(folder / "model.mod", data=folder / "data.csv", kf_init_variance=None)
    m = m.set(parameters=m.get("start")).solve()
    observables, steady = m.get("obs_list"), m.get("sstate")
    data = m.get("data").to_numpy() - [steady[name] for name in observables]
    shocks = np.diag([m.get(f"stderr_{shock}") ** 2 for shock in m.get("exo_list")])
    given = statsmodels_filter(m.get("solution"), observables, data, shocks)

    def as_peer(kind):
        peer = kind(given.k_endog, given.k_states, given.k_posdef)
        peer.bind(np.array(data, order="C"))
        for name in ("design", "transition", "selection", "state_cov"):
            peer[name] = given[name]
        peer.initialize_stationary()
        return peer

    smoother, simulator = as_peer(KalmanSmoother), as_peer(SimulationSmoother)
    for name, ours, theirs in [
        ("filter and smoother", lambda: m.filter().smoothed_variables, smoother.smooth),
        ("responses to all shocks", m.irf, lambda: [simulator.impulse_responses(40, i, True) for i in range(7)]),
        ("simulation of 10,000 periods", lambda: m.simulate(simul_periods=10_000), lambda: simulator.simulate(10_000)),
        ("forecast", m.forecast, lambda: given.filter().predict(len(data), len(data) + 12).forecasts),
    ]:
        mine, other = harness.race(ours, theirs)
        harness.compare(f"Smets-Wouters, {name}", mine, "statsmodels, given the solution", other, 2)
    calls = m.historical_decomposition, m.variance_decomposition, m.theoretical_moments
    for call, seconds in zip(calls, harness.race(*calls)):
        harness.report(f"Smets-Wouters, {call.__name__}", harness.duration(seconds), True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RiseWarning)
    case = Path(sys.argv[1]).resolve() / "estimate" / "sw2007"
    with tempfile.TemporaryDirectory() as scratch:
        if shutil.which("octave"):
            against_dynare(case / "model.mod", Path(scratch))
        growth(Path(scratch))
    methods(case)
