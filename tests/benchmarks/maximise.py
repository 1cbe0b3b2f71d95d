"""`ei_maximize` against scikit-optimize, and on fs2000: python tests/benchmarks/maximise.py SAMPLES [PART ...]

The parts are fs2000, branin and hartmann.
"""

import harness  # isort: skip

import json
import sys
import warnings
from pathlib import Path

import numpy as np
from skopt import gp_minimize
from support import BRANIN_MINIMUM, HARTMANN_MAXIMUM, branin, hartmann, unit_box

from rise_py import pull_objective, rise
from rise_py.engine.surrogates import ei_maximize


def against_skopt(name, function, d, budget, maximum):
    def ours(seed):
        return ei_maximize(function, *unit_box(d), budget=budget, rng=seed, progress=False).value

    def theirs(seed):
        options = {"acq_func": "EI", "xi": 0, "noise": 1e-10, "initial_point_generator": "lhs", "random_state": seed}
        box = [(0.0, 1.0)] * d
        return -gp_minimize(lambda x: -function(x), box, n_calls=budget, n_initial_points=budget // 4, **options).fun

    ours(0)  # loads the kernels
    runs = [[harness.timed(lambda seed=seed, run=run: run(seed)) for run in (ours, theirs)] for seed in range(20)]
    (time, value), (their_time, their_value) = np.median(runs, axis=0)
    regret, their_regret = maximum - value, maximum - their_value
    harness.report(f"{name}, regret", f"{regret:.1e}; skopt {their_regret:.1e}", regret <= their_regret / 2)
    harness.compare(f"{name}, time", time, "skopt", their_time, 2)


def on_fs2000(folder):
    m = rise(folder / "model.mod", data=folder / "data.csv")
    mode = json.loads((folder / "reference.json").read_text())["mode"]["log_posterior"]
    ff, lb, ub = pull_objective(m)
    for budget in (80, 200):
        options = {"budget": budget, "priors": m.priors, "progress": False}
        gaps = [mode - ei_maximize(lambda x: -ff(x), lb, ub, options, rng=seed).value for seed in range(8)]
        figures = f"{np.median(gaps):.2g} log units below the mode (worst {max(gaps):.2g})"
        harness.report(f"fs2000, budget {budget}", figures, budget < 200 or np.median(gaps) <= 1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        "fs2000": lambda: on_fs2000(Path(sys.argv[1]) / "estimate" / "fs2000"),
        "branin": lambda: against_skopt("Branin 40", lambda x: -branin(x), 2, 40, -BRANIN_MINIMUM),
        "hartmann": lambda: against_skopt("Hartmann-6 80", hartmann, 6, 80, HARTMANN_MAXIMUM),
    }
    harness.run_parts(parts, sys.argv[2:])
