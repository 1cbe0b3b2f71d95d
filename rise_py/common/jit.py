"""numba kernels: one signature each, so that no model or input compiles them again, and cached on disk."""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event


class _CompileNotice(event.Listener):
    """Explains the pause of a first run."""

    given = False

    def on_start(self, compilation: Any) -> None:
        if not self.given:
            self.given = True
            print("rise_py: compiling numerical kernels (first run only) ...", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


_notice = _CompileNotice()


def kernel(signature: str, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function now, or load it from the cache. Import kernel modules where they are first used."""

    def compile_or_load(function: Callable[..., Any]) -> Any:
        with event.install_listener("numba:compile", _notice):
            return numba.njit(signature, cache=True, error_model="numpy", nogil=True, no_cfunc_wrapper=True, **options)(
                function
            )

    return compile_or_load


def inner_kernel(signature: str, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A kernel that only other kernels call and that allocates nothing: quicker to compile and to enter."""
    return kernel(signature, no_cpython_wrapper=True, _nrt=False, **options)
