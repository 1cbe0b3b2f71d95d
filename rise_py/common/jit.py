"""numba kernels: one signature each, so that no model or input compiles them again, and cached on disk."""

import atexit
import functools
import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_IMPORTED = re.compile(r"^from (rise_py[\w.]*) import", re.MULTILINE)


class _CompileNotice(event.Listener):
    """Explains the pause of a first run."""

    given = False
    remark = "first run only"

    def on_start(self, compilation: Any) -> None:
        if not self.given:
            self.given = True
            print(f"rise_py: compiling numerical kernels ({self.remark}) ...", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


_notice = _CompileNotice()


@functools.cache
def _fingerprint(module: str) -> str:
    """A digest of a module's source and, if it holds kernels, of the modules that they draw on."""
    source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = _IMPORTED.findall(source)
    drawn_on = [_fingerprint(name) for name in imported] if __name__ in imported else []
    return hashlib.sha256("".join([source, *drawn_on]).encode()).hexdigest()[:8]


def _ensure_cache_folder(function: Callable[..., Any]) -> None:
    """numba tries `NUMBA_CACHE_DIR`, the package's folder and the user's cache, and refuses if none is writable."""
    try:
        numba.njit(cache=True)(function)  # compiles nothing without a signature
    except RuntimeError:
        folder = tempfile.mkdtemp(prefix="rise_py-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = folder  # workers inherit the environment
        _notice.remark = "on every run, until NUMBA_CACHE_DIR names a writable folder"


def kernel(signature: str, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function now, or load it from the cache. Import kernel modules where they are first used."""

    def compile_or_load(function: Callable[..., Any]) -> Any:
        # numba files a kernel under this name and watches only its own file, so an upgrade would leave it calling
        # the old code of other files.
        function.__qualname__ += f"_{_fingerprint(function.__module__)}"
        _ensure_cache_folder(function)
        with event.install_listener("numba:compile", _notice):
            return numba.njit(signature, cache=True, error_model="numpy", nogil=True, no_cfunc_wrapper=True, **options)(
                function
            )

    return compile_or_load


def inner_kernel(signature: str, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A kernel that only other kernels call and that allocates nothing: quicker to compile and to enter."""
    return kernel(signature, no_cpython_wrapper=True, _nrt=False, **options)
