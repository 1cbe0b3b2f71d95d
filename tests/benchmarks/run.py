"""The whole comparison: python tests/benchmarks/run.py SAMPLES [NAME ...] [--jobs 2]

A name is a script, such as `gp`; a part of one, such as `gp:wing`; `timed`, for all that need a quiet machine; or
`untimed`, for the rest. Each runs in its own process, the longest first, and its output is kept. The exit status is 1
if a script fails; missed goals are listed at the end.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
# Rough lengths on a quiet core, which only set the order. A script that is not listed runs whole, and first.
TIMED = {
    **{"real_posteriors": 3000, "sampling:fs2000": 100, "sampling:overhead": 20},
    **{"long_runs": 200, "switching:speed": 40, "dynamics": 30, "calls": 130, "hierarchical": 150},
    **{"gp:wing": 280, "gp:borehole": 50, "gp:logpost": 15, "pce": 60, "sparse": 20, "curves:speed": 20},
    **{"maximise:hartmann": 210, "maximise:branin": 70, "likelihood": 20, "startup": 25, "data": 15, "reading": 30},
    **{"defaults:cost": 200, "defaults:gradient": 60, "identification": 30},
}
# No goal of these is a time, so they can run on a busy machine.
UNTIMED = {
    **{"sampling:calibration": 150, "sampling:closed_forms": 60},
    **{"curves:honesty_800": 700, "curves:naive_800": 70, "curves:honesty_200": 130, "curves:naive_200": 50},
    **{"curves:largest": 200, "curves:accuracy": 40, "curves:others": 150, "emulators": 60, "maximise:fs2000": 30},
    **{"sensitivity:sobol_g": 90, "sensitivity:wing": 30, "sensitivity:ishigami": 25},
    **{"sensitivity:borehole": 25, "sensitivity:fs2000": 15},
    **{"intervals": 1800, "defaults:sa_fiscal": 600, "defaults:lwz2013_switch": 500, "defaults:sa_open_economy": 400},
    **{
        f"defaults:{name}": 200 for name in ("sw2007", "sw2007_paper_sample", "over_sw2007", "over_sw2007_paper_sample")
    },
    **{f"defaults:{name}": 100 for name in ("fs2000", "ireland2004_priors", "garcia_cicco2010", "zha_nk_estimated")},
    **{"switching:sampling": 300, "switching:filters": 90, "switching:recovery": 60},
}
SECONDS = TIMED | UNTIMED
NOT_BENCHMARKS = {"call_list", "estimated_models", "harness", "peers", "run"}
WITHOUT_SAMPLES = {"calls", "curves", "data", "gp", "hierarchical", "pce", "reading", "sparse", "startup"}
ALONE = {"long_runs"}  # it needs two cores
# An installed package has its bytecode, and its kernels after one run. Only startup.py is to time their making.
PREPARE = """
import compileall, importlib, pkgutil, rise_py
compileall.compile_dir(rise_py.__path__[0], quiet=2)
for module in pkgutil.walk_packages(rise_py.__path__, "rise_py."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
"""


class Outcome(NamedTuple):
    name: str
    seconds: float
    status: int
    lines: list[str]

    def marked(self, mark):
        return [line.removeprefix(mark).strip() for line in self.lines if line.startswith(mark)]

    def __str__(self):
        counts = f"{len(self.marked('ok  '))} ok, {len(self.marked('MISS'))} missed"
        return f"{self.name:<28}{self.seconds:5.0f} s  {counts}" + f", FAILED ({self.status})" * bool(self.status)


def script_of(name):
    return name.partition(":")[0]


def all_names():
    unlisted = {path.stem for path in HERE.glob("*.py")} - NOT_BENCHMARKS - set(map(script_of, SECONDS))
    return [*sorted(unlisted), *sorted(SECONDS, key=SECONDS.get, reverse=True)]


def run(name, options):
    script, *part = name.split(":")
    samples = [] if script in WITHOUT_SAMPLES else [options.samples.resolve()]
    timer = [options.dynare_timer.resolve()] if script == "likelihood" and options.dynare_timer else []
    command = [sys.executable, "-u", HERE / f"{script}.py", *samples, *timer, *part]
    log, start = options.output / f"{name.replace(':', '-')}.txt", time.perf_counter()
    with log.open("wb") as file:
        status = subprocess.run(command, stdout=file, stderr=subprocess.STDOUT).returncode
    outcome = Outcome(name, time.perf_counter() - start, status, log.read_text(errors="replace").splitlines())
    print(outcome, flush=True)
    return outcome


def summary(outcomes):
    misses = [f"MISS {each.name}: {line}" for each in outcomes for line in each.marked("MISS")]
    failures = [f"FAILED {each.name}: {''.join(each.lines[-1:])}" for each in outcomes if each.status]
    total = f"{sum(len(each.marked('ok  ')) for each in outcomes)} ok, {len(misses)} missed, {len(failures)} failed"
    return "\n".join([*misses, *failures, total])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", type=Path, help="the folder that tests/conformance.py takes")
    parser.add_argument("names", nargs="*", default=[], help=f"by default all: {' '.join(all_names())}")
    parser.add_argument("--skip", nargs="+", default=[], metavar="NAME")
    parser.add_argument("--jobs", type=int, default=1, help="scripts at a time; give each an idle core")
    parser.add_argument("--output", type=Path, help="the folder for each script's output; by default a new one")
    parser.add_argument("--dynare-timer", type=Path, help="see likelihood.py")
    options = parser.parse_intermixed_args()
    spellings = {name: {name, script_of(name), "untimed" if name in UNTIMED else "timed"} for name in all_names()}
    if unknown := {*options.names, *options.skip}.difference(*spellings.values()):
        parser.error(f"there is no {', '.join(sorted(unknown))}; choose from timed untimed {' '.join(spellings)}")
    if not (options.samples / "estimate").is_dir():
        parser.error(f"{options.samples} is not the folder of samples: it has no folder 'estimate'")
    names = [n for n, own in spellings.items() if own & set(options.names or own) and not own & set(options.skip)]
    options.output = options.output or Path(tempfile.mkdtemp(prefix="benchmarks-"))
    options.output.mkdir(parents=True, exist_ok=True)
    print(f"Output is kept in {options.output}", flush=True)
    subprocess.run([sys.executable, "-c", PREPARE], cwd=HERE, check=True)

    outcomes = [run(name, options) for name in names if script_of(name) in ALONE]
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes += pool.map(lambda name: run(name, options), [n for n in names if script_of(n) not in ALONE])
    print(f"\n{summary(outcomes)}")
    (options.output / "summary.txt").write_text("\n".join([*map(str, outcomes), "", summary(outcomes), ""]))
    return any(each.status for each in outcomes)


if __name__ == "__main__":
    sys.exit(main())
