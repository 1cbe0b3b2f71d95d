"""Random numbers for chains, and the exact place that a chain has reached in them."""

from collections.abc import Callable
from typing import Any

import numpy as np

State = dict[str, Any]  # numbers, text, arrays, and lists and dicts of them, under names that saved files keep

_BLOCK = 256
_BIT_GENERATORS = {name: getattr(np.random, name) for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")}


def generator_at(state: Any, seeds: np.random.SeedSequence | None = None) -> np.random.Generator:
    bits = _BIT_GENERATORS[state["bit_generator"]](seeds or 0)
    bits.state = state
    return np.random.Generator(bits)


class Stream:
    """What `draw(rng, n)` gives, one at a time. To draw many at a time is ten times quicker."""

    def __init__(self, draw: Callable[[np.random.Generator, int], Any], rng: np.random.Generator) -> None:
        self._draw, self._rng = draw, rng
        self._origin: Any = None
        self._left: list[Any] = []

    def __next__(self) -> Any:
        if not self._left:
            self._origin = self._rng.bit_generator.state
            self._left = list(self._draw(self._rng, _BLOCK))[::-1]
        return self._left.pop()

    def state(self) -> State:
        return {"origin": self._origin, "left": len(self._left)}

    def restore(self, state: State) -> None:
        if state["left"]:
            self._origin = state["origin"]
            self._left = list(self._draw(generator_at(self._origin), _BLOCK))[::-1][: state["left"]]


def log_uniforms(rng: np.random.Generator) -> Stream:
    return Stream(lambda rng, n: (-rng.standard_exponential(n)).tolist(), rng)
