"""A new process to its first `emulate` result, against `import scipy.stats`: python tests/benchmarks/startup.py"""

import harness  # isort: skip

import os
import subprocess
import sys
import tempfile

EMULATE = "from rise_py import emulate, example; emulate(example('fs2000'), rng=0).diagnostics.Q2"


def run(code, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        cold, first = harness.timed(lambda: run(EMULATE, cache))
        codes = (EMULATE, "import scipy.stats", "import rise_py", "import numpy")
        warm, scipy, package, numpy = harness.race(*(lambda code=code: run(code, cache) for code in codes), rounds=5)
    for work, ours, peer, theirs, limit in [
        ("first emulate, cache warm", warm, "scipy.stats", scipy, 3),
        ("first emulate, first run", cold, "scipy.stats", scipy, 25),
        ("import rise_py", package, "numpy", numpy, 2),
    ]:
        figures = f"{harness.duration(ours)}; {ours / theirs:.1f}x import {peer} (at most {limit}x)"
        harness.report(work, figures, ours / theirs <= limit)
    harness.report("a first run says", first.stderr.strip(), "compiling" in first.stderr)
