"""Use a read-only copy of rise_py that has no extras. `.ci/installs` runs this with a list of the files to ship."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import rise_py
from rise_py import emulate, example, load, rise

MODEL = """
@#define lag = 1
var y; varexo e; parameters rho; varobs y;
model; y = rho*y(-@{lag}) + e; end;
shocks; var e; stderr 1; end;
estimated_params; rho, beta_pdf, 0.5, 0.2; end;
"""


def writable(folder):
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def missing_extra(call):
    try:
        call()
    except ImportError as error:
        return str(error)
    raise AssertionError("this worked without its extra")


package = Path(rise_py.__file__).parent
assert package.is_relative_to(sys.prefix) and not writable(package)
assert not any(map(shutil.which, ["cc", "gcc", "clang", "ld"]))
absent = [file for file in Path(sys.argv[1]).read_text().splitlines() if not (package.parent / file).exists()]
assert not absent, absent

s = emulate(example("fs2000"), rng=0)
assert s.diagnostics.Q2 > 0.9
s.sobol().plot().savefig("indices.png")
s.save("fit.rise")
assert load("fit.rise").diagnostics.Q2 == s.diagnostics.Q2

switching = example("switching")
assert np.isfinite(rise_py.log_posterior_kernel(switching, switching.priors.start, nargout=1))

Path("ar.mod").write_text(MODEL)
Path("ar.csv").write_text("y\n0.3\n0.9\n0.4\n-0.5\n-1.1\n-0.2\n")
m = rise("ar.mod", data="ar.csv")
results = m.sample(500, rng=0)
assert 0.3 < results.draws.mean() < 0.7

in_workers = rise_py.Model(lambda x: -(x[0] ** 2), priors={"a": (0, -1, 1)}).emulate(method="gp", n_jobs=2, rng=0)
assert abs(in_workers.predict([0.5]) - in_workers.predict([-0.5])) < 0.01

Path("ar.xlsx").write_bytes(b"PK\x03\x04")
for call in (results.mcmc.to_arviz, s.to_chaospy, lambda: rise("ar.mod", data="ar.xlsx")):
    assert "pip install" in missing_extra(call)

# A second process finds the kernels that the first one compiled.
again = subprocess.run([sys.executable, "-m", "rise_py.examples"], capture_output=True, text=True, check=True)
assert "compiling" not in again.stderr, again.stderr
cache = Path.home() if writable(Path.home()) else Path(os.environ["NUMBA_CACHE_DIR"])
assert any(cache.rglob("*.nbi"))
print("ok")
