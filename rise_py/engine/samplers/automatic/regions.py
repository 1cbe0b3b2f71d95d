"""The neighbourhood of one peak: its own whitened coordinates and its own screen."""

import math

import numpy as np

from rise_py.common.types import Array
from rise_py.engine.optimization.climb import Peak
from rise_py.engine.samplers.automatic.kernel import glide
from rise_py.engine.samplers.automatic.network import Network, refit_quadratic, train
from rise_py.engine.samplers.streams import State
from rise_py.engine.samplers.tuning import blend

_MOST_ROWS = 40_000


class Region:
    """u = centre + root @ z. `step` is the leapfrog step, and `walk` the size of a plain random-walk step."""

    def __init__(self, peak: Peak, rng: np.random.Generator) -> None:
        self.peak, d = peak, len(peak.u)
        self.step, self.walk = 1.0 / d**0.25, 2.38 / math.sqrt(d)
        self._no_paths = np.empty((0, d + 3))
        # What the target's excess over the screen must pass for a point to count as ill served.
        self.tolerated = math.inf
        self._set_frame(peak.u, peak.covariance)
        self._set_screen(Network.normal(self.root, rng), math.sqrt(d) + 4)

    def state(self) -> State:
        network = self._network
        return {
            "centre": self.centre,
            "covariance": self.covariance,
            "screen": {"A": network.A, "b": network.b, "W": network.W, "c": network.c, "v": network.v},
            "edge": self._edge,
            "step": self.step,
            "walk": self.walk,
            "tolerated": self.tolerated,
        }

    @classmethod
    def restored(cls, state: State) -> "Region":
        """For moving on, and not for learning: the peak's height and the screen's level are not kept."""
        region = cls(Peak(state["centre"], math.nan, state["covariance"]), np.random.default_rng(0))
        A, b, W, c, v = (state["screen"][name] for name in "AbWcv")
        region._set_screen(Network(A, b, np.zeros(1), W, c, v), state["edge"])
        region.step, region.walk, region.tolerated = state["step"], state["walk"], state["tolerated"]
        return region

    def _set_frame(self, centre: Array, covariance: Array) -> None:
        self.centre, self.covariance = centre, covariance
        self.root: Array = np.linalg.cholesky(covariance).astype(float)
        self.inverse = np.linalg.inv(self.root)
        self.log_det = float(np.log(self.root.diagonal()).sum())
        self._frame = np.ascontiguousarray(np.vstack([centre, self.inverse.T, self.root.T]))

    def _set_screen(self, network: Network, edge: float) -> None:
        self._network, self._edge = network, edge
        self._rows = np.ascontiguousarray(np.vstack([network.A, network.W]))
        self._columns = np.ascontiguousarray(self._rows.T)
        self._extras = np.array([np.append(network.b, network.c), np.append(0 * network.b, network.v)])
        self.work = self._rows.size

    def whiten(self, U: Array) -> Array:
        return (U - self.centre) @ self.inverse.T

    def glide(self, u: Array, duration: float, noise: Array, power: float = 1.0) -> tuple[float, float, float]:
        return glide(
            u, self._frame, self._rows, self._columns, self._extras, self._edge, power, self.step, duration, noise
        )

    def screen(self, u: Array) -> float:
        return self.glide(u, 0.0, self._no_paths)[0]

    def learn(self, visited: Array, U: Array, values: Array, rng: np.random.Generator) -> None:
        """Recentre on the chains' `visited` points, and refit the screen to the true `values` at `U`."""
        d = len(self.centre)
        distinct = len(np.unique(visited[:, 0]))
        if distinct > d:
            centre, inverse = self.centre, self.inverse
            trust = distinct / (distinct + 2 * d)
            self._set_frame(centre + trust * (visited.mean(axis=0) - centre), blend(visited, self.covariance, distinct))
            self._set_screen(self._network.reframed(inverse @ self.root, inverse @ (self.centre - centre)), self._edge)
        if len(values) < 4 * d + 10:
            return
        Z, y, floor = (
            self.whiten(U[-_MOST_ROWS:]),
            values[-_MOST_ROWS:] - values.max(),
            -(d / 2 + 7 * math.sqrt(d) + 10),
        )
        fair = y > floor
        if fair.sum() < 4 * d + 10:
            return
        edge = float(np.quantile(np.linalg.norm(Z[y > 0.6 * floor], axis=1), 1 - 0.0002 * min(d, 50)))
        # The screen has its own shape only within the edge.
        near = np.linalg.norm(Z, axis=1) <= edge
        Z, y, fair = Z[near], np.maximum(y[near], floor), fair[near]
        network = refit_quadratic(self._network, Z, y, floor)
        if len(y) > (d + 2) ** 2 and np.quantile(np.abs(network(Z) - y)[fair], 0.9) > 0.02:
            network = train(network, Z, y, floor, rng)
        excess = (y - network(Z))[fair]
        # A long glide is accepted about once in exp(excess) tries, and plain steps get away in about 10 d.
        self.tolerated = float(values.max() + np.median(excess) + np.median(np.abs(excess))) + math.log(10 * d)
        self._set_screen(network, edge)
