"""The learnt stand-in for a log density: a mixture of normals, a network for the rest, and one for where it fails."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.neural import Perceptron
from rise_py.engine.samplers.automatic.kernel import screen_steps
from rise_py.engine.samplers.automatic.mixture import Mixture
from rise_py.engine.samplers.streams import State

EXTRA_NORMALS = 9  # that a step needs besides its momentum
QUARTER_TURN = math.pi / 2  # the duration of a Hamiltonian path to an independent point of a standard normal


@dataclass(frozen=True, eq=False)
class Screen:
    """Both networks take coordinates as they are. `support` gives the log odds that the target works.

    `leaps` has each component's leapfrog step. The residual is held below `cap`, so that the normals' tails prevail far
    from the data. A `bonus` (low, high, slope) adds that slope times the residual's part between low and high.
    """

    mixture: Mixture
    leaps: Array
    residual: Perceptron
    support: Perceptron | None = None
    cap: float = math.inf
    bonus: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @classmethod
    def of_mixture(cls, mixture: Mixture) -> "Screen":
        return cls(mixture, np.ones(len(mixture.weights)), Perceptron([np.zeros((mixture.means.shape[1] + 1, 1))]))

    def _packed(self, network: Perceptron | None) -> tuple[Any, Any]:
        if network is None:
            return np.empty((len(self.leaps), 0), np.float32), np.empty(0, np.int64)
        frames = zip(self.mixture.means, self.mixture.roots)
        rows = [np.concatenate([w.ravel() for w in network.after(root.T, mean).layers]) for mean, root in frames]
        return np.array(rows, np.float32), np.array([*(len(w) - 1 for w in network.layers), 1], np.int64)

    @cached_property
    def _arrays(self) -> tuple[Any, ...]:
        mixture = self.mixture
        frames = np.concatenate([mixture.means[:, None], mixture.inverses.mT, mixture.roots.mT], axis=1)
        constants = np.column_stack([np.log(mixture.weights), mixture.log_dets, self.leaps])
        return (
            np.ascontiguousarray(frames),
            constants,
            *self._packed(self.residual),
            *self._packed(self.support),
            np.array([self.cap, *self.bonus]),
        )

    @cached_property
    def _unread(self) -> tuple[Array, Array]:
        return np.empty((0, 0)), np.zeros((len(self.leaps), 3))

    def __call__(self, u: Array) -> float:
        return screen_steps(u, *self._arrays, 1.0, 0.0, *self._unread)[0]

    def steps(
        self, u: Array, noise: Array, power: float = 1.0, duration: float = QUARTER_TURN, tally: Array | None = None
    ) -> tuple[Array, float]:
        """Where a step for each row of `noise` leads from `u`, and the screen there. It is `u` itself if none moved."""
        v, tally = u.copy(), self._unread[1] if tally is None else tally
        value, accepted = screen_steps(v, *self._arrays, power, duration / math.sqrt(power), noise, tally)
        return v if accepted else u, value

    @property
    def multiplications(self) -> int:
        """In one gradient."""
        return 2 * (self._arrays[2].shape[1] + self._arrays[4].shape[1])

    def state(self) -> State:
        mixture = {name: getattr(self.mixture, name) for name in ("weights", "means", "covariances")}
        networks = {"residual": self.residual.layers, "support": self.support and self.support.layers}
        return mixture | networks | {"leaps": self.leaps, "cap": self.cap}

    @classmethod
    def restored(cls, state: State) -> "Screen":
        mixture = Mixture(state["weights"], state["means"], state["covariances"])
        return cls(
            mixture,
            state["leaps"],
            Perceptron(state["residual"]),
            state["support"] and Perceptron(state["support"]),
            state["cap"],
        )
