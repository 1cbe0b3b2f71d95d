"""Check rise_py against public model files and the results of the programs they were written for.

    python tests/conformance.py SAMPLES

SAMPLES holds `estimate/<case>/` (model.mod, data.csv and Dynare's reference.json) and `rise/<case>/`
(a model file, data.csv and case.json). Those files are other people's, so they are not in this repository.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np

from rise_py import RiseWarning, rise

TOLERANCE = 1e-6
DYNARE_CAUSES = {3: "explosive", 4: "indeterminate", 41: "out of bounds", 42: "out of bounds"}


def require(condition, problem):
    if not condition:
        raise AssertionError(problem)


def relative_error(ours, theirs):
    return abs(ours - theirs) / max(abs(theirs), 1e-12)


def check_estimation(folder):
    reference = json.loads((folder / "reference.json").read_text())
    m = rise(folder / "model.mod", data=folder / "data.csv")
    require(m.names == reference["names"], f"the parameters are {m.names}")
    errors, failures = [], 0
    for point in reference["points"]:
        log_post, log_lik, log_prior = m.log_posterior_kernel(point["x"])
        if point["log_prior"] is not None:
            errors.append(relative_error(log_prior, point["log_prior"]))
        if point["info"]:
            failures += 1
            cause = str(getattr(log_post, "cause", "no failure"))
            require(cause == DYNARE_CAUSES[point["info"]], f"{point['label']}: {cause} for info {point['info']}")
        else:
            errors.append(relative_error(log_lik, point["log_likelihood_exact"]))
    require(np.max(errors) < TOLERANCE, f"relative error {np.max(errors):.1e}")
    # Rounding is worst in the corners of the bounds, where a spurious peak would capture a sampler.
    lb, ub = m.priors.lb, m.priors.ub
    corners = lb + (ub - lb) * np.random.default_rng(0).beta(0.1, 0.1, (5000, len(lb)))
    highest = max(corners, key=lambda x: m.log_posterior_kernel(x)[0])
    _, log_lik, _, terms = m.log_posterior_kernel(highest, nargout=4)
    require(relative_error(log_lik, terms.sum()) < TOLERANCE, f"a corner has a spurious log likelihood, {log_lik}")
    return f"{len(reference['points'])} points, largest relative error {max(errors):.1e}; the same {failures} fail"


def check_rise(folder):
    case = json.loads((folder / "case.json").read_text())
    m = rise(folder / case["file"], case["options"], parameters=case["parameters"], data=folder / "data.csv")
    require(m.names == list(case["priors"]), f"the parameters are {m.names}")
    require(m.priors == m.set(priors=case["priors"]).priors, "the file's priors differ from the same cells")
    steady_state = m.solve().get("sstate")
    for name, value in case.get("steady_state", {}).items():
        require(relative_error(steady_state[name], value) < TOLERANCE, f"the steady state of {name} differs")
    s, design = m.emulate(rng=0, progress=False)
    require(len(design) / 2 < s.diagnostics.N, f"{design.failures}")
    require(np.isfinite(s.sobol().total).all(), "the indices are not finite")
    return f"emulated from {len(design)} points, {len(design.failures)} failed, Q2 {s.diagnostics.Q2:.2f}"


CASES = {
    **{
        f"estimate/{name}": check_estimation
        for name in ("fs2000", "fs2000_missing", "sw2007", "sw2007_missing", "sw2007_paper_sample")
    },
    **{f"rise/{name}": check_rise for name in ("fs2000", "sw2007")},
}


def main(samples):
    warnings.simplefilter("ignore", RiseWarning)
    failed = 0
    for name, check in CASES.items():
        try:
            print(f"ok    {name}: {check(samples / name)}")
        except (AssertionError, ValueError, RuntimeError) as error:
            failed += 1
            print(f"FAIL  {name}: {error}")
    print(f"conformance: {len(CASES) - failed} passed, {failed} failed")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
