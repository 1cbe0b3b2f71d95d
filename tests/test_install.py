"""What an install relies on: declared dependencies and the kernels' cache. `.ci/installs` tries real installs."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
USERS_EXTRAS = [
    requirement
    for extra, requirements in PROJECT["optional-dependencies"].items()
    if extra not in {"test", "lint", "docs", "benchmarks"}
    for requirement in requirements
]

CALLEE = """from rise_py.common.jit import inner_kernel
@inner_kernel("f8(f8)")
def scale(x): return {} * x
"""
MIDDLE = """from rise_py.common.jit import inner_kernel
from rise_py_callee import scale
@inner_kernel("f8(f8)")
def shift(x): return scale(x) + 1
"""
CALLER = """from rise_py.common.jit import kernel
from rise_py_middle import shift
@kernel("f8(f8)")
def value(x): return shift(x)
"""


def modules_of(requirements):
    return {re.match(r"[\w-]+", requirement)[0].replace("scikit-learn", "sklearn") for requirement in requirements}


def third_party(statements):
    names = {alias.name for node in statements if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module for node in statements if isinstance(node, ast.ImportFrom) and not node.level}
    return {name.partition(".")[0] for name in names} - {"rise_py", *sys.stdlib_module_names}


def test_every_import_is_declared_and_extras_wait_until_they_are_needed():
    trees = [ast.parse(file.read_text("utf-8")) for file in (ROOT / "rise_py").rglob("*.py")]
    required = modules_of(PROJECT["dependencies"])
    assert third_party([node for tree in trees for node in ast.walk(tree)]) <= required | modules_of(USERS_EXTRAS)
    assert third_party([node for tree in trees for node in tree.body]) <= required


def test_every_requirement_of_users_has_a_lower_bound():
    assert [requirement for requirement in PROJECT["dependencies"] + USERS_EXTRAS if ">=" not in requirement] == []


@pytest.fixture
def run_kernels(tmp_path, write):
    write("rise_py_callee.py", CALLEE.format(2))
    write("rise_py_middle.py", MIDDLE)
    write("rise_py_caller.py", CALLER)

    def run(then="", **variables):
        inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        return subprocess.run(
            [sys.executable, "-B", "-c", f"import rise_py_caller; print(rise_py_caller.value(10), flush=True); {then}"],
            env=inherited | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(tmp_path)])} | variables,
            capture_output=True,
            text=True,
            check=True,
        )

    return run


def test_a_cached_kernel_follows_an_upgrade_of_its_callee(run_kernels, write):
    assert run_kernels().stdout == "21.0\n"
    write("rise_py_callee.py", CALLEE.format(3))
    assert run_kernels().stdout == "31.0\n"


@pytest.mark.skipif(sys.platform == "win32", reason="the user's cache is not found through HOME")
def test_with_no_writable_cache_a_run_shares_a_temporary_one_with_its_workers(run_kernels, write, tmp_path):
    blocked = str(write("__pycache__", "a file in a folder's place stops root too"))
    (temporary := tmp_path / "temporary").mkdir()
    worker = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import rise_py_caller'], check=True)"
    result = run_kernels(worker, HOME=blocked, XDG_CACHE_HOME=blocked, TMPDIR=str(temporary))
    assert result.stdout == "21.0\n"
    assert result.stderr.count("compiling") == 1 and "NUMBA_CACHE_DIR" in result.stderr
    assert list(temporary.iterdir()) == []
