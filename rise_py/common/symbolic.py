"""Symbolic expressions as machine code, through the LLVM that symengine ships."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import symengine as se

from rise_py.common.types import Array

Expr = Any  # symengine has no type information


class CompiledFunction:
    """A map from a vector to a vector, compiled on first use and again after unpickling.

    Input symbols must not be named x0, x1, ...: symengine gives those names to common subexpressions.
    """

    def __init__(self, inputs: Sequence[Expr], outputs: Sequence[Expr]) -> None:
        self._inputs = list(inputs)
        self._outputs = [se.sympify(output) for output in outputs]
        self._size = len(outputs)

    @cached_property
    def _lambdified(self) -> Any:
        inputs = self._inputs or [se.Symbol("unused")]
        return se.Lambdify(inputs, self._outputs, backend="llvm", cse=True, opt_level=1)

    @cached_property
    def _write(self) -> Callable[[Array, Array], None]:
        return self._lambdified.unsafe_real

    def __call__(self, x: Array) -> Array:
        """The outputs at `x`, a contiguous vector whose length is not checked."""
        out = np.empty(self._size)
        self._write(x if self._inputs else out, out)
        return out

    def on_rows(self, X: Array) -> Array:
        return self._lambdified(X).reshape(len(X), self._size) if len(X) else np.empty((0, self._size))

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledFunction, (self._inputs, self._outputs)
